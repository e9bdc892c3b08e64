//! `TF_REATTACH_PROVIDERS`: the user's entries, and tfrelay's own beside them.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tfrelay_platform::Environment;
use tfrelay_profile::ProviderAddress;
use tfrelay_relay::DebugAddress;
use tfrelay_wire::Protocol;

use super::CannotRelay;

pub const VARIABLE: &str = "TF_REATTACH_PROVIDERS";
/// Marks tfrelay's entries. Core ignores a field that it doesn't know.
const MARK: &str = "Tfrelay";

/// A provider that core is to reach through the relay.
#[derive(Clone, PartialEq)]
pub struct Attachment {
    pub address: ProviderAddress,
    pub protocol: Protocol,
}

impl Attachment {
    /// Its place among a run's attachments, which may have changed since its socket was opened.
    pub fn index_in(&self, attachments: &[Self]) -> Result<usize, CannotRelay> {
        let index = attachments.iter().position(|had| had == self);
        index.ok_or_else(|| CannotRelay::OtherProvider(self.address.clone()))
    }
}

/// A provider that the user runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Debugged {
    /// As the user wrote it.
    pub address: ProviderAddress,
    pub protocol: Protocol,
    pub socket: DebugAddress,
    pub process: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ReattachConfig {
    protocol: String,
    #[serde(default)]
    protocol_version: u32,
    pid: u32,
    test: bool,
    addr: NetworkAddress,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct NetworkAddress {
    network: String,
    string: String,
}

#[derive(Default)]
pub struct ReattachProviders(Map<String, Value>);

impl ReattachProviders {
    /// Removes tfrelay's entries from `environment`, and returns the user's. None if the variable
    /// doesn't parse.
    pub fn take_users(environment: &mut Environment) -> Option<Self> {
        let Some(variable) = environment.get_os(VARIABLE) else {
            return Some(Self::default());
        };
        let mut entries = Self(serde_json::from_slice(variable.as_encoded_bytes()).ok()?);
        let before = entries.0.len();
        entries.0.retain(|_, entry| entry.get(MARK).is_none());
        if entries.0.len() < before {
            entries.write_to(environment);
        }
        Some(entries)
    }

    /// Those that tfrelay can stand in front of. Core kills a provider without `Test`, so such an
    /// entry is left as it is.
    pub fn debugged(&self) -> impl Iterator<Item = Debugged> {
        self.0.iter().filter_map(|(address, entry)| {
            let entry = ReattachConfig::deserialize(entry)
                .ok()
                .filter(|entry| entry.test && entry.protocol == "grpc")?;
            let socket = match entry.addr.network.as_str() {
                "unix" => DebugAddress::Unix(entry.addr.string.into()),
                "tcp" => DebugAddress::Tcp(entry.addr.string),
                _ => return None,
            };
            let protocol = match entry.protocol_version {
                // Providers from before protocol 6 don't say.
                0 => Protocol::Five,
                number => Protocol::from_number(number)?,
            };
            Some(Debugged {
                address: address.as_str().into(),
                protocol,
                socket,
                process: entry.pid,
            })
        })
    }

    /// Core cancels its calls once it can't signal `process`. Without `Test` it would kill it.
    pub fn insert(&mut self, attachment: &Attachment, socket: &Path, process: impl Into<Value>) {
        let entry = json!({
            "Protocol": "grpc",
            "ProtocolVersion": attachment.protocol as u32,
            "Pid": process.into(),
            "Test": true,
            "Addr": {"Network": "unix", "String": socket.to_string_lossy()},
            MARK: true,
        });
        self.0.insert(attachment.address.to_string(), entry);
    }

    pub fn to_json(&self) -> String {
        Value::Object(self.0.clone()).to_string()
    }

    pub fn write_to(&self, environment: &mut Environment) {
        match self.0.is_empty() {
            true => environment.remove(VARIABLE),
            false => environment.set(VARIABLE, self.to_json()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_its_own_entries_and_no_others() {
        let theirs = r#"{"a/b":{"Addr":{"Network":"tcp","String":"127.0.0.1:1"},"Pid":7,"Protocol":"grpc","Test":true}}"#;
        let mut environment = Environment::from_iter([(VARIABLE, theirs)]);
        let mut entries = ReattachProviders::take_users(&mut environment).unwrap();
        entries.insert(
            &Attachment {
                address: "c/d".into(),
                protocol: Protocol::Six,
            },
            Path::new("/s"),
            1,
        );
        entries.write_to(&mut environment);
        let debugged: Vec<_> = ReattachProviders::take_users(&mut environment)
            .unwrap()
            .debugged()
            .collect();
        assert_eq!(environment.get(VARIABLE), Some(theirs));
        let socket = DebugAddress::Tcp("127.0.0.1:1".into());
        assert_eq!(
            debugged,
            [Debugged {
                address: "a/b".into(),
                protocol: Protocol::Five,
                socket,
                process: 7
            }]
        );
    }
}
