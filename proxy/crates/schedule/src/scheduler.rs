//! One run's queue. It decides at the moment of sending, and promises nothing for later.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::accounts::{Accounts, KindId, QuotaId};
use crate::limit::{Bound, Limit};

/// Of all providers and aliases together.
const MOST_IN_FLIGHT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(u64);

/// What may hold a call back. Calls with equal needs start in the order that they came.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    /// Indices of the scheduler's bounds.
    pub limits: Vec<usize>,
    /// Bounds that keep no place for core, since they are released as soon as the call is sent.
    pub turns: Vec<usize>,
    /// None for a call that never waits for a quota.
    pub kind: Option<KindId>,
    /// Whether it stays within core's `-parallelism`. Where its provider retries, that holds only
    /// until the log has shown what such a call requests.
    pub is_cautious: bool,
    /// Whether it has no effect, so that a copy may go while it sleeps after a refusal.
    pub may_repeat: bool,
}

pub struct Start {
    pub call: CallId,
    /// The running call that it repeats. A call gets one copy at most, and a copy gets none.
    pub copy_of: Option<CallId>,
    /// When a limit last held it back. The rest of its wait was for a quota.
    pub limited_until: f64,
}

struct Call {
    line: usize,
    /// Once it has started.
    places: Option<Places>,
}

struct Places {
    limits: Vec<usize>,
    quotas: Vec<QuotaId>,
}

#[derive(Default)]
struct Line {
    needs: Needs,
    /// Those that core waits for come first, as their flag is false.
    calls: BTreeSet<(bool, CallId)>,
    /// The line with the fewest goes first, so that calls which are stuck leave room for others.
    running: usize,
    /// The running calls that may be copied, each with its start.
    repeatable: BTreeMap<CallId, f64>,
    limited_until: f64,
    is_limited: bool,
}

pub struct Scheduler {
    pub accounts: Accounts,
    /// The declared ones, and then `-parallelism` and [`MOST_IN_FLIGHT`].
    limits: Vec<Limit>,
    lines: Vec<Line>,
    line_of: BTreeMap<Needs, usize>,
    calls: HashMap<CallId, Call>,
    /// Calls that started before it was known which services their kind uses.
    unplaced: Vec<(CallId, KindId)>,
    /// Calls that have a place in `-parallelism` until the log shows that their kind can do without.
    unwatched: Vec<(CallId, KindId)>,
    arrivals: u64,
}

impl Scheduler {
    pub fn new(bounds: &[Bound], parallelism: usize) -> Self {
        let own = [parallelism.max(1), parallelism.max(MOST_IN_FLIGHT)].map(Bound::InFlight);
        Self {
            accounts: Accounts::default(),
            limits: bounds.iter().copied().chain(own).map(Limit::new).collect(),
            lines: Vec::new(),
            line_of: BTreeMap::new(),
            calls: HashMap::new(),
            unplaced: Vec::new(),
            unwatched: Vec::new(),
            arrivals: 0,
        }
    }

    /// A call is urgent if core waits for it.
    pub fn arrive(&mut self, needs: Needs, is_urgent: bool) -> CallId {
        let line = *self.line_of.entry(needs).or_insert_with_key(|needs| {
            let needs = needs.clone();
            self.lines.push(Line {
                needs,
                ..Line::default()
            });
            self.lines.len() - 1
        });
        self.arrivals += 1;
        let id = CallId(self.arrivals);
        self.lines[line].calls.insert((!is_urgent, id));
        self.calls.insert(id, Call { line, places: None });
        id
    }

    /// Core has begun to wait for it.
    pub fn hurry(&mut self, id: CallId) {
        if let Some(call) = self.calls.get(&id)
            && self.lines[call.line].calls.remove(&(true, id))
        {
            self.lines[call.line].calls.insert((false, id));
        }
    }

    /// Gives up a running call's place in one limit.
    pub fn release(&mut self, id: CallId, limit: usize) {
        if let Some(Places { limits, .. }) =
            self.calls.get_mut(&id).and_then(|it| it.places.as_mut())
        {
            self.limits[limit].in_flight -= limits.extract_if(.., |it| *it == limit).count();
        }
    }

    /// The call is over, or is no longer wanted.
    pub fn end(&mut self, id: CallId) {
        let Some(Call { line, places }) = self.calls.remove(&id) else {
            return;
        };
        let line = &mut self.lines[line];
        let Some(Places { limits, quotas }) = places else {
            line.calls.remove(&(true, id));
            line.calls.remove(&(false, id));
            return;
        };
        line.running -= 1;
        line.repeatable.remove(&id);
        for limit in limits {
            self.limits[limit].in_flight -= 1;
        }
        if let Some(kind) = line.needs.kind {
            self.accounts.end(kind, &quotas);
            self.unplaced.retain(|(other, _)| *other != id);
            self.unwatched.retain(|(other, _)| *other != id);
        }
    }

