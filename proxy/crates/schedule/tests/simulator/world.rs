//! Runs plans and applies on a virtual clock: core's graph, the provider's requests and the API's answers.
//! Core's own work takes no time, so a direct run is as quick here as it can ever be.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};

use fastrand::Rng;
use tfrelay_schedule::{
    AccountId, CallId, Costs, Needs, Reply, Request, Scheduler, ServiceReport, SharedQuota, Start,
    Work,
};

use crate::api::{Api, Ledger};
use crate::stack::{Provider, Stack};

const SLOTS: usize = 10;
/// In an apply. A plan's reads are made ahead, and so need none.
const LIFTED_SLOTS: usize = 256;
/// From a call's start to its first request.
const PROVIDER_TIME: f64 = 0.003;
const EXCHANGE_INTERVAL: f64 = 0.05;
/// Of types and of services.
const NAMES: [&str; 11] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"];

/// What the cache directory keeps between runs.
#[derive(Clone, Default)]
pub struct Memory {
    costs: Costs,
    quotas: BTreeMap<String, SharedQuota>,
    epoch: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// Until the last of the plans has ended, and until the first has.
    pub seconds: f64,
    pub soonest: f64,
    pub refusals: usize,
    pub failed: bool,
    /// The longest that calls waited for a service with no request under way and no `Retry-After`.
    pub longest_idle: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Send(usize),
    Answer(usize),
    Poll(usize),
    Exchange(usize),
}

#[derive(Clone, Default)]
struct Read {
    run: usize,
    block: usize,
    call: Option<CallId>,
    left: usize,
    refusals: i32,
    first_try: f64,
    sent_at: f64,
    reply: Option<Reply>,
    /// The log shows no retry after that.
    has_overlapped: bool,
    /// As the log shows the request that is under way.
    is_retry: bool,
    /// Of an original: which of its requests was refused last, in any of its tries.
    refused: Option<usize>,
    was_repeated: bool,
    /// The index of the read that it is a copy of, or its own.
    original: usize,
    /// The other try of a hedged read.
    rival: Option<usize>,
    /// It has lost to that.
    is_cancelled: bool,
}

struct Run {
    scheduler: Option<(Scheduler, AccountId)>,
    by_call: HashMap<CallId, usize>,
    poll_at: f64,
    /// By block.
    unread: Vec<usize>,
    is_reached: Vec<bool>,
    locks: Vec<VecDeque<usize>>,
    /// Those that wait for one of core's slots.
    ready: Vec<usize>,
    free_slots: usize,
}

#[derive(Clone, Default)]
struct Service {
    waiting: usize,
    under_way: usize,
    idle_since: f64,
}

struct World<'a> {
    stack: &'a Stack,
    api: &'a Api,
    memory: Option<&'a mut Memory>,
    dice: Rng,
    now: f64,
    events: BinaryHeap<Reverse<(u64, Event)>>,
    reads: Vec<Read>,
    runs: Vec<Run>,
    ledgers: Vec<Ledger>,
    services: Vec<Service>,
    held_until: f64,
    outcome: Outcome,
}

/// So many plans at once, against a rested API. With no memory they are direct.
pub fn plan(
    stack: &Stack,
    api: &Api,
    memory: Option<&mut Memory>,
    runs: usize,
    seed: u64,
) -> Outcome {
    let mut world = World {
        stack,
        api,
        memory,
        dice: Rng::with_seed(seed),
        now: 0.0,
        events: BinaryHeap::new(),
        reads: Vec::new(),
        runs: Vec::new(),
        ledgers: vec![Ledger::default(); api.rules.len()],
        services: vec![Service::default(); NAMES.len()],
        held_until: 0.0,
        outcome: Outcome::default(),
    };
    (0..runs).for_each(|run| world.begin(run));
    while let Some(Reverse((micros, event))) = world.events.pop() {
        world.now = micros as f64 / 1e6;
        assert!(world.now < 20_000.0, "the plan hangs");
        world.handle(event);
        if world
            .runs
            .iter()
            .flat_map(|it| &it.unread)
            .all(|count| *count == 0)
        {
            break;
        }
    }
    (0..runs).for_each(|run| world.exchange(run));
    if let (Some(memory), Some((scheduler, account))) = (world.memory, &world.runs[0].scheduler) {
        memory.costs = scheduler.accounts.learned_costs(*account);
        memory.epoch += world.now + 60.0;
    }
    world.outcome
}

