//! A server for core's `http` state backend, with locking.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::{Outcome, Project, Running};

pub struct HttpBackend {
    address: SocketAddr,
    state: Arc<Mutex<BackendState>>,
}

#[derive(Default)]
struct BackendState {
    file: PathBuf,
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
        let file = project.root().join("remote/http.tfstate");
        let backend = Self {
            address: listener.local_addr().unwrap(),
            state: Arc::new(Mutex::new(BackendState {
                file,
                ..BackendState::default()
            })),
        };
        let state = Arc::clone(&backend.state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.lock().unwrap().closed {
                    return;
                }
                let state = Arc::clone(&state);
                std::thread::spawn(move || answer(&stream, &state));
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
        self.state.lock().unwrap().second_read = Some(fault);
    }

    pub fn is_locked(&self) -> bool {
        self.state.lock().unwrap().lock.is_some()
    }
}

impl Drop for HttpBackend {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.closed = true;
        }
        let _ = TcpStream::connect(self.address);
    }
}

impl Project {
    /// Runs a relayed plan, which lasts until its `state pull` has ended, however long that takes.
    /// Only a pull that was late may leave the schema whole.
    #[track_caller]
    pub fn plan_with_pull(&self, mut plan: Command) -> Outcome {
        let pulled = self.root().join("pulled");
        let _ = (
            fs::remove_file(&pulled),
            fs::remove_file(self.profile_path()),
        );
        plan.env(
            "FIXTURE_RULES",
            format!("PlanResourceChange:wait={}", pulled.display()),
        );
        let mut running = Running::spawn(&mut plan);
        running.until("the pull has ended", |_| {
            !self.profile().records("state_read").is_empty()
        });
        fs::write(pulled, "").unwrap();
        let (outcome, profile) = (running.wait(), self.profile());
        assert_eq!(profile.records("state_read")[0].get("reason"), None);
        let whole = profile.records("schema")[0]["whole_because"].as_str();
        assert!(
            whole.is_none_or(|why| why.contains("deadline")),
            "{whole:?}"
        );
        outcome
    }
}

fn answer(mut stream: &TcpStream, state: &Mutex<BackendState>) -> io::Result<()> {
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
    let mut state = state.lock().unwrap();
    state.reads_under_lock = match state.lock {
        Some(_) => state.reads_under_lock + u32::from(method == "GET"),
        None => 0,
    };
    let is_second = method == "GET" && state.reads_under_lock == 2;
    let fault = state.second_read.filter(|_| is_second);
    if let Some(SecondRead::Hangs) = fault {
        drop(state);
        return reader.read_to_end(&mut body).map(drop);
    }
    let (status, reply) = match (method, state.lock.clone()) {
        _ if fault.is_some() => (403, Vec::new()),
        ("GET", _) => fs::read(&state.file).map_or((404, Vec::new()), |state| (200, state)),
        ("POST", _) => fs::write(&state.file, body).map(|()| (200, Vec::new()))?,
        ("LOCK", Some(holder)) => (423, holder),
        ("LOCK" | "UNLOCK", _) => {
            state.lock = (method == "LOCK").then_some(body);
            (200, Vec::new())
        }
        _ => (405, Vec::new()),
    };
    drop(state);
    let head = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        reply.len()
    );
    stream.write_all(&[head.as_bytes(), &reply].concat())
}
