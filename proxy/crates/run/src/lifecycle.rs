//! A run from the package checks to the last provider's stop. Wrapper and server open the same.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tfrelay_cache::{Cache, Ledger};
use tfrelay_profile::{End, Record};
use tfrelay_provider::logs;
use tfrelay_relay::{
    self as relay, ApiRequests, Event, HELD_LIMITS, Pool, Provider, Queue, QueueSettings, Recorder,
    Reuse, RunContext, Scope, Upstream, Walks,
};
use tfrelay_telemetry::Telemetry;
use tfrelay_workspace::{AddressResolver, NoReadAheadReason};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Attachment, CannotRelay, Services, Spec, recent_plans};

const FLUSHES_A_SECOND: u64 = 5;
const FLUSH_INTERVAL: Duration = Duration::from_millis(1000 / FLUSHES_A_SECOND);

pub struct Run {
    pub(super) providers: Vec<Arc<Provider>>,
    pub(super) cache: Option<Arc<Cache>>,
    pub(super) recorder: Arc<Recorder>,
    pub(super) context: Arc<RunContext>,
    pub(super) ledger: Arc<Ledger>,
    /// The root module, for a plan that is merely looked at.
    previewed: Option<PathBuf>,
    /// The same for an apply.
    applied: Option<PathBuf>,
    /// Closes the connections.
    ended: CancellationToken,
    /// Hands the events' sender back once the logs are through.
    messenger: Mutex<Option<JoinHandle<mpsc::Sender<Event>>>>,
}

impl Run {
    /// The error says why the run must go direct; no provider is then left running.
    pub async fn open(
        services: &Services,
        spec: Spec,
        events: mpsc::Sender<Event>,
    ) -> Result<Self, CannotRelay> {
        let (workspace, environment, options) = (&spec.workspace, &spec.environment, &spec.options);
        let command_line = &workspace.command_line;
        let (command, directory) = (command_line.command, &command_line.directory);
        let telemetry =
            Telemetry::start(spec.telemetry.as_ref().unwrap_or(environment), &spec.header);
        let recorder = Arc::new(Recorder::new(telemetry, spec.began, !options.no_profile));
        let api = ApiRequests::new(&recorder);
        let store = services.store.clone().filter(|_| !options.no_cache);
        let cache =
            store.map(|store| Cache::new(store, &options.cache, command, directory, environment));
        let no_trim = options.no_trim.then_some("--no-trim");
        let forbidden = options.no_cache.then_some("--no-cache").or(no_trim);
        let scope = Scope::new(workspace, forbidden, &events);
        let (log, batches) = logs::batches();
        let (opened, ended) = (CancellationToken::new(), CancellationToken::new());
        let messenger = tokio::spawn(deliver(
            recorder.clone(),
            api.clone(),
            scope.clone(),
            batches,
            opened.clone(),
            ended.clone(),
            events,
        ));
        let ledger = Ledger::new(services.store.clone());
        let fast = &options.fast;
        let queue = QueueSettings {
            limits: &fast.limits,
            shared_limits: &fast.shared_limits,
            held_limits: environment.get(HELD_LIMITS).unwrap_or_default(),
            parallelism: command_line.parallelism as usize,
            is_wide: command_line.is_lifted
                || (!fast.read_ahead.is_empty() && command.is_operation()),
            is_lifted: command_line.is_lifted,
            applies_fast: spec.applies_fast(),
            reads_ahead: !fast.read_ahead.is_empty(),
        };
        let context = Arc::new(RunContext {
            options: fast.clone(),
            recorder: recorder.clone(),
            api,
            reuse: Reuse::open(services.store.clone(), fast, command_line, &scope),
            scope,
            resolver: AddressResolver::new(&workspace.resource_index).into(),
            walks: Walks::new(workspace.stages).into(),
            queue: Queue::start(queue, &ledger, &recorder.messages),
            read_ahead_bytes: Default::default(),
            merged_bytes: Arc::default(),
        });
        let mut run = Self {
            providers: Vec::new(),
            cache,
            recorder,
            context,
            ledger,
            previewed: command_line.is_preview().then(|| directory.clone()),
            applied: command.applies_a_plan().then(|| directory.clone()),
            ended,
            messenger: Some(messenger).into(),
        };

        if let (Some(cache), Some(directory)) = (&run.cache, &run.applied) {
            run.recorder.changes.recall(&cache.store, directory);
        }
        if let Err(reason) = run.attach_all(&spec, services, log).await {
            // Core is about to report the same fault, so this run's own messages are dropped.
            run.ended.cancel();
            join_all(run.pools().map(|pool| pool.close(false))).await;
            run.recorder.telemetry.abandon();
            return Err(CannotRelay::Providers(reason.into()));
        }
        for debugged in &spec.debugged {
            run.providers.push(run.front(debugged));
        }
        for (address, reason) in &workspace.left_to_core {
            let mut fronted = spec.debugged.iter();
            if !fronted.any(|debugged| address.is_named(debugged.address.as_str())) {
                let (subject, text) = (address.to_string(), format!("left to core: {reason}"));
                run.recorder.record(&Record::Note { subject, text });
            }
        }
        if command_line.is_lifted {
            let parallelism = command_line.lifted_parallelism();
            run.recorder.record(&Record::Lifted { parallelism });
        }
        // What is known of reading ahead before core makes any call.
        if let Err(reason) = &workspace.owners
            && *reason != NoReadAheadReason::NoRefresh
        {
            let reason = reason.to_string();
            run.recorder.record(&Record::NoReadAhead { reason });
        }
        for warning in options.unmatched(workspace) {
            run.recorder.messages.warn(&warning);
        }
        opened.cancel();
        Ok(run)
    }

    fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.providers.iter().filter_map(|it| match &it.upstream {
            Upstream::Pool(pool) => Some(&**pool),
            Upstream::Debugged(_) => None,
        })
    }

    pub fn attachments(&self) -> Vec<Attachment> {
        let attachment = |provider: &Arc<Provider>| Attachment {
            address: provider.address.clone(),
            protocol: provider.protocol,
        };
        self.providers.iter().map(attachment).collect()
    }

    pub fn traceparent(&self) -> Option<String> {
        self.recorder.telemetry.traceparent()
    }

    /// Serves one connection to the provider at `index` of [`Self::attachments`].
    pub fn serve(&self, index: usize, stream: UnixStream) -> impl Future<Output = ()> + use<> {
        let serving = relay::serve(self.providers[index].clone(), stream);
        let serving = self.ended.clone().run_until_cancelled_owned(serving);
        async { serving.await.unwrap_or_default() }
    }

    /// Core was sent SIGINT or SIGTERM. It doesn't always send Stop then, so this ends whatever
    /// tfrelay holds back or has begun by itself.
    pub fn interrupt(&self) {
        self.context.walks.interrupt();
    }

    /// Core waits for an answer or a lock, and has no provider instance open.
    pub async fn stop_processes(&self) {
        join_all(self.pools().map(Pool::stop_processes)).await;
    }

    /// Stops the providers and sends the last events.
    pub async fn finish(&self, mut end: End) {
        let recorder = &self.recorder;
        // Core takes any other code for a failure, even `-detailed-exitcode`'s 2.
        let core_failed = end.exit_code != Some(0);
        join_all(self.pools().map(|pool| pool.close(core_failed))).await;
        self.ended.cancel();
        recorder.tasks.close();
        let _ = tokio::time::timeout(Duration::from_secs(1), recorder.tasks.wait()).await;

        for cache in self.providers.iter().flat_map(|provider| &provider.cache) {
            cache.finish();
        }
        if let (Some(cache), Some(directory)) = (&self.cache, &self.applied) {
            recorder.changes.remember(&cache.store, directory);
        }
        self.finish_reads().await;
        end.at_us = recorder.now_us();
        let core_us = end.at_us.saturating_sub(recorder.in_flight.busy_us());
        let cache = async {
            let remote = self.cache.as_ref()?.finish().await?;
            recorder.record(&Record::RemoteCache(remote.record));
            remote.warning.map(|warning| warning.to_string())
        };
        // One that was opened for nothing, before a shim, isn't counted as a run.
        let counts = end.exit_code.is_some() || recorder.had_connection();
        let warnings = tokio::join!(cache, recorder.telemetry.finish(&end, core_us, counts));
        for warning in [warnings.0, warnings.1].iter().flatten() {
            recorder.messages.warn(warning);
        }
        recorder.messages.warn_of_replayed_plans();
        self.context.reuse.tell(&recorder.messages);
        end.at_us = recorder.now_us();
        recorder.record(&Record::End(end));

        let messenger = self.messenger.lock().take();
        if let Some(messenger) = messenger
            && let Ok(events) = messenger.await
        {
            flush(recorder, &events).await;
        }
    }

    async fn finish_reads(&self) {
        let recorder = &self.recorder;
        self.context.api.sweep(true);
        self.context.reuse.finish().await;
        if let Some(queue) = &self.context.queue {
            queue.finish().await;
        }
        let quotas = self.providers.iter().flat_map(|provider| &provider.quotas);
        for rate in quotas.flat_map(|it| it.finish()) {
            recorder.record(&Record::ServiceRate(rate));
        }
        if let (Some(cache), Some(directory)) = (&self.cache, &self.previewed)
            && let Some(state) = self.context.scope.state_if_read()
            && let Some(version) = &state.version
            && recorder.in_flight.reads_done() > 0
        {
            let count = recent_plans::count(&cache.store, directory, version);
            recorder.record(&Record::RecentPlans { count });
        }
        self.ledger.finish().await;
    }

    /// In a server, starts the processes that a run like this one would need.
    pub fn leave_spares(&self) {
        self.pools().for_each(Pool::leave_spares);
    }
}

/// Passes on log batches as they come, and the recorder's events at intervals.
async fn deliver(
    recorder: Arc<Recorder>,
    api: Arc<ApiRequests>,
    scope: Arc<Scope>,
    mut batches: logs::Batches,
    opened: CancellationToken,
    ended: CancellationToken,
    events: mpsc::Sender<Event>,
) -> mpsc::Sender<Event> {
    let logs = async {
        while let Some(batch) = batches.next().await {
            let _ = events.send(Event::Log(batch)).await;
        }
    };
    let records = async {
        ended.run_until_cancelled(opened.cancelled()).await;
        let mut flushes = 0;
        let pause = || ended.run_until_cancelled(tokio::time::sleep(FLUSH_INTERVAL));
        while pause().await.is_some() {
            api.sweep(false);
            flush(&recorder, &events).await;
            flushes += 1;
            if flushes % FLUSHES_A_SECOND == 0 {
                let objects = scope.state_if_read().map(|state| state.objects);
                let waiting = recorder.waiting(objects, |call, id| api.explain(call, id));
                let _ = events.try_send(Event::Waiting(waiting));
            }
        }
    };
    tokio::join!(logs, records);
    events
}

async fn flush(recorder: &Recorder, events: &mpsc::Sender<Event>) {
    for event in recorder.drain() {
        let _ = events.send(event).await;
    }
}
