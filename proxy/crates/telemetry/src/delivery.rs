//! The work of sending: where it runs, how long the end of a run waits for it, and what went wrong.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::exporter::ExportError;

/// How long the end of a run waits for a collector that takes nothing, by default.
pub const FLUSH_TIMEOUT: Duration = Duration::from_millis(800);
/// How long it waits for one that is working through a backlog.
const LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Delivery {
    flush_timeout: Duration,
    bad_settings: Vec<String>,
    first_failure: Mutex<Option<String>>,
    threads: TaskTracker,
    progress: Notify,
    abandoned: CancellationToken,
}

impl Delivery {
    pub fn new(flush_timeout: Option<Duration>, mut bad_settings: Vec<String>) -> Self {
        // Both signals read the general variables.
        bad_settings.sort();
        bad_settings.dedup();
        Self {
            flush_timeout: flush_timeout.unwrap_or(FLUSH_TIMEOUT),
            bad_settings,
            ..Self::default()
        }
    }

    /// Runs `work` on a thread that [`Self::wait`] waits for. Returns whether it started.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) -> bool {
        let token = self.threads.token();
        let thread = std::thread::Builder::new().name("telemetry".into());
        let started = thread.spawn(move || {
            work();
            drop(token);
        });
        started.map_err(|error| self.fail(error)).is_ok()
    }

    /// Blocks until `sending` ends or is abandoned. It gets a runtime of its own: on the relay's,
    /// encoding would delay calls, and a name look-up that hangs would delay the exit.
    pub fn send(&self, origin: &str, sending: impl Future<Output = Result<(), ExportError>>) {
        let send = || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_all().build()?;
            let result = runtime.block_on(self.abandoned.run_until_cancelled(sending));
            runtime.shutdown_background();
            result.unwrap_or(Ok(()))
        };
        if let Err(error) = send() {
            self.fail_to_send(origin, &error);
        }
    }

    /// The collector took a batch, so it is worth waiting for the next.
    pub fn advance(&self) {
        self.progress.notify_waiters();
    }

    pub fn fail_to_send(&self, origin: &str, error: &ExportError) {
        self.fail(format_args!("sending to {origin} failed: {error}"));
    }

    pub fn fail(&self, reason: impl ToString) {
        (self.first_failure.lock()).get_or_insert_with(|| reason.to_string());
    }

    pub fn abandon(&self) {
        self.abandoned.cancel();
    }

    /// Waits for what is left to be sent, and returns the run's one warning.
    pub async fn wait(&self) -> Option<String> {
        self.threads.close();
        let limit = LIMIT.max(self.flush_timeout);
        if !self.threads.is_empty() && timeout(limit, self.drained()).await != Ok(true) {
            self.fail("the collector did not answer in time");
        }
        self.abandon();
        let failure = self.first_failure.lock().take();
        let failure = failure.map(|reason| format!("telemetry was lost: {reason}"));
        let settings = (!self.bad_settings.is_empty())
            .then(|| format!("bad telemetry settings: {}", self.bad_settings.join("; ")));
        (settings.into_iter().chain(failure)).reduce(|first, second| format!("{first}; {second}"))
    }

    async fn drained(&self) -> bool {
        loop {
            tokio::select! {
                biased;
                () = self.threads.wait() => return true,
                () = self.progress.notified() => {}
                () = sleep(self.flush_timeout) => return false,
            }
        }
    }
}
