//! Which of a provider's instances have a process, under `--max-processes`.
//!
//! An instance is *resident* while it has one. Another that needs a process waits until there is room,
//! or until a resident has been idle for a while and can be evicted. Only residents that could be evicted
//! count towards the bound, and none of their calls waits for a process. So no wait lasts for ever.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, Notify};
use tokio::time::{Instant, sleep_until};

use super::planning::PlanningProof;
use super::state::ConnectionState;

/// Core computes between a resource's calls, and an eviction then costs a restart. So a resident may
/// idle for half as long as it took to start and configure, within these bounds.
const LEAST_IDLE: Duration = Duration::from_millis(100);
const MOST_IDLE: Duration = Duration::from_secs(2);

/// A connection's process, as the layers see it.
pub trait OwnProcess: Send + Sync {
    /// Whether a call could go without waiting for one to start.
    fn is_running(&self) -> bool;
    /// Takes it from the connection at once, and ends it by the future. None for one that has died,
    /// whose calls must fail as in a direct run.
    fn release(&self) -> Option<BoxFuture<'static, ()>>;
}

pub struct Residents {
    most: usize,
    pub(crate) planning: Arc<PlanningProof>,
    all: Mutex<Vec<Arc<Tenant>>>,
    /// Those that wait get their processes in order.
    turn: AsyncMutex<()>,
    changed: Notify,
}

/// One instance, resident or not.
pub struct Tenant {
    state: Arc<ConnectionState>,
    process: Arc<dyn OwnProcess>,
    residents: Arc<Residents>,
    usage: Mutex<Usage>,
}

#[derive(Default)]
pub struct Usage {
    calls: usize,
    idle_since: Option<Instant>,
    is_resident: bool,
    was_evicted: bool,
    pub start_time: Duration,
    pub open_ephemerals: usize,
    /// Its process holds something that another wouldn't have.
    pub is_kept: bool,
}

/// A call, for as long as this lives.
pub struct Visit(Arc<Tenant>);

impl Residents {
    pub fn new(most: usize, planning: Arc<PlanningProof>) -> Arc<Self> {
        Arc::new(Self {
            most,
            planning,
            all: Mutex::default(),
            turn: AsyncMutex::default(),
            changed: Notify::new(),
        })
    }

    /// Evicts one if it can. Otherwise the error says when to look again, if nothing changes before.
    fn make_room(&self) -> Result<Room, Option<Instant>> {
        let mut all = self.all.lock();
        let counted = all
            .iter()
            .enumerate()
            .filter(|(_, it)| it.counts(&it.usage.lock()));
        let counted = Vec::from_iter(counted.map(|(index, it)| (it.usage.lock().due(), index)));
        if counted.len() < self.most {
            return Ok(Room::Free);
        }
        let idle = counted
            .into_iter()
            .filter_map(|(due, index)| Some((due?, index)));
        let (due, index) = idle.min().ok_or(None)?;
        let tenant = all[index].clone();
        let usage = &mut *tenant.usage.lock();
        // A call may have come and gone since that look.
        if due > Instant::now() || usage.due() != Some(due) || !tenant.counts(usage) {
            return Err(Some(due));
        }
        all.remove(index);
        let ending = tenant.process.release();
        (usage.is_resident, usage.was_evicted) = (ending.is_none(), ending.is_some());
        Ok(Room::Evicted(ending))
    }
}

enum Room {
    Free,
    Evicted(Option<BoxFuture<'static, ()>>),
}

impl Usage {
    /// When it may be evicted.
    fn due(&self) -> Option<Instant> {
        let since = self.idle_since.filter(|_| self.calls == 0)?;
        Some(since + (self.start_time / 2).clamp(LEAST_IDLE, MOST_IDLE))
    }
}

impl Tenant {
    pub fn new(
        residents: &Arc<Residents>,
        state: &Arc<ConnectionState>,
        process: Arc<dyn OwnProcess>,
    ) -> Arc<Self> {
        Arc::new(Self {
            state: state.clone(),
            process,
            residents: residents.clone(),
            usage: Mutex::default(),
        })
    }

    fn counts(&self, usage: &Usage) -> bool {
        self.residents.planning.covers(&self.state)
            && !usage.is_kept
            && usage.open_ephemerals == 0
            && !self.state.stopped.is_cancelled()
    }

    /// From now on, a resident stays one.
    pub fn visit(self: &Arc<Self>) -> Visit {
        self.change(|usage| usage.calls += 1);
        Visit(self.clone())
    }

    pub fn change(&self, change: impl FnOnce(&mut Usage)) {
        change(&mut self.usage.lock());
        self.residents.changed.notify_one();
    }

    pub fn is_resident(&self) -> bool {
        self.usage.lock().is_resident
    }

    /// Waits until it is resident, for one caller at a time. True if it must be configured again.
    pub async fn move_in(self: &Arc<Self>) -> bool {
        if self.is_resident() {
            return false;
        }
        let residents = &self.residents;
        let _turn = residents.turn.lock().await;
        loop {
            match residents.make_room() {
                Ok(Room::Free) => break,
                // Its memory is free before the next takes any.
                Ok(Room::Evicted(Some(ending))) => drop(tokio::spawn(ending).await),
                Ok(Room::Evicted(None)) => {}
                Err(due) => tokio::select! {
                    () = residents.changed.notified() => {}
                    () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
                },
            }
        }
        residents.all.lock().push(self.clone());
        let usage = &mut *self.usage.lock();
        usage.is_resident = true;
        std::mem::take(&mut usage.was_evicted)
    }

    /// The list of residents would otherwise keep it, and so itself, for ever.
    pub fn leave(self: &Arc<Self>) {
        self.residents
            .all
            .lock()
            .retain(|it| !Arc::ptr_eq(it, self));
        self.residents.changed.notify_one();
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.0.change(|usage| {
            usage.calls -= 1;
            usage.idle_since = Some(Instant::now());
        });
    }
}
