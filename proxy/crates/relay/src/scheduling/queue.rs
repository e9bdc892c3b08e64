//! The one place where a run's calls wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use parking_lot::Mutex;
use tfrelay_cache::Ledger;
use tfrelay_known_providers::{KnownProvider, runs_code};
use tfrelay_profile::{OwnCallKind, Phase, ProviderAddress};
use tfrelay_schedule::{AccountId, Bound, CallId, KindId, Needs, Scheduler};
use tfrelay_wire::Role;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::exchange::{self, QuotaNames};
use super::rule::Limit;
use super::shared::SharedLimits;
use crate::call::Call;
use crate::recorder::UserMessages;

pub struct QueueSettings<'a> {
    pub limits: &'a [Limit],
    pub shared_limits: &'a [Limit],
    /// The value of [`HELD_LIMITS`](super::HELD_LIMITS).
    pub held_limits: &'a str,
    /// Core's own, or what it would be if it weren't lifted.
    pub parallelism: usize,
    /// Whether more may reach the queue at once than that, by reading ahead or by lifting it.
    pub is_wide: bool,
    pub is_lifted: bool,
    /// Whether it is lifted for a command that changes things.
    pub applies_fast: bool,
    pub reads_ahead: bool,
}

/// One for a whole run, so that a limit or a quota holds across aliases.
pub struct Queue {
    /// The user's. The scheduler's bounds are these, then one for each in which a call waits for its
    /// turn among other runs, and last one for the calls that only compute.
    limits: Vec<Limit>,
    shared: SharedLimits,
    pub is_wide: bool,
    pub is_lifted: bool,
    pub applies_fast: bool,
    /// It is lifted only for `--max-processes`, so all calls share `-parallelism` as in a direct run.
    keeps_cores_pace: bool,
    pub(super) ledger: Arc<Ledger>,
    pub(super) state: Mutex<QueueState>,
    began: Instant,
    /// When to ask the scheduler again.
    alarm: watch::Sender<f64>,
    pub(super) needs_news: Arc<Notify>,
    has_copies: Notify,
}

pub(super) struct QueueState {
    pub scheduler: Scheduler,
    waiting: HashMap<CallId, oneshot::Sender<f64>>,
    /// By the call that each repeats, until that has taken it.
    copies: HashMap<CallId, CallId>,
    pub accounts: HashMap<Hash, (AccountId, QuotaNames)>,
}

/// A call's places, for as long as this lives.
pub struct Ticket {
    queue: Arc<Queue>,
    call: CallId,
    /// The part of its wait that was for a quota.
    pub paced: Duration,
    shared_places: Vec<DropGuard>,
}

impl Queue {
    /// None if nothing in this run ever waits.
    pub fn start(
        settings: QueueSettings,
        ledger: &Arc<Ledger>,
        messages: &Arc<UserMessages>,
    ) -> Option<Arc<Self>> {
        let limits = [settings.limits, settings.shared_limits].concat();
        if limits.is_empty() && !settings.is_wide {
            return None;
        }
        let shared = SharedLimits::new(&settings, ledger, messages);
        let bounds = limits
            .iter()
            .enumerate()
            .map(|(index, it)| shared.own_bound(index, it));
        let turns = limits.iter().map(|_| Bound::InFlight(1));
        let computing = Bound::InFlight(settings.parallelism.max(1));
        let bounds = Vec::from_iter(bounds.chain(turns).chain([computing]));
        let state = QueueState {
            scheduler: Scheduler::new(&bounds, settings.parallelism),
            waiting: HashMap::new(),
            copies: HashMap::new(),
            accounts: HashMap::new(),
        };
        let queue = Arc::new(Self {
            limits,
            shared,
            is_wide: settings.is_wide,
            is_lifted: settings.is_lifted,
            applies_fast: settings.applies_fast,
            keeps_cores_pace: settings.is_lifted && !settings.applies_fast && !settings.reads_ahead,
            ledger: ledger.clone(),
            state: state.into(),
            began: Instant::now(),
            alarm: watch::Sender::new(f64::INFINITY),
            needs_news: Arc::default(),
            has_copies: Notify::new(),
        });
        queue.keep_time();
        if settings.is_wide {
            tokio::spawn(exchange::keep_up(
                Arc::downgrade(&queue),
                queue.needs_news.clone(),
            ));
        }
        Some(queue)
    }

    fn keep_time(self: &Arc<Self>) {
        let (queue, mut alarm, began) = (Arc::downgrade(self), self.alarm.subscribe(), self.began);
        tokio::spawn(async move {
            loop {
                let due = Duration::try_from_secs_f64(*alarm.borrow_and_update()).ok();
                tokio::select! {
                    changed = alarm.changed() => if changed.is_err() { return },
                    () = sleep_until(began + due.unwrap_or_default()), if due.is_some() => {
                        let Some(queue) = queue.upgrade() else { return };
                        queue.change(|_, _| ());
                    }
                }
            }
        });
    }

    pub(super) fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    /// Tells the scheduler something, and lets the calls go that may go then.
    pub(super) fn change<R>(&self, change: impl FnOnce(&mut QueueState, f64) -> R) -> R {
        let (state, now) = (&mut *self.state.lock(), self.now());
        let result = change(state, now);
        let (started, next) = state.scheduler.poll(now);
        for start in started {
            if let Some(original) = start.copy_of {
                state.copies.insert(original, start.call);
                self.has_copies.notify_waiters();
            } else if let Some(call) = state.waiting.remove(&start.call) {
                let _ = call.send(now - start.limited_until);
            }
        }
        (self.alarm).send_if_modified(|due| std::mem::replace(due, next) != next);
        if state.scheduler.accounts.lacks_news() {
            self.needs_news.notify_one();
        }
        result
    }

