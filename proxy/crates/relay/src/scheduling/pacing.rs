//! Tells the scheduler whose quotas a connection spends, and what its provider's log shows.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tfrelay_cache::Store;
use tfrelay_known_providers::KnownProvider;
use tfrelay_platform::Environment;
use tfrelay_profile::{ProviderAddress, ServiceRate};
use tfrelay_schedule::{AccountId, Costs, KindId, Reply, Request, Work};
use tokio_util::sync::CancellationToken;

use super::exchange::QuotaNames;
use super::queue::Queue;
use crate::api::{ApiEvent, Attempt};
use crate::state::ConnectionState;

const CHANGE: &str = "ApplyResourceChange";

/// What all the aliases of one provider share.
pub struct ProviderQuotas {
    queue: Arc<Queue>,
    provider: ProviderAddress,
    store: Option<Arc<Store>>,
    /// The values of the variables that say whose quota it spends.
    variables: Vec<Vec<u8>>,
    /// Of reads and of changes, whose kinds have different names.
    remembered: Costs,
    accounts: Mutex<BTreeSet<AccountId>>,
}

/// One connection's part.
pub struct Pacing {
    quotas: Arc<ProviderQuotas>,
    state: Arc<ConnectionState>,
    /// The requests of changes say little of what a plan's will meet.
    applying: CancellationToken,
    /// From its first read on, by when the log has named the account if it ever does.
    reads: OnceLock<AccountId>,
    /// From its first change that waits for a quota.
    changes: OnceLock<AccountId>,
}

impl ProviderQuotas {
    /// Reads a file.
    pub fn new(
        queue: &Arc<Queue>,
        provider: &ProviderAddress,
        store: Option<Arc<Store>>,
        environment: &Environment,
    ) -> Arc<Self> {
        let stored = store
            .as_ref()
            .and_then(|it| it.recall(&costs_name(provider)));
        let costs = stored.and_then(|text| serde_json::from_slice(&text).ok());
        let (_, variables) = KnownProvider::of(provider).quota_scope;
        let value = |name: &&str| environment.get(name).unwrap_or_default().into();
        Arc::new(Self {
            queue: queue.clone(),
            provider: provider.clone(),
            store,
            variables: variables.iter().map(value).collect(),
            remembered: costs.unwrap_or_default(),
            accounts: Mutex::default(),
        })
    }

    /// Keeps the costs for the next run. Writes a file.
    pub fn finish(&self) -> Vec<ServiceRate> {
        let (mut costs, mut rates) = (self.remembered.clone(), Vec::new());
        for account in self.accounts.lock().clone() {
            let accounts = &self.queue.state.lock().scheduler.accounts;
            costs.extend(accounts.learned_costs(account));
            rates.extend(accounts.rates(account).map(|(service, rate)| ServiceRate {
                provider: self.provider.to_string(),
                service: service.into(),
                per_second: rate.per_second,
            }));
        }
        if let Some(store) = self.store.as_ref().filter(|_| costs != self.remembered)
            && let Ok(text) = serde_json::to_vec(&costs)
        {
            store.remember(&costs_name(&self.provider), text.into());
        }
        rates
    }

    fn account(&self, work: Work, state: &ConnectionState) -> Option<AccountId> {
        let (known, configuration) = (KnownProvider::of(&self.provider), state.configuration()?);
        let (request, (arguments, _)) = (configuration.request.as_deref()?, known.quota_scope);
        // Both registries have the same provider.
        let mut parts = vec![self.provider.short_name().as_bytes()];
        parts.push(state.account().unwrap_or_default().as_bytes());
        parts.extend((work == Work::Changes).then_some(&b"changes"[..]));
        let global = self.queue.ledger.name(&parts);
        let argument = |name: &&str| configuration.method.argument(request, name);
        parts.extend(
            arguments
                .iter()
                .map(|name| argument(name).unwrap_or_default()),
        );
        parts.extend(self.variables.iter().map(Vec::as_slice));
        parts.extend(arguments.is_empty().then_some(request));
        let regional = self.queue.ledger.name(&parts);
        let account = self.queue.change(|queue, now| {
            let add = || {
                let names = QuotaNames {
                    regional,
                    global,
                    global_services: known.global_services,
                    run: getrandom::u64().unwrap_or_default(),
                };
                let accounts = &mut queue.scheduler.accounts;
                (
                    accounts.add(work, self.remembered.clone(), known.retries, now),
                    names,
                )
            };
            queue.accounts.entry(regional).or_insert_with(add).0
        });
        self.accounts.lock().insert(account);
        Some(account)
    }
}

