//! Real Redis and S3 servers, for the shared cache.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::{Server, free_port, run, tool};

/// However loaded the machine is, no run gives up on these stores as slow.
const TIMEOUT: &str = "timeout=10m";

pub struct SharedStore {
    pub server: Server,
    /// For `--remote-cache`, with the right to write. S3 takes a project's default credentials.
    pub url: String,
    /// For requests that need no credentials: the same port for Redis, the filer's for S3.
    admin_port: u16,
    _directory: TempDir,
}

impl SharedStore {
    /// Beside the default user there is `reader`, password `reader`, who may only read.
    pub fn redis() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let server = Server::start(|port| {
            let mut command = Command::new(tool("redis-server", "redis-server"));
            let arguments = format!(
                "--bind 127.0.0.1 --port {port} --user reader on >reader ~* +@read +@connection"
            );
            command
                .args(arguments.split(' '))
                .args(["--save", ""])
                .current_dir(&directory);
            command
        });
        Self {
            url: format!("redis://127.0.0.1:{}?{TIMEOUT}", server.port),
            admin_port: server.port,
            server,
            _directory: directory,
        }
    }

    /// The key `test` may write, and `reader` may only read. Each is its own secret.
    pub fn s3() -> Self {
        let (directory, filer) = (tempfile::tempdir().unwrap(), free_port());
        let identity = |name, actions| json!({"name": name, "credentials": [{"accessKey": name, "secretKey": name}], "actions": actions});
        let identities = [
            identity("test", &["Admin", "Read", "List", "Write"][..]),
            identity("reader", &["Read", "List"]),
        ];
        fs::write(
            directory.path().join("users.json"),
            json!({"identities": identities}).to_string(),
        )
        .unwrap();
        let mut server = Server::start(|port| {
            let mut command = Command::new(tool("seaweedfs", "weed"));
            let arguments = format!(
                "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
                 -master.volumeSizeLimitMB=64 -volume.max=16 -volume.minFreeSpace=0 -filer.port={filer} \
                 -filer.localSocket=filer.sock -s3 -s3.port={port} -s3.port.iceberg=0 -s3.localSocket=s3.sock -s3.config=users.json"
            );
            command
                .args(arguments.split(' '))
                .env_clear()
                .current_dir(&directory);
            for part in [
                "master.port",
                "volume.port",
                "master.port.grpc",
                "volume.port.grpc",
                "filer.port.grpc",
                "s3.port.grpc",
            ] {
                command.arg(format!("-{part}={}", free_port()));
            }
            command
        });
        // This makes the bucket, and succeeds only once its volumes take writes.
        server.process.until("the bucket takes a file", |_| {
            crate::server::request(filer, "PUT", "/buckets/cache/ready", &"x".repeat(1 << 16))
                .contains(" 201 ")
        });
        Self {
            url: format!("s3://cache/team?{TIMEOUT}&endpoint={}", server.url()),
            admin_port: filer,
            server,
            _directory: directory,
        }
    }

    fn is_redis(&self) -> bool {
        self.url.starts_with("redis")
    }

    pub fn redis_command(&self, words: &[&str]) -> String {
        let mut command = Command::new(tool("redis-server", "redis-cli"));
        command
            .args(["-h", "127.0.0.1", "-p", &self.admin_port.to_string()])
            .args(words);
        run(&mut command).success().stdout.clone()
    }

    /// The names of the entries.
    pub fn names(&self) -> Vec<String> {
        let listing = match self.is_redis() {
            true => self.redis_command(&["keys", "*"]),
            false => crate::server::request(
                self.admin_port,
                "GET",
                "/buckets/cache/team/tfrelay-v1/?limit=1000",
                "",
            ),
        };
        let words = listing
            .split(|c: char| !c.is_ascii_hexdigit())
            .filter(|word| word.len() == 64);
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            words.map(String::from),
        ))
    }

    pub fn overwrite(&self, name: &str, content: &str) {
        if self.is_redis() {
            assert_eq!(
                self.redis_command(&["set", &format!("tfrelay-v1/{name}"), content, "xx"]),
                "OK\n"
            );
        } else {
            let response = crate::server::request(
                self.admin_port,
                "PUT",
                &format!("/buckets/cache/team/tfrelay-v1/{name}"),
                content,
            );
            assert!(response.contains(" 201 "), "{response}");
        }
    }
}
