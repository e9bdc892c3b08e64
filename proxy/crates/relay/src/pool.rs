//! One provider's processes in one run. Unconfigured connections share one; a Configure takes one
//! for good.

use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tfrelay_provider::logs::ProcessLog;
use tfrelay_provider::{Handshake, Host, Launch, Process, Spares};
use tokio::sync::mpsc;

use super::api::ApiRequests;
use super::recorder::Recorder;
use super::state::Walks;
use super::worker::{Lease, ProcessError, Worker};

/// Where processes come from.
#[derive(Clone)]
pub struct ProcessSource {
    pub host: Arc<Host>,
    pub spares: Option<Arc<Spares>>,
}

#[derive(Default)]
struct Workers {
    all: Vec<Arc<Worker>>,
    /// Oldest first, as are the configured.
    unconfigured: Vec<Arc<Worker>>,
    /// Each with the number of its instance.
    configured: Vec<(u32, Arc<Worker>)>,
    /// Counts Configure calls, including those that are still waiting for their process.
    taken: usize,
    finished: Vec<Arc<Worker>>,
    /// With so many taken, planning has its processes, and one is started for the walk after it.
    taken_for_planning: Option<usize>,
    /// None once the run has ended.
    log: Option<mpsc::Sender<String>>,
}

pub struct Pool {
    launch: Launch,
    source: ProcessSource,
    recorder: Arc<Recorder>,
    api: Arc<ApiRequests>,
    most_configurations: Option<usize>,
    workers: Mutex<Workers>,
}

impl Pool {
    pub fn new(
        launch: Launch,
        source: ProcessSource,
        recorder: Arc<Recorder>,
        api: Arc<ApiRequests>,
        log: mpsc::Sender<String>,
        most_configurations: Option<usize>,
    ) -> Self {
        let workers = Workers {
            log: Some(log),
            ..Workers::default()
        };
        Self {
            launch,
            source,
            recorder,
            api,
            most_configurations,
            workers: workers.into(),
        }
    }

    pub fn umask(&self) -> u32 {
        self.launch.umask
    }

    pub fn start_ahead(&self, count: usize) {
        let mut workers = self.workers.lock();
        (0..count).for_each(|_| self.add_unconfigured(&mut workers));
    }

    /// Has a process start while core plans with so many `configurations`, for the applying walk.
    pub fn expect_apply(&self, configurations: usize) {
        self.workers.lock().taken_for_planning = Some(configurations);
    }

    fn add_unconfigured(&self, workers: &mut Workers) {
        if let Ok(worker) = self.start(workers) {
            workers.unconfigured.push(worker);
        }
    }

    /// Starts a process if there is none, to hear its handshake.
    pub async fn probe(&self) -> Result<Handshake, ProcessError> {
        self.share()?.worker.handshake().await
    }

    pub(super) fn has_unconfigured(&self) -> bool {
        let unconfigured = &self.workers.lock().unconfigured;
        unconfigured.iter().any(|worker| !worker.is_spoiled())
    }

    pub(super) fn share(&self) -> Result<Lease, ProcessError> {
        let mut workers = self.workers.lock();
        workers.unconfigured.retain(|worker| !worker.is_spoiled());
        if let Some(worker) = workers.unconfigured.first() {
            return Ok(worker.lease());
        }
        let worker = self.start(&mut workers)?;
        workers.unconfigured.push(worker.clone());
        Ok(worker.lease())
    }

    /// Stop cancels every call in a process, now and later, so that process is not used again.
    pub(super) fn share_for_stop(&self) -> Option<Lease> {
        let unconfigured = &mut self.workers.lock().unconfigured;
        let busy = unconfigured.iter().position(|worker| !worker.is_idle())?;
        Some(unconfigured.remove(busy).lease())
    }