    /// The calls that start now, and when to ask again if no event comes first.
    pub fn poll(&mut self, now: f64) -> (Vec<Start>, f64) {
        self.accounts.begin_round(now);
        self.place_early_calls(now);
        let (mut started, mut next) = (Vec::new(), f64::INFINITY);
        let head = |(index, line): (usize, &Line)| {
            let to_copy = line.repeatable.keys().next().map(|call| (true, *call));
            let (is_ahead, call) = line.calls.first().copied().or(to_copy)?;
            Some((line.calls.is_empty(), is_ahead, line.running, call, index))
        };
        let mut heads = BTreeSet::from_iter(self.lines.iter().enumerate().filter_map(head));
        while let Some((is_copy, is_ahead, _, mut call, index)) = heads.pop_first() {
            let line = &self.lines[index];
            if let Some(kind) = line.needs.kind.filter(|_| is_copy)
                && let due = self.accounts.copy_at(kind, line.repeatable[&call])
                && due > now + 1e-6
            {
                next = next.min(due);
                continue;
            }
            let turns = &line.needs.turns;
            let due = |it: usize| self.limits[it].due(!is_ahead || turns.contains(&it));
            let due = self.limits_on(index).map(due);
            let (mut due, line) = (due.fold(now, f64::max), &mut self.lines[index]);
            if std::mem::replace(&mut line.is_limited, due > now) {
                line.limited_until = now;
            }
            if let Some(kind) = line.needs.kind.filter(|_| due <= now) {
                let is_starved = !is_ahead && line.running == 0;
                due = self
                    .accounts
                    .due(kind, self.unplaced.len(), is_starved, now);
            }
            if due > now + 1e-6 {
                next = next.min(due);
                continue;
            }
            let (limited_until, copy_of) = (line.limited_until, is_copy.then_some(call));
            line.calls.pop_first();
            if is_copy {
                line.repeatable.remove(&call);
                self.arrivals += 1;
                call = CallId(self.arrivals);
            } else if line.needs.may_repeat && line.needs.kind.is_some() {
                line.repeatable.insert(call, now);
            }
            started.push(Start {
                call,
                copy_of,
                limited_until,
            });
            self.start(call, index, now);
            heads.extend(head((index, &self.lines[index])));
        }
        (started, next)
    }

    fn parallelism(&self) -> usize {
        self.limits.len() - 2
    }

    fn limits_on(&self, line: usize) -> impl Iterator<Item = usize> {
        let Needs {
            limits,
            turns,
            kind,
            is_cautious,
            ..
        } = &self.lines[line].needs;
        let is_watched = kind.is_some_and(|kind| self.accounts.is_watched(kind));
        let cores = (*is_cautious && !is_watched).then_some(self.parallelism());
        let most = kind.map(|_| self.parallelism() + 1);
        limits.iter().chain(turns).copied().chain(cores).chain(most)
    }

    fn start(&mut self, id: CallId, line: usize, now: f64) {
        let limits = Vec::from_iter(self.limits_on(line));
        limits.iter().for_each(|it| self.limits[*it].start(now));
        let mut quotas = Vec::new();
        if let Some(kind) = self.lines[line].needs.kind {
            if limits.contains(&self.parallelism()) {
                self.unwatched.push((id, kind));
            }
            self.accounts.count_start(kind, now);
            match self.accounts.take_places(kind, now) {
                Some(taken) => quotas = taken,
                None => self.unplaced.push((id, kind)),
            }
        }
        self.lines[line].running += 1;
        let places = Some(Places { limits, quotas });
        self.calls.insert(id, Call { line, places });
    }

    fn place_early_calls(&mut self, now: f64) {
        for (id, kind) in std::mem::take(&mut self.unplaced) {
            let Some(taken) = self.accounts.take_places(kind, now) else {
                self.unplaced.push((id, kind));
                continue;
            };
            if let Some(places) = self.calls.get_mut(&id).and_then(|it| it.places.as_mut()) {
                places.quotas = taken;
            }
        }
        let watched = (self.unwatched).extract_if(.., |(_, kind)| self.accounts.is_watched(*kind));
        for (id, _) in Vec::from_iter(watched) {
            self.release(id, self.parallelism());
        }
    }
}
