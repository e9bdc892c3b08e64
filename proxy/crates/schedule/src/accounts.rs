//! Which quotas each kind of call spends, as the providers' logs show it.

use std::collections::{BTreeMap, HashMap};

use crate::costs::{Costs, Counts};
use crate::quota::Quota;
use crate::{News, QuotaReport, Rate};

/// How long a service's first calls wait to hear what other runs know of it.
const FIRST_NEWS: f64 = 0.1;
/// How long a new kind's other calls wait for its first to show which services it uses.
const FIRST_REQUEST: f64 = 0.25;
/// So many calls run at once in an account, whatever rates are remembered.
const UNPACED: f64 = 6.0;
/// Stands for a service in the quota of all of them together.
const ALL_SERVICES: &str = "";
/// The kind of the requests that the log ties to no call.
const ANY_KIND: &str = "";

/// Whose quotas a call spends, such as an account in one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccountId(usize);

/// A method and a type, in one account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindId(usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuotaId(usize);

/// One attempt, as the provider's log shows it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub account: AccountId,
    pub service: &'a str,
    /// Of its call, or empty where the log doesn't tell.
    pub kind: &'a str,
    pub is_retry: bool,
    pub sent_at: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Accepted,
    Refused {
        /// In seconds, or zero.
        retry_after: f64,
        /// The answer says that it is from a limit on all services together.
        by_all: bool,
    },
    /// A change was refused because another is under way. That spends the quota as an acceptance does.
    Overlapped,
    /// No answer, or a server's error.
    Failed,
}

/// What an account's calls do. Clouds give reads and changes quotas of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Work {
    #[default]
    Reads,
    Changes,
}

struct Account {
    work: Work,
    retries: bool,
    has_requests: bool,
    remembered: Costs,
    kinds: HashMap<String, KindId>,
    quotas: BTreeMap<String, usize>,
    all_services: usize,
    any_kind: usize,
}

struct Kind {
    account: AccountId,
    counts: Counts,
}

struct Service {
    account: AccountId,
    name: String,
    quota: Quota,
}

/// What to tell other runs of one service.
pub struct ServiceReport {
    pub id: QuotaId,
    pub account: AccountId,
    pub service: String,
    pub report: QuotaReport,
}

#[derive(Default)]
pub struct Accounts {
    accounts: Vec<Account>,
    /// When a kind last had its first call.
    newest_kind: f64,
    kinds: Vec<Kind>,
    services: Vec<Service>,
}

impl Accounts {
    /// `retries` says that its provider is known to retry a refused request.
    pub fn add(&mut self, work: Work, remembered: Costs, retries: bool, now: f64) -> AccountId {
        let id = AccountId(self.accounts.len());
        self.accounts.push(Account {
            work,
            retries,
            has_requests: false,
            remembered,
            kinds: HashMap::new(),
            quotas: BTreeMap::new(),
            all_services: self.services.len(),
            any_kind: self.kinds.len(),
        });
        self.quota(id, ALL_SERVICES, now);
        self.kind(id, ANY_KIND, now);
        id
    }

    pub fn kind(&mut self, id: AccountId, name: &str, now: f64) -> KindId {
        let account = &mut self.accounts[id.0];
        if let Some(kind) = account.kinds.get(name) {
            return *kind;
        }
        let (kind, earlier) = (
            KindId(self.kinds.len()),
            account.remembered.get(name).cloned(),
        );
        account.kinds.insert(name.into(), kind);
        let resolve = |(service, count): (String, f64)| (self.quota(id, &service, now), count);
        let earlier = earlier.map(|it| it.into_iter().map(resolve).collect());
        let counts = Counts {
            work: self.accounts[id.0].work,
            earlier,
            ..Counts::default()
        };
        self.kinds.push(Kind {
            account: id,
            counts,
        });
        kind
    }

    fn quota(&mut self, id: AccountId, service: &str, now: f64) -> usize {
        let Account { quotas, work, .. } = &mut self.accounts[id.0];
        if !quotas.contains_key(service) {
            quotas.insert(service.into(), self.services.len());
            self.services.push(Service {
                account: id,
                name: service.into(),
                quota: Quota::new(*work, now),
            });
        }
        self.services[quotas[service]].quota.advance(now);
        quotas[service]
    }