impl World<'_> {
    fn at(&mut self, time: f64, event: Event) {
        self.events
            .push(Reverse(((time * 1e6).ceil() as u64, event)));
    }

    fn begin(&mut self, run: usize) {
        let blocks = &self.stack.blocks;
        let scheduler = self.memory.as_ref().map(|memory| {
            let mut scheduler = Scheduler::new(&[], SLOTS);
            let account = scheduler
                .accounts
                .add(self.stack.work, memory.costs.clone(), true, 0.0);
            (scheduler, account)
        });
        let free_slots = scheduler.as_ref().map_or(SLOTS, |_| LIFTED_SLOTS);
        self.runs.push(Run {
            scheduler,
            by_call: HashMap::new(),
            poll_at: f64::INFINITY,
            unread: blocks.iter().map(|block| block.count).collect(),
            is_reached: vec![false; blocks.len()],
            locks: vec![VecDeque::new(); blocks.len()],
            ready: Vec::new(),
            free_slots,
        });
        let mut ahead = Vec::new();
        for (block, it) in blocks.iter().enumerate() {
            for number in 0..it.count {
                ahead.extend(
                    self.stack
                        .reads_ahead(it)
                        .then_some((number, self.reads.len())),
                );
                self.reads.push(Read {
                    run,
                    block,
                    left: it.requests,
                    original: self.reads.len(),
                    ..Read::default()
                });
            }
        }
        if self.memory.is_some() {
            // Each type has a few reads ready at a time, so the types take turns.
            ahead.sort();
            ahead.into_iter().for_each(|(_, read)| self.queue(read));
            let phase = self.dice.f64() * 0.005;
            self.at(phase, Event::Exchange(run));
        }
        self.advance(run);
    }

    fn queue(&mut self, index: usize) {
        let read = &mut self.reads[index];
        let run = &mut self.runs[read.run];
        let Some((scheduler, account)) = &mut run.scheduler else {
            return self.start(index);
        };
        let kind = Some(
            scheduler
                .accounts
                .kind(*account, NAMES[read.block], self.now),
        );
        let call = scheduler.arrive(
            Needs {
                kind,
                is_cautious: true,
                may_repeat: self.stack.reads_ahead(&self.stack.blocks[read.block]),
                ..Needs::default()
            },
            self.stack.work == Work::Changes,
        );
        run.by_call.insert(call, index);
        read.call = Some(call);
        let service = &mut self.services[self.stack.blocks[read.block].service];
        if service.waiting == 0 {
            service.idle_since = self.now;
        }
        service.waiting += 1;
    }

    /// Core reaches the blocks that it can, and whatever may start does.
    fn advance(&mut self, run: usize) {
        for (block, it) in self.stack.blocks.iter().enumerate() {
            let state = &mut self.runs[run];
            let is_done = |other: usize| state.is_reached[other] && state.unread[other] == 0;
            if !state.is_reached[block] && it.after.is_none_or(is_done) {
                state.is_reached[block] = true;
                for index in 0..self.reads.len() {
                    let read = &self.reads[index];
                    if (read.run, read.block, read.original) == (run, block, index) {
                        if self.memory.is_none() || self.stack.work == Work::Changes {
                            self.runs[run].ready.push(index);
                            continue;
                        }
                        if self.reads[index].call.is_none() {
                            self.queue(index);
                        }
                        if let Some((scheduler, _)) = &mut self.runs[run].scheduler {
                            scheduler.hurry(self.reads[index].call.unwrap());
                        }
                    }
                }
            }
        }
        while self.runs[run].free_slots > 0 && !self.runs[run].ready.is_empty() {
            let Run {
                free_slots, ready, ..
            } = &mut self.runs[run];
            *free_slots -= 1;
            let read = ready.swap_remove(self.dice.usize(..ready.len()));
            self.queue(read);
        }
        let state = &mut self.runs[run];
        let Some((scheduler, _)) = &mut state.scheduler else {
            return;
        };
        let (started, next) = scheduler.poll(self.now);
        if next < state.poll_at {
            state.poll_at = next;
            self.at(next, Event::Poll(run));
        }
        for Start { call, copy_of, .. } in started {
            let by_call = &mut self.runs[run].by_call;
            let mut read = by_call[&copy_of.unwrap_or(call)];
            let Read {
                block, original, ..
            } = self.reads[read];
            if copy_of.is_some() {
                read = self.reads.len();
                self.reads[original].rival = Some(read);
                by_call.insert(call, read);
                let (call, left) = (Some(call), self.stack.blocks[block].requests);
                self.reads.push(Read {
                    run,
                    block,
                    original,
                    rival: Some(original),
                    call,
                    left,
                    ..Read::default()
                });
            } else {
                self.wake(read).waiting -= 1;
            }
            self.start(read);
        }
    }

    /// The read's service is no longer idle.
    fn wake(&mut self, read: usize) -> &mut Service {
        let service = &mut self.services[self.stack.blocks[self.reads[read].block].service];
        if service.waiting > 0 && service.under_way == 0 {
            let idle = self.now - service.idle_since.max(self.held_until);
            self.outcome.longest_idle = self.outcome.longest_idle.max(idle);
        }
        service.idle_since = self.now;
        service
    }

    fn start(&mut self, index: usize) {
        let Read { run, block, .. } = self.reads[index];
        let lock = &mut self.runs[run].locks[block];
        lock.extend(self.stack.blocks[block].is_locked.then_some(index));
        if lock.len() <= 1 {
            self.at(self.now + PROVIDER_TIME, Event::Send(index));
        }
    }

    fn tell(&mut self, index: usize, reply: Option<Reply>) {
        let read = &self.reads[index];
        if let Some((scheduler, account)) = &mut self.runs[read.run].scheduler {
            let request = Request {
                account: *account,
                service: NAMES[self.stack.blocks[read.block].service_of(read.left)],
                kind: NAMES[read.block],
                is_retry: read.is_retry,
                sent_at: read.sent_at,
            };
            match reply {
                Some(reply) => scheduler.accounts.answered(request, reply, self.now),
                None => scheduler.accounts.sent(request, self.now),
            }
        }
    }

    fn handle(&mut self, event: Event) {
        let run = match event {
            // The other providers' reads don't notice.
            Event::Send(index)
                if self.reads[index].is_cancelled && self.stack.provider == Provider::Aws =>
            {
                return self.unlock(index);
            }
            Event::Send(index) => {
                self.wake(index).under_way += 1;
                let Read { original, left, .. } = self.reads[index];
                let was_refused = self.reads[original].refused.take_if(|it| *it == left);
                let read = &mut self.reads[index];
                // Google's log knows a retry only by its URL, so it mistakes a copy for one.
                read.is_retry = !read.has_overlapped
                    && match self.stack.provider {
                        Provider::Google => was_refused.is_some(),
                        _ => read.refusals > 0,
                    };
                let block = &self.stack.blocks[read.block];
                let (service, is_first) =
                    (block.service_of(read.left), read.left == block.requests);
                let (reply, end) = (self.api).answer(
                    &mut self.ledgers,
                    service,
                    is_first,
                    self.now,
                    &mut self.dice,
                );
                (read.reply, read.sent_at) = (Some(reply), self.now);
                if read.refusals == 0 {
                    read.first_try = self.now;
                }
                self.tell(index, None);
                self.at(end, Event::Answer(index));
                self.reads[index].run
            }
            Event::Answer(index) => {
                self.answer(index);
                self.reads[index].run
            }
            Event::Poll(run) if self.runs[run].poll_at > self.now + 1e-6 => return,
            Event::Poll(run) => {
                self.runs[run].poll_at = f64::INFINITY;
                run
            }
            Event::Exchange(run) => {
                let scheduler = self.runs[run].scheduler.as_ref();
                let lacks_news = scheduler.is_some_and(|it| it.0.accounts.lacks_news());
                self.exchange(run);
                // By itself, a run hears nothing new after the first time.
                if self.runs.len() == 1 && !lacks_news {
                    return;
                }
                run
            }
        };
        self.advance(run);
    }

    fn answer(&mut self, index: usize) {
        self.wake(index).under_way -= 1;
        self.tell(index, self.reads[index].reply);
        let read = &mut self.reads[index];
        read.has_overlapped = read.reply == Some(Reply::Overlapped);
        let retry_after = match read.reply {
            Some(Reply::Refused { retry_after, .. }) => retry_after,
            Some(Reply::Overlapped) => 0.0,
            _ => {
                (read.left, read.refusals) = (read.left - 1, 0);
                let pause = self.stack.blocks[read.block].pause;
                return match read.left {
                    0 => self.finish(index, false),
                    _ => self.at(self.now + pause, Event::Send(index)),
                };
            }
        };
        let (original, left) = (read.original, read.left);
        self.reads[original].refused = Some(left);
        let read = &mut self.reads[index];
        self.outcome.refusals += 1;
        if retry_after > 0.0 {
            self.held_until = self.held_until.max(self.now + retry_after);
        }
        read.refusals += 1;
        let since_first = self.now - read.first_try;
        match (self.stack.provider).back_off(
            read.refusals,
            since_first,
            retry_after,
            &mut self.dice,
        ) {
            Some(wait) => self.at(self.now + wait, Event::Send(index)),
            None => self.finish(index, true),
        }
    }

    fn finish(&mut self, index: usize, failed: bool) {
        self.unlock(index);
        let Read {
            run,
            block,
            original,
            call,
            rival,
            is_cancelled,
            ..
        } = self.reads[index];
        let run = &mut self.runs[run];
        if let Some((scheduler, _)) = &mut run.scheduler {
            scheduler.end(call.unwrap());
        }
        if is_cancelled || (failed && index != original) {
            return;
        }
        if let (Some(rival), Some((scheduler, _))) = (rival, &mut run.scheduler) {
            scheduler.end(self.reads[rival].call.unwrap());
            self.reads[rival].is_cancelled = true;
        }
        let read = &mut self.reads[index];
        let is_ahead = run.scheduler.is_some() && self.stack.reads_ahead(&self.stack.blocks[block]);
        if failed && is_ahead && !read.was_repeated {
            // Core reads for itself what has failed ahead.
            (read.left, read.refusals, read.was_repeated) =
                (self.stack.blocks[block].requests, 0, true);
            return self.queue(index);
        }
        run.free_slots += 1;
        run.unread[block] -= 1;
        self.outcome.failed |= failed;
        self.outcome.seconds = self.now;
        if self.outcome.soonest == 0.0 && run.unread.iter().all(|count| *count == 0) {
            self.outcome.soonest = self.now;
        }
    }

    fn unlock(&mut self, index: usize) {
        let Read { run, block, .. } = self.reads[index];
        let lock = &mut self.runs[run].locks[block];
        lock.pop_front();
        if let Some(next) = lock.front().copied() {
            self.at(self.now, Event::Send(next));
        }
    }

    fn exchange(&mut self, run: usize) {
        let state = &mut self.runs[run];
        let (Some((scheduler, _)), Some(memory)) = (&mut state.scheduler, &mut self.memory) else {
            return;
        };
        for ServiceReport {
            id,
            service,
            report,
            ..
        } in scheduler.accounts.reports()
        {
            let document = memory.quotas.entry(service).or_default();
            let news = document.exchange(run as u64, report, memory.epoch + self.now);
            scheduler.accounts.hear(id, report, news, self.now);
        }
        if state.unread.iter().any(|count| *count > 0) {
            // The first services are asked about as soon as they are known.
            let interval = if self.now < 0.02 {
                0.005
            } else {
                EXCHANGE_INTERVAL
            };
            self.at(self.now + interval, Event::Exchange(run));
        }
    }
}
