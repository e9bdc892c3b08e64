//! A provider process as one run uses it: its calls in flight, and its start and end on record.

use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use http_body::Frame;
use tokio::sync::OnceCell;

use super::Recorder;
use crate::address::ProviderAddress;
use crate::profile::{ProcessEnd, ProcessStart, Record};
use crate::provider::{Ended, Handshake, Launch, Process, StartError};
use crate::wire::Observer;

pub struct Worker {
    pub number: u32,
    address: ProviderAddress,
    file_name: String,
    process: Result<Process, StartError>,
    recorder: Arc<Recorder>,
    started: AtomicBool,
    calls: AtomicUsize,
    /// A call was cancelled, and may still be running in it.
    abandoned_call: AtomicBool,
    primed: OnceCell<()>,
    retiring: AtomicBool,
    ended: OnceCell<Option<Ended>>,
}

impl Worker {
    pub fn start(
        launch: &Launch,
        recorder: &Arc<Recorder>,
        spare: bool,
        spawn: impl FnOnce() -> Result<Process, StartError>,
    ) -> Arc<Self> {
        let (span, start_us) = (recorder.telemetry.begin_process_start(), recorder.now_us());
        let worker = Arc::new(Self {
            number: recorder.number_process(),
            address: launch.address.clone(),
            file_name: launch.file_name(),
            process: spawn(),
            recorder: recorder.clone(),
            started: false.into(),
            calls: 0.into(),
            abandoned_call: false.into(),
            primed: OnceCell::new(),
            retiring: false.into(),
            ended: OnceCell::new(),
        });
        let this = worker.clone();
        recorder.tasks.spawn(async move {
            let (handshake, recorder) = (this.handshake().await, &this.recorder);
            this.started.store(handshake.is_ok(), SeqCst);
            let duration_us = recorder.now_us() - start_us;
            let start = ProcessStart {
                provider: this.address.to_string(),
                process: this.number,
                start_us,
                duration_us,
                spare,
            };
            let problem = handshake.err().filter(|_| !this.is_retired());
            recorder
                .telemetry
                .end_process_start(span, &start, problem.is_some());
            recorder.record(&Record::ProcessStart(start));
            if let Some(problem) = problem {
                recorder.warn(&problem);
            }
        });
        worker
    }

    pub async fn handshake(&self) -> Result<Handshake, String> {
        let handshake = match &self.process {
            _ if self.is_retired() => {
                return Err(format!("this instance of {} was stopped", self.address));
            }
            Ok(process) => process.handshake().await,
            Err(error) => Err(error.clone()),
        };
        handshake.map_err(|error| format!("{} did not start: {error}", self.address))
    }

    pub fn has_started(&self) -> bool {
        self.started.load(SeqCst)
    }

    pub fn is_idle(&self) -> bool {
        self.calls.load(SeqCst) == 0
    }

    /// Whether it is unfit for a connection that isn't using it yet.
    pub fn is_spoiled(&self) -> bool {
        self.abandoned_call.load(SeqCst) || !self.process.as_ref().is_ok_and(Process::is_sound)
    }

    pub fn is_retired(&self) -> bool {
        self.retiring.load(SeqCst)
    }

    /// Makes `schema_call` unless the process has had one.
    pub async fn prime(&self, schema_call: impl Future) {
        self.primed
            .get_or_init(|| async { drop(schema_call.await) })
            .await;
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
                peak_bytes: ended.exit.peak_bytes,
            }));
            Some(ended)
        };
        self.ended.get_or_init(|| stop).await;
    }

    /// A line that merely looks like a panic, from a provider and a run that did well, isn't shown.
    pub fn report_crash(&self, core_failed: bool) {
        let Some(Some(Ended {
            exit,
            died,
            panic_trace,
        })) = self.ended.get()
        else {
            return;
        };
        let name = &self.file_name;
        if !panic_trace.is_empty() && (*died || core_failed || !exit.status.success()) {
            let trace = panic_trace.join("\n");
            self.recorder.tell(format!(
                "\nStack trace from the {name} plugin:\n\n{trace}\n\nError: The {name} plugin crashed!\n\n\
                 The fault is in the provider, and its maintainers will want the trace above.\n"
            ));
        } else if *died {
            let how = match exit.status.signal() {
                Some(signal) => format!("was killed by signal {signal}"),
                None => format!("exited with status {}", exit.code()),
            };
            self.recorder.warn(&format!(
                "the provider {} {how} during the run",
                self.address
            ));
        }
    }
}

/// One call's hold on a process.
pub struct Lease {
    worker: Arc<Worker>,
    unanswered: bool,
}

impl Lease {
    pub fn worker(&self) -> &Worker {
        &self.worker
    }

    pub fn sending(&mut self) {
        self.unanswered = true;
    }

    pub fn answered(&mut self) {
        self.unanswered = false;
    }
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