    pub fn sent(&mut self, request: Request, now: f64) {
        let [own, all] =
            [request.service, ALL_SERVICES].map(|it| self.quota(request.account, it, now));
        self.accounts[request.account.0].has_requests = true;
        if !request.is_retry {
            let kind = self.kind(request.account, request.kind, now);
            *self.kinds[kind.0].counts.requests.entry(own).or_default() += 1.0;
        }
        for quota in [own, all] {
            self.services[quota].quota.traffic.sent(request.is_retry);
        }
    }

    pub fn answered(&mut self, request: Request, reply: Reply, now: f64) {
        for service in [request.service, ALL_SERVICES] {
            let quota = self.quota(request.account, service, now);
            let by_all = matches!(reply, Reply::Refused { by_all: true, .. });
            let is_own = by_all == (service == ALL_SERVICES);
            self.services[quota]
                .quota
                .answered(request, reply, is_own, now);
        }
    }

    fn account_of(&self, kind: KindId) -> &Account {
        &self.accounts[self.kinds[kind.0].account.0]
    }

    /// A kind with no requests of its own may have made those that the log ties to no call.
    fn counts(&self, kind: KindId) -> Option<&Counts> {
        let own = &self.kinds[kind.0].counts;
        let any = &self.kinds[self.account_of(kind).any_kind].counts;
        let has_requests = |it: &&Counts| it.per_call().is_some_and(|it| it.count() > 0);
        let counts = [own, any].into_iter().find(has_requests);
        counts.or(own.per_call().map(|_| own))
    }

    /// The quotas that a call will spend, each with its requests. None if that isn't known yet.
    fn costs(&self, kind: KindId) -> Option<impl Iterator<Item = (usize, f64)>> {
        let costs = self.counts(kind)?.per_call()?;
        let total = costs.clone().map(|(_, count)| count).reduce(|a, b| a + b);
        let all_services = self.account_of(kind).all_services;
        Some(costs.chain(total.map(|total| (all_services, total))))
    }

    /// Whether its refusals would be seen, and retried.
    pub(crate) fn is_watched(&self, kind: KindId) -> bool {
        let account = self.account_of(kind);
        let makes_requests = self.costs(kind).is_some_and(|it| it.count() > 0);
        account.retries && account.has_requests && makes_requests
    }

    pub(crate) fn begin_round(&mut self, now: f64) {
        for Service { quota, .. } in &mut self.services {
            quota.advance(now);
            quota.has_calls_waiting = false;
        }
    }

    /// When such a call may start, beside so many whose services aren't known yet. It is starved if
    /// core waits for it, and none of its kind is in flight.
    pub(crate) fn due(&mut self, kind: KindId, unplaced: usize, is_starved: bool, now: f64) -> f64 {
        let (account, counts) = (self.account_of(kind), &self.kinds[kind.0].counts);
        let all = &self.services[account.all_services].quota;
        let busy = all.traffic.busy(now) + unplaced as f64;
        let Some(costs) = self.costs(kind).map(Vec::from_iter) else {
            return match account.has_requests {
                true if counts.started > 0.0 => counts.began + FIRST_REQUEST,
                true => (all.slot_at(busy, 0.0, now)).min(self.newest_kind + FIRST_REQUEST),
                false => now,
            };
        };
        let quotas = account.quotas.values().map(|it| &self.services[*it].quota);
        let throttled = quotas.filter(|it| it.hits > 0 && it.traffic.last_active + 1.0 > now);
        let throttled = throttled.count() as f64;
        let (mut due, mut overdue, mut held) = (now, f64::INFINITY, now);
        for (index, requests) in &costs {
            let quota = &self.services[*index].quota;
            let (awake, asleep) = match &quota.traffic {
                _ if *index == account.all_services && quota.hits == 0 => (busy, 0.0),
                // Services that refuse together may have one quota, so their sleepers share the slots.
                own if own.asleep > 0.0 => (own.awake(now), all.traffic.asleep),
                own => (own.awake(now), 0.0),
            };
            // Without answers to learn from, nothing is paced.
            if account.has_requests || counts.ended == 0.0 {
                due = due.max(quota.slot_at(awake, asleep, now));
                // The quota may have been lifted, so an old rate alone never holds core's own pace.
                if !quota.is_untested() || all.traffic.running >= UNPACED {
                    due = due.max(quota.paced_at(awake, *requests, throttled, now));
                }
            }
            overdue = overdue.min(quota.overdue(is_starved));
            let news = quota.news.map_or(quota.born + FIRST_NEWS, |_| now);
            held = held.max(quota.retry_after).max(news);
        }
        let due = due.min(overdue).max(held);
        for (index, _) in costs {
            self.services[index].quota.has_calls_waiting |= due > now;
        }
        due
    }