    /// None for a call that never waits. `kind` is for one that waits for its services' quotas.
    pub fn needs(
        &self,
        provider: &ProviderAddress,
        call: &Call,
        kind: Option<KindId>,
    ) -> Option<Needs> {
        let (method, type_name) = (call.method?, call.type_name.as_str());
        let covers = |index: &usize| self.limits[*index].covers(provider, type_name, method.phase);
        let mut limits = Vec::from_iter((0..self.limits.len()).filter(covers));
        let runs_code = method.role == Role::ReadData && runs_code(type_name);
        let is_change = method.phase == Phase::Applying;
        let is_widened =
            !runs_code && !is_change && limits.iter().any(|it| self.limits[*it].widens());
        limits.retain(|_| method.reaches_api);
        // Core bounds its own calls until it is lifted. Those that end a provider or a secret's lease
        // must never wait, and a piece counts with the call that it was cut from.
        let is_work = !matches!(method.phase, Phase::Schema | Phase::Other)
            || method.name() == "CallFunction";
        let is_unbounded = self.is_lifted || call.own == Some(OwnCallKind::ReadAhead);
        let needs_bound = match method.reaches_api {
            true if is_change => self.is_lifted,
            true => self.is_wide,
            false => is_work && is_unbounded && call.own != Some(OwnCallKind::Piece),
        };
        // A provider that doesn't retry may fail, or answer wrongly, with more than a direct run sends.
        let is_watched = is_change || matches!(method.role, Role::Read | Role::ReadData);
        let may_suffer = !is_widened && (is_watched || !KnownProvider::of(provider).retries);
        let is_cautious = needs_bound && (may_suffer || self.keeps_cores_pace);
        let is_computing = needs_bound && is_unbounded && !is_cautious && !is_watched;
        limits.extend(is_computing.then_some(self.computing()));
        let kind = kind.filter(|_| !runs_code);
        let needs = Needs {
            limits,
            kind,
            is_cautious,
            ..Needs::default()
        };
        (needs != Needs::default()).then_some(needs)
    }

    /// For a check that core may make after it has deposed an object. In a lifted apply, core's slots no
    /// longer bound these plans, and no quota paces their requests. So they wait, but never for a change.
    pub fn needs_after_deposing(&self, call: &Call) -> Option<Needs> {
        (self.applies_fast && call.method?.reaches_api).then(|| Needs {
            limits: vec![self.computing()],
            ..Needs::default()
        })
    }

    fn computing(&self) -> usize {
        2 * self.limits.len()
    }

    /// `wanted` is a read ahead's, and is cancelled once core waits for it.
    pub async fn admit(
        self: &Arc<Self>,
        mut needs: Needs,
        wanted: Option<&CancellationToken>,
    ) -> Ticket {
        let shared = Vec::from_iter(
            needs
                .limits
                .iter()
                .copied()
                .filter(|it| self.shared.holds(*it)),
        );
        // While it waits for other runs, a call takes places here. So only one of its kind does.
        let turns = Vec::from_iter(shared.iter().map(|index| index + self.limits.len()));
        needs.turns.clone_from(&turns);
        let ((sender, mut started), began) = (oneshot::channel(), Instant::now());
        let call = self.change(|state, _| {
            let call = state.scheduler.arrive(needs, wanted.is_none());
            state.waiting.insert(call, sender);
            call
        });
        let mut ticket = Ticket::new(self, call);
        let early = match wanted {
            Some(wanted) => wanted.run_until_cancelled(&mut started).await,
            None => started.try_recv().ok().map(Ok),
        };
        let unlimited_for = match early {
            Some(started) => started,
            None => {
                if wanted.is_some() {
                    self.change(|state, _| state.scheduler.hurry(call));
                }
                started.await
            }
        };
        let unlimited_for = Duration::try_from_secs_f64(unlimited_for.unwrap_or_default());
        ticket.paced = unlimited_for.unwrap_or_default().min(began.elapsed());
        if !shared.is_empty() {
            ticket.shared_places = self.shared.admit(&shared).await;
            self.change(|state, _| {
                turns
                    .iter()
                    .for_each(|it| state.scheduler.release(call, *it))
            });
        }
        ticket
    }

    /// Tells other runs the last of what this one has seen.
    pub async fn finish(&self) {
        exchange::once(self).await;
    }
}

impl Ticket {
    fn new(queue: &Arc<Queue>, call: CallId) -> Self {
        Self {
            queue: queue.clone(),
            call,
            paced: Duration::ZERO,
            shared_places: Vec::new(),
        }
    }

    /// Waits until the scheduler lets a copy of its call go.
    pub async fn copy(&self) -> Self {
        loop {
            let has_copies = self.queue.has_copies.notified();
            if let Some(call) = self.queue.state.lock().copies.remove(&self.call) {
                return Self::new(&self.queue, call);
            }
            has_copies.await;
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.queue.change(|state, _| {
            state.waiting.remove(&self.call);
            for call in state
                .copies
                .remove(&self.call)
                .into_iter()
                .chain([self.call])
            {
                state.scheduler.end(call);
            }
        });
    }
}
