//! Runs core as a child that gets each signal exactly once.

use std::io;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tfrelay_platform::process::own_umask;
use tfrelay_platform::signals::{Signal, Signals};
use tfrelay_platform::{Child, Exit};
use tfrelay_provider::Host;
use tfrelay_workspace::Invocation;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// Calls that tfrelay holds back fail when it is interrupted. Core gives no sign that it has seen a
/// signal, and without this lead it could end on those errors as if the provider had failed.
const TIME_TO_SEE_A_SIGNAL: Duration = Duration::from_secs(1);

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
        let child = Child::spawn(command(invocation), umask)?;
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

    /// Cancels `interrupted` soon after the first signal that makes core wind down.
    pub async fn wait(&mut self, interrupted: &CancellationToken) -> Exit {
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
                    if [Signal::INT, Signal::TERM].contains(&signal) {
                        let interrupted = interrupted.clone();
                        tokio::spawn(sleep(TIME_TO_SEE_A_SIGNAL).map(move |()| interrupted.cancel()));
                    }
                }
            }
        }
    }
}

/// Runs another program as core would be run, with no provider.
pub fn run_to_end(invocation: &Invocation, host: &Arc<Host>) -> io::Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        Ok(Core::start(invocation, own_umask(), host)?
            .wait(&CancellationToken::new())
            .await)
    })
}