    /// A process for one Configure.
    pub(super) async fn take(
        &self,
        instance: u32,
        walks: &Walks,
    ) -> Result<Arc<Worker>, ProcessError> {
        // They go first, to free their memory, ports and locks.
        join_all(self.make_room(walks).iter().map(|worker| worker.retire())).await;
        if let Some(worker) = self.nearly_free() {
            worker.let_finish().await;
        }
        let mut workers = self.workers.lock();
        let worker = self.take_free(&mut workers)?;
        workers.configured.push((instance, worker.clone()));
        if workers.taken_for_planning == Some(workers.taken) && workers.unconfigured.is_empty() {
            self.add_unconfigured(&mut workers);
        }
        Ok(worker)
    }

    /// For an instance whose process was ended to make room for another's.
    pub(super) fn take_again(&self, instance: u32) -> Result<Arc<Worker>, ProcessError> {
        let mut workers = self.workers.lock();
        let worker = self.take_free(&mut workers)?;
        if let Some((_, ended)) = workers.configured.iter_mut().find(|it| it.0 == instance) {
            *ended = worker.clone();
        }
        Ok(worker)
    }

    fn take_free(&self, workers: &mut Workers) -> Result<Arc<Worker>, ProcessError> {
        match workers.unconfigured.iter().position(is_free) {
            Some(index) => Ok(workers.unconfigured.remove(index)),
            None => self.start(workers),
        }
    }

    /// Graph walks follow one another, and none configures more than the most. So with one beyond
    /// that, the oldest is finished, and so is the rest of its walk.
    /// Returns all that are finished, as some may still be ending.
    fn make_room(&self, walks: &Walks) -> Vec<Arc<Worker>> {
        let workers = &mut *self.workers.lock();
        workers.taken += 1;
        let is_full = |most| workers.taken - workers.finished.len() > most;
        if self.most_configurations.is_some_and(is_full)
            && let Some((oldest, _)) = workers.configured.first()
        {
            let last = walks.last_of_the_same_walk(*oldest);
            let over =
                (workers.configured).extract_if(.., |(number, it)| *number <= last && it.is_idle());
            workers.finished.extend(over.map(|(_, worker)| worker));
        }
        workers.finished.clone()
    }

    /// When none is free, one that is only finishing calls which the remote cache overtook.
    fn nearly_free(&self) -> Option<Arc<Worker>> {
        let unconfigured = &self.workers.lock().unconfigured;
        let finishing = unconfigured.iter().find(|worker| worker.is_finishing())?;
        (!unconfigured.iter().any(is_free)).then(|| finishing.clone())
    }

    fn start(&self, workers: &mut Workers) -> Result<Arc<Worker>, ProcessError> {
        let log = workers.log.clone().ok_or(ProcessError::RunEnded)?;
        let ProcessSource { host, spares } = &self.source;
        let spare = spares.as_ref().and_then(|spares| spares.take(&self.launch));
        let worker = Worker::start(&self.launch, &self.recorder, spare.is_some(), |number| {
            let process = spare.map_or_else(|| Process::spawn(&self.launch, host), Ok)?;
            let api = self.api.clone();
            api.watch(number, self.launch.address.as_str());
            let on_request = Box::new(move |event| api.note_request(number, event));
            process.log_to(ProcessLog::new(&self.launch, log, on_request));
            Ok(process)
        });
        workers.all.push(worker.clone());
        Ok(worker)
    }

    /// For when core has no instance open. Later instances get new processes.
    pub async fn stop_processes(&self) {
        let all = self.workers.lock().all.clone();
        join_all(all.iter().map(|worker| worker.retire())).await;
    }

    pub async fn close(&self, core_failed: bool) {
        self.workers.lock().log = None;
        self.stop_processes().await;
        let all = self.workers.lock().all.clone();
        all.iter().for_each(|it| it.report_crash(core_failed));
    }

    /// The next run is likely to need what this one did.
    pub fn leave_spares(&self) {
        if let Some(spares) = &self.source.spares {
            let all = self.workers.lock().all.clone();
            let used = all.iter().filter(|worker| worker.has_started()).count();
            spares.replenish(&self.launch, used, &self.source.host);
        }
    }
}

fn is_free(worker: &Arc<Worker>) -> bool {
    worker.is_idle() && !worker.is_spoiled()
}
