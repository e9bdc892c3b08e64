//! A server for core's `http` state backend, with locking.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::Project;

pub struct HttpBackend {
    address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    state: PathBuf,
    lock: Option<Vec<u8>>,
    closed: bool,
    reads_under_lock: u32,
    second_read: Option<SecondRead>,
}

/// What happens to the read after core's own, while core holds the lock.
#[derive(Clone, Copy)]
pub enum SecondRead {
    Hangs,
    Refused,
}

impl HttpBackend {
    /// Serves the project's `remote/http.tfstate`, which comparisons restore and compare, and
    /// writes the project a `backend.tf`.
    pub fn start(project: &Project) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let state = project.root().join("remote/http.tfstate");
        let backend = Self {
            address: listener.local_addr().unwrap(),
            shared: Arc::new(Mutex::new(Shared {
                state,
                ..Shared::default()
            })),
        };
        let shared = Arc::clone(&backend.shared);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if shared.lock().unwrap().closed {
                    return;
                }
                let shared = Arc::clone(&shared);
                std::thread::spawn(move || answer(&stream, &shared));
            }
        });
        project.write("backend.tf", backend.configuration());
        backend
    }

    pub fn configuration(&self) -> String {
        let settings = ["address", "lock_address", "unlock_address"]
            .map(|name| format!("    {name} = \"http://{}/state\"\n", self.address))
            .concat();
        format!("terraform {{\n  backend \"http\" {{\n{settings}  }}\n}}\n")
    }

    pub fn set_second_read(&self, fault: SecondRead) {
        self.shared.lock().unwrap().second_read = Some(fault);
    }

    pub fn is_locked(&self) -> bool {
        self.shared.lock().unwrap().lock.is_some()
    }
}

impl Drop for HttpBackend {
    fn drop(&mut self) {
        if let Ok(mut shared) = self.shared.lock() {
            shared.closed = true;
        }
        let _ = TcpStream::connect(self.address);
    }
}

fn answer(mut stream: &TcpStream, shared: &Mutex<Shared>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let (mut first, mut length) = (String::new(), 0);
    reader.read_line(&mut first)?;
    for line in reader.by_ref().lines() {
        match line?.to_lowercase().split_once(": ") {
            Some(("content-length", value)) => length = value.parse().unwrap(),
            Some(_) => {}
            None => break,
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;

    let method = first.split(' ').next().unwrap_or_default();
    let mut shared = shared.lock().unwrap();
    shared.reads_under_lock = match shared.lock {
        Some(_) => shared.reads_under_lock + u32::from(method == "GET"),
        None => 0,
    };
    let is_second = method == "GET" && shared.reads_under_lock == 2;
    let fault = shared.second_read.filter(|_| is_second);
    if let Some(SecondRead::Hangs) = fault {
        drop(shared);
        return reader.read_to_end(&mut body).map(drop);
    }
    let (status, reply) = match (method, shared.lock.clone()) {
        _ if fault.is_some() => (403, Vec::new()),
        ("GET", _) => fs::read(&shared.state).map_or((404, Vec::new()), |state| (200, state)),
        ("POST", _) => fs::write(&shared.state, body).map(|()| (200, Vec::new()))?,
        ("LOCK", Some(holder)) => (423, holder),
        ("LOCK" | "UNLOCK", _) => {
            shared.lock = (method == "LOCK").then_some(body);
            (200, Vec::new())
        }
        _ => (405, Vec::new()),
    };
    drop(shared);
    let head = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        reply.len()
    );
    stream.write_all(&[head.as_bytes(), &reply].concat())
}
