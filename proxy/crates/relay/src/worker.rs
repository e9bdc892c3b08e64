//! A provider process as one run uses it: its calls in flight, and its start and end on record.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use http_body::Frame;
use tfrelay_profile::{ProcessEnd, ProcessStart, ProviderAddress, Record};
use tfrelay_provider::{Ended, Handshake, Launch, Process, StartError};
use tfrelay_wire::{Observer, grpc};
use tokio::sync::{OnceCell, watch};

use super::recorder::Recorder;

/// A spare seems to have started in no time.
const LEAST_WAIT: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("{0} did not start: {1}")]
    Start(ProviderAddress, StartError),
    #[error("this instance of {0} was stopped")]
    Stopped(ProviderAddress),
    #[error("the run has ended")]
    RunEnded,
}

pub struct Worker {
    pub number: u32,
    address: ProviderAddress,
    file_name: String,
    process: Result<Process, StartError>,
    recorder: Arc<Recorder>,
    /// How long that took.
    started: OnceLock<Duration>,
    calls: AtomicUsize,
    /// A call was cancelled, and may still be running in it.
    abandoned_call: AtomicBool,
    /// Calls that run to their end even if nobody waits for them.
    detached_calls: watch::Sender<usize>,
    primed: OnceLock<Shared<BoxFuture<'static, ()>>>,
    retiring: AtomicBool,
    ended: OnceCell<Option<Ended>>,
}

impl Worker {
    pub fn start(
        launch: &Launch,
        recorder: &Arc<Recorder>,
        spare: bool,
        spawn: impl FnOnce(u32) -> Result<Process, StartError>,
    ) -> Arc<Self> {
        let (span, start_us) = (recorder.telemetry.begin_process_start(), recorder.now_us());
        let number = recorder.processes.next();
        let worker = Arc::new(Self {
            number,
            address: launch.address.clone(),
            file_name: launch.file_name(),
            process: spawn(number),
            recorder: recorder.clone(),
            started: OnceLock::new(),
            calls: 0.into(),
            abandoned_call: false.into(),
            detached_calls: watch::Sender::new(0),
            primed: OnceLock::new(),
            retiring: false.into(),
            ended: OnceCell::new(),
        });
        let this = worker.clone();
        recorder.tasks.spawn(async move {
            let (handshake, recorder) = (this.handshake().await, &this.recorder);
            let duration_us = recorder.now_us() - start_us;
            if handshake.is_ok() {
                let _ = this.started.set(Duration::from_micros(duration_us));
            }
            let start = ProcessStart {
                provider: this.address.to_string(),
                process: this.number,
                start_us,
                duration_us,
                spare,
            };
            let problem = handshake.err().filter(|_| !this.is_retired());
            let failed = problem.is_some();
            recorder.telemetry.end_process_start(span, &start, failed);
            recorder.record(&Record::ProcessStart(start));
            if let Some(problem) = problem {
                recorder.messages.fail(&problem.to_string());
            }
        });
        worker
    }

    pub async fn handshake(&self) -> Result<Handshake, ProcessError> {
        if self.is_retired() {
            return Err(ProcessError::Stopped(self.address.clone()));
        }
        let handshake = match &self.process {
            Ok(process) => process.handshake().await,
            Err(error) => Err(error.clone()),
        };
        handshake.map_err(|error| ProcessError::Start(self.address.clone(), error))
    }

    pub fn has_started(&self) -> bool {
        self.started.get().is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.calls.load(SeqCst) == 0 && *self.detached_calls.borrow() == 0
    }

    /// Whether all its calls are ones that nobody waits for.
    pub fn is_finishing(&self) -> bool {
        self.calls.load(SeqCst) == 0 && *self.detached_calls.borrow() > 0
    }

    /// Waits for those, but no longer than another process would take to start.
    pub async fn let_finish(&self) {
        let start_time = self.started.get().copied().unwrap_or_default();
        let mut detached_calls = self.detached_calls.subscribe();
        let finished = detached_calls.wait_for(|count| *count == 0);
        let _ = tokio::time::timeout(start_time.max(LEAST_WAIT), finished).await;
    }

