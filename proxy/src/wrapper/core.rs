//! Runs core as a child that gets each signal exactly once.

use std::io;
use std::process::Command;
use std::sync::Arc;

use crate::platform::signals::Signals;
use crate::platform::{Child, Exit};
use crate::provider::Host;
use crate::workspace::Invocation;

/// Core shares tfrelay's standard streams, process group and terminal.
pub fn command(invocation: &Invocation) -> Command {
    let mut command = Command::new(&invocation.program);
    command
        .args(&invocation.arguments)
        .env_clear()
        .envs(invocation.environment.iter());
    command
}

pub struct Core {
    child: Child,
    host: Arc<Host>,
    pub signals: Signals,
}

impl Core {
    pub fn start(invocation: &Invocation, umask: u32, host: &Arc<Host>) -> io::Result<Self> {
        let signals = Signals::catch()?;
        let child = Child::spawn(&mut command(invocation), umask)?;
        host.guard.watch_core(child.id());
        Ok(Self {
            child,
            host: host.clone(),
            signals,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub async fn wait(&mut self) -> Exit {
        loop {
            tokio::select! {
                exit = self.child.exit() => {
                    self.host.guard.forget(self.id());
                    return exit;
                }
                signal = self.signals.next() => {
                    let host = self.host.clone();
                    let group_wide = tokio::task::spawn_blocking(move || host.guard.also_received(signal)).await;
                    if !group_wide.unwrap_or(false) {
                        self.child.signal(signal);
                    }
                }
            }
        }
    }
}