impl Pacing {
    pub fn new(
        quotas: &Arc<ProviderQuotas>,
        state: &Arc<ConnectionState>,
        applying: &CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            quotas: quotas.clone(),
            state: state.clone(),
            applying: applying.clone(),
            reads: OnceLock::new(),
            changes: OnceLock::new(),
        })
    }

    /// None for a call that waits for no quota.
    pub fn kind(&self, method: &str, type_name: &str) -> Option<KindId> {
        let (name, queue) = (kind_name(method, type_name)?, &self.quotas.queue);
        let (work, known) = match method {
            CHANGE => queue
                .applies_fast
                .then_some((Work::Changes, &self.changes))?,
            _ => (!self.applying.is_cancelled()).then_some((Work::Reads, &self.reads))?,
        };
        let account = match known.get() {
            Some(account) => *account,
            None => {
                let account = self.quotas.account(work, &self.state)?;
                *known.get_or_init(|| account)
            }
        };
        let accounts = &mut queue.state.lock().scheduler.accounts;
        Some(accounts.kind(account, &name, queue.now()))
    }

    pub fn note(self: &Arc<Self>, event: ApiEvent) {
        match event {
            // Azure's log announces a retry, and is silent when it is sent.
            ApiEvent::Sent(attempt)
                if let Ok(wait) = attempt.at.duration_since(SystemTime::now())
                    && attempt.is_retry =>
            {
                let (this, service) = (Arc::downgrade(self), attempt.service.to_owned());
                let at = attempt.at;
                tokio::spawn(async move {
                    tokio::time::sleep(wait).await;
                    let attempt = Attempt {
                        service: &service,
                        call: ("", ""),
                        is_retry: true,
                        writes: false,
                        at,
                    };
                    this.upgrade().map(|this| this.tell(attempt, None))
                });
            }
            ApiEvent::Sent(attempt) => self.tell(attempt, None),
            ApiEvent::Answered(attempt, reply) => self.tell(attempt, Some(reply)),
            ApiEvent::Account(_) => {}
        }
    }

    fn tell(&self, attempt: Attempt, reply: Option<Reply>) {
        let reads = self.reads.get().filter(|_| !self.applying.is_cancelled());
        let Some(account) = self.changes.get().or(reads) else {
            return;
        };
        let (method, type_name) = attempt.call;
        // Other calls' requests spend the quota too, but are no read's cost.
        let kind = kind_name(method, type_name).unwrap_or_else(|| method.into());
        let age = attempt.at.elapsed().unwrap_or(Duration::ZERO).as_secs_f64();
        self.quotas.queue.change(|queue, now| {
            let request = Request {
                account: *account,
                service: attempt.service,
                kind: &kind,
                is_retry: attempt.is_retry,
                sent_at: (now - age).max(0.0),
            };
            match reply {
                Some(reply) => queue.scheduler.accounts.answered(request, reply, now),
                None => queue.scheduler.accounts.sent(request, now),
            }
        });
    }
}

fn costs_name(provider: &ProviderAddress) -> [&[u8]; 2] {
    [b"costs of reads 2", provider.as_str().as_bytes()]
}

/// Of a read or a change. A data source may have the name of a resource type.
fn kind_name(method: &str, type_name: &str) -> Option<String> {
    match method {
        "ReadResource" => Some(type_name.into()),
        "ReadDataSource" => Some(format!("data.{type_name}")),
        CHANGE => Some(format!("change.{type_name}")),
        _ => None,
    }
}
