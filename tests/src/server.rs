//! Real servers on loopback, which last as long as their handle.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use crate::{Project, Running, tool};

/// Never the same one twice: the test that got it first may not have bound it yet.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        if GIVEN.lock().unwrap().insert(port) {
            return port;
        }
    }
}

pub struct Server {
    pub port: u16,
    pub process: Running,
}

impl Server {
    /// Starts the command that `command` makes for a free port, and waits until it listens there.
    #[track_caller]
    pub fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = free_port();
        let mut process = Running::spawn(command(port).stdin(Stdio::null()));
        process.until("the server listens", |_| {
            TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
        });
        Self { port, process }
    }

    /// Starts a server that lets the system pick its port, and then says where it is running.
    /// Unlike a free port, that one can't be taken by another process meanwhile.
    #[track_caller]
    pub fn announced(command: &mut Command) -> Self {
        let port = |process: &Running| {
            let said = process.stdout() + &process.stderr();
            let (_, rest) = said.split_once("Running on http://127.0.0.1:")?;
            rest.split_once('\n')?.0.parse().ok()
        };
        let mut process = Running::spawn(command.stdin(Stdio::null()));
        process.until("the server listens", |process| port(process).is_some());
        let port = port(&process).unwrap();
        Self { port, process }
    }

    /// An imitation of AWS. It keeps its data in memory, where [`Project::restore`] can't reach.
    pub fn moto() -> Self {
        let mut command = Command::new(tool("moto", "moto_server"));
        command.args(["-H", "127.0.0.1", "-p", "0"]);
        Self::announced(command.env("AWS_EC2_METADATA_DISABLED", "true"))
    }

    /// Stands before `mock` and answers as a distant cloud would. `options` are `faraway`'s own.
    pub fn faraway(mock: &Self, options: &str) -> Self {
        let mut command = Command::new(tool("faraway", "faraway"));
        command.args(["-listen", "127.0.0.1:0", "-mock", &mock.url()]);
        Self::announced(command.args(options.split_whitespace()))
    }

    /// A `faraway` with no mock behind it, which gives the answers in a file of [`Self::store`].
    pub fn replaying(store: &Path) -> Self {
        let mut command = Command::new(tool("faraway", "faraway"));
        command.args(["-listen", "127.0.0.1:0", "-mock", "", "-store"]);
        Self::announced(command.arg(store))
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// What `faraway` or `clouds` has counted since it was last asked.
    pub fn stats(&self) -> serde_json::Value {
        serde_json::from_str(&self.control("stats", "")).unwrap()
    }

    /// Replaces its delay, quotas and faults by those of these flags. That refills the quotas, and
    /// resets the counts.
    #[track_caller]
    pub fn set(&self, flags: &str) {
        self.control("set", flags);
    }

    /// All that it remembers, for the `-store` of a later one.
    pub fn store(&self) -> String {
        self.control("store", "")
    }

    #[track_caller]
    fn control(&self, name: &str, body: &str) -> String {
        let response = self.request("POST", &format!("/faraway/{name}"), body);
        assert!(response.starts_with("HTTP/1.0 200"), "{response}");
        response.split_once("\r\n\r\n").unwrap().1.into()
    }

    /// One plain HTTP request; returns the whole response.
    pub fn request(&self, method: &str, path: &str, body: &str) -> String {
        request(self.port, method, path, body)
    }
}

pub(crate) fn request(port: u16, method: &str, path: &str, body: &str) -> String {
    use std::io::{Read, Write};
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    let head = format!("Host: 127.0.0.1:{}\r\nContent-Length: {}", port, body.len());
    write!(stream, "{method} {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

impl Project {
    /// Points the AWS provider and the S3 backend at this server.
    pub fn use_aws_endpoint(&mut self, server: &Server) -> &mut Self {
        self.env("AWS_ENDPOINT_URL", server.url())
            .env("AWS_REGION", "us-east-1")
    }

    /// The same, also for the S3 Control client, which puts the account's ID before the host name.
    pub fn use_aws_proxy(&mut self, server: &Server) -> &mut Self {
        self.use_aws_endpoint(server)
            .env("HTTP_PROXY", server.url())
    }
}