    pub(crate) fn count_start(&mut self, kind: KindId, now: f64) {
        let account = self.account_of(kind);
        let (any, own) = (account.any_kind, &mut self.kinds[kind.0].counts);
        if own.started == 0.0 {
            (own.began, self.newest_kind) = (now, now);
        }
        own.started += 1.0;
        if own.per_call().is_none_or(|it| it.count() == 0) {
            self.kinds[any].counts.started += 1.0;
        }
    }

    /// None until it is known which quotas such a call spends.
    pub(crate) fn take_places(&mut self, kind: KindId, now: f64) -> Option<Vec<QuotaId>> {
        let costs = Vec::from_iter(self.costs(kind)?);
        let take = |(index, requests): (usize, f64)| {
            self.services[index].quota.start(requests, now);
            QuotaId(index)
        };
        Some(costs.into_iter().map(take).collect())
    }

    /// When a copy may go of such a call that started then. Calls that wait come first.
    pub(crate) fn copy_at(&self, kind: KindId, started: f64) -> f64 {
        if !self.is_watched(kind) {
            return f64::INFINITY;
        }
        let all = self.account_of(kind).all_services;
        let asleep = self.services[all].quota.traffic.asleep;
        let costs = self.costs(kind).into_iter().flatten();
        let own = costs.filter(|it| it.0 != all);
        let quotas = own.map(|(index, requests)| (&self.services[index].quota, requests));
        let free = quotas.filter(|(quota, _)| !quota.has_calls_waiting);
        let times = free.map(|(quota, requests)| quota.traffic.copy_at(started, requests, asleep));
        times.fold(f64::INFINITY, f64::min)
    }

    pub(crate) fn end(&mut self, kind: KindId, places: &[QuotaId]) {
        self.kinds[kind.0].counts.ended += 1.0;
        for id in places {
            self.services[id.0].quota.end();
        }
    }

    /// Answer each with [`Self::hear`].
    pub fn reports(&mut self) -> Vec<ServiceReport> {
        let services = self.services.iter_mut().enumerate();
        let reports = services.map(|(index, service)| {
            Some(ServiceReport {
                report: service.quota.report()?,
                id: QuotaId(index),
                account: service.account,
                service: service.name.clone(),
            })
        });
        reports.flatten().collect()
    }

    /// Whether calls wait for the first answer to a report.
    pub fn lacks_news(&self) -> bool {
        self.services.iter().any(|it| it.quota.news.is_none())
    }

    pub fn hear(&mut self, id: QuotaId, report: QuotaReport, news: News, now: f64) {
        let quota = &mut self.services[id.0].quota;
        quota.advance(now);
        quota.hear(report, news, now);
    }

    /// Of each service that is known to have one.
    pub fn rates(&self, id: AccountId) -> impl Iterator<Item = (&str, Rate)> {
        let quotas = self.accounts[id.0].quotas.iter();
        quotas.filter_map(|(service, it)| {
            Some((
                service.as_str(),
                self.services[*it].quota.evidence.lasting_rate()?,
            ))
        })
    }

    /// What the next run should start from.
    pub fn learned_costs(&self, id: AccountId) -> Costs {
        let name = |(quota, count): (usize, f64)| (self.services[quota].name.clone(), count);
        let learned = |(kind, id): (&String, &KindId)| {
            Some((
                kind.clone(),
                self.kinds[id.0].counts.per_call()?.map(name).collect(),
            ))
        };
        self.accounts[id.0]
            .kinds
            .iter()
            .filter_map(learned)
            .collect()
    }
}
