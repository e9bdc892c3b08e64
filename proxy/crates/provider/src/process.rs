//! One provider process, from its start to its stop.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tfrelay_platform::signals::Signal;
use tfrelay_platform::{Child, Exit};
use tfrelay_wire::grpc;
use tokio::io::{BufReader, copy_buf, sink};
use tokio::net::unix::pipe;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::logs::{self, ProcessLog};
use super::{Handshake, Host, Launch, StartError};

/// Core waits as long before it kills a provider.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub struct Process {
    child: Child,
    handshake: Shared<BoxFuture<'static, Result<Handshake, StartError>>>,
    log: Mutex<Option<oneshot::Sender<ProcessLog>>>,
    /// Ends with any panic trace.
    output: Mutex<Option<JoinHandle<Vec<String>>>>,
}

pub struct Ended {
    pub exit: Exit,
    /// For every 100 µs on a CPU, how long its threads stood in line for one.
    pub queued_percent: u32,
    /// It was gone before it was told to stop.
    pub died: bool,
    pub panic_trace: Vec<String>,
}

impl Process {
    /// Its output waits for [`Self::log_to`].
    pub fn spawn(launch: &Launch, host: &Arc<Host>) -> Result<Self, StartError> {
        let failed = |error: std::io::Error| StartError::Spawn(error.to_string());
        let mut child = Child::spawn(launch.command(host), launch.umask).map_err(failed)?;
        let (id, exit, guarding) = (child.id(), child.exit(), host.clone());
        host.guard.watch_provider(id);
        tokio::spawn(exit.map(move |_| guarding.guard.forget(id)));

        let receiver = |pipe: Option<OwnedFd>| pipe::Receiver::from_owned_fd(pipe?).ok();
        let stdout = receiver(child.stdout.take().map(Into::into));
        let stderr = receiver(child.stderr.take().map(Into::into));
        let (Some(stdout), Some(stderr)) = (stdout, stderr) else {
            child.signal(Signal::KILL);
            return Err(StartError::Spawn("its output can't be read".into()));
        };

        let private = host.sockets.path().to_owned();
        let handshake = async move {
            let mut stdout = BufReader::new(stdout);
            let handshake = Handshake::perform(&mut stdout, &private).await;
            tokio::spawn(async move { copy_buf(&mut stdout, &mut sink()).await });
            handshake
        };
        let handshake = handshake.boxed().shared();
        tokio::spawn(handshake.clone());

        let (log, given) = oneshot::channel();
        let (ready, exit) = (handshake.clone(), child.exit());
        let output = tokio::spawn(async move {
            let Ok(log) = given.await else {
                return Vec::new();
            };
            let channel = ready.map(|handshake| Some(handshake.ok()?.channel));
            logs::pump(&log, stderr, channel, exit).await
        });
        Ok(Self {
            child,
            handshake,
            log: Some(log).into(),
            output: Some(output).into(),
        })
    }

    pub fn log_to(&self, log: ProcessLog) {
        if let Some(sender) = self.log.lock().take() {
            let _ = sender.send(log);
        }
    }

    pub async fn handshake(&self) -> Result<Handshake, StartError> {
        self.handshake.clone().await
    }

    /// Whether it is starting or taking calls.
    pub fn is_sound(&self) -> bool {
        let is_open = |ready: &Handshake| !ready.channel.is_closed();
        let connected = |handshake: &Result<_, _>| handshake.as_ref().is_ok_and(is_open);
        self.child.is_alive() && self.handshake.peek().is_none_or(connected)
    }

    pub async fn stop(&self) -> Ended {
        let ready = self.handshake.peek().and_then(|it| it.as_ref().ok());
        let queued_percent = tfrelay_platform::process::queued_percent(self.child.id());
        let died = ready.is_some() && !self.is_sound();
        if let Some(ready) = ready {
            let shutdown = async {
                let request = grpc::request("/plugin.GRPCController/Shutdown", &[]);
                // The provider usually exits before it answers.
                ready.channel.call(request, None).await;
                self.child.exit().await
            };
            let _ = tokio::time::timeout(SHUTDOWN_GRACE, shutdown).await;
        }
        self.child.signal(Signal::KILL);
        let exit = self.child.exit().await;

        self.log.lock().take();
        let output = self.output.lock().take();
        let panic_trace = match output {
            Some(output) => output.await.unwrap_or_default(),
            None => Vec::new(),
        };
        Ended {
            exit,
            queued_percent: queued_percent.unwrap_or(0),
            died,
            panic_trace,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.signal(Signal::KILL);
    }
}