    /// Whether it is unfit for a connection that isn't using it yet.
    pub fn is_spoiled(&self) -> bool {
        self.abandoned_call.load(SeqCst) || !self.is_sound()
    }

    pub fn is_sound(&self) -> bool {
        self.process.as_ref().is_ok_and(Process::is_sound)
    }

    pub fn is_retired(&self) -> bool {
        self.retiring.load(SeqCst)
    }

    /// Makes the schema call unless the process has had one. No caller's leaving cancels it.
    pub async fn prime(&self, handshake: &Handshake) {
        let call = || {
            let channel = handshake.channel.clone();
            let request = grpc::request(handshake.protocol.schema_path(), &[]);
            let call = async move { channel.call(request, Some(grpc::SCHEMA_LIMIT)).await };
            tokio::spawn(call).map(drop).boxed().shared()
        };
        self.primed.get_or_init(call).clone().await;
    }

    pub fn had_schema_call(&self) {
        self.primed.get_or_init(|| async {}.boxed().shared());
    }

    /// Makes a call that runs to its end even if the returned future is dropped.
    pub fn detach<F>(&self, call: F) -> impl Future<Output = Option<grpc::Response>> + use<F>
    where
        F: Future<Output = Option<grpc::Response>> + Send + 'static,
    {
        let detached_calls = self.detached_calls.clone();
        detached_calls.send_modify(|detached_calls| *detached_calls += 1);
        let call = tokio::spawn(async move {
            let response = call.await;
            detached_calls.send_modify(|detached_calls| *detached_calls -= 1);
            response
        });
        call.map(|response| response.ok()?)
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        self.calls.fetch_add(1, SeqCst);
        Lease {
            worker: self.clone(),
            unanswered: false,
        }
    }

    pub async fn retire(&self) {
        self.retiring.store(true, SeqCst);
        let stop = async {
            let ended = self.process.as_ref().ok()?.stop().await;
            self.recorder.record(&Record::ProcessEnd(ProcessEnd {
                process: self.number,
                at_us: self.recorder.now_us(),
                cpu_us: ended.exit.cpu.as_micros() as u64,
                queued_percent: ended.queued_percent,
                peak_bytes: ended.exit.peak_bytes,
            }));
            Some(ended)
        };
        self.ended.get_or_init(|| stop).await;
    }

    /// A line that merely looks like a panic, from a provider and a run that did well, isn't shown.
    pub fn report_crash(&self, core_failed: bool) {
        let Some(Some(ended)) = self.ended.get() else {
            return;
        };
        let (name, exit) = (&self.file_name, &ended.exit);
        if !ended.panic_trace.is_empty() && (ended.died || core_failed || !exit.status.success()) {
            let trace = ended.panic_trace.join("\n");
            self.recorder.messages.tell(format!(
                "\nStack trace from the {name} plugin:\n\n{trace}\n\nError: The {name} plugin crashed!\n\n\
                 The fault is in the provider, and its maintainers will want the trace above.\n"
            ));
        } else if ended.died {
            let how = match exit.status.signal() {
                Some(signal) => format!("was killed by signal {signal}"),
                None => format!("exited with status {}", exit.code()),
            };
            let text = format!("the provider {} {how} during the run", self.address);
            self.recorder.messages.fail(&text);
        }
    }
}

/// One call's hold on a process.
pub struct Lease {
    pub worker: Arc<Worker>,
    /// Dropping it while this is set spoils the process.
    pub unanswered: bool,
}

impl Observer for Lease {
    fn frame(&mut self, frame: &Frame<Bytes>) {
        self.unanswered &= !frame.is_trailers();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.worker.abandoned_call.fetch_or(self.unanswered, SeqCst);
        self.worker.calls.fetch_sub(1, SeqCst);
    }
}
