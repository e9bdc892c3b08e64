//! Paces reads by the quota of each service that they use, so that all quotas are spent side by side.
//!
//! The provider's log gives [`Costs`] and each service's refusals. From those a [`Budget`] keeps a
//! [`Quota`](quota::Quota), which it shares with other runs through the [`Ledger`].

mod budget;
mod costs;
mod quota;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use blake3::Hash;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use self::budget::Budget;
use self::costs::Costs;
use super::recorder::ApiEvent;
use crate::address::ProviderAddress;
use crate::cache::{Ledger, Store};
use crate::environment::Environment;
use crate::known_providers::KnownProvider;
use crate::profile::ServiceRate;
use crate::wire::Method;

/// How long a new type's other reads wait for its first to show which service it uses.
const FIRST_REQUEST: Duration = Duration::from_millis(250);

/// Stands for a service in the budget of a limit on all of them together.
const ALL_SERVICES: &str = "";

/// What all the aliases of one provider share.
pub struct Pacer {
    provider: ProviderAddress,
    ledger: Arc<Ledger>,
    store: Option<Arc<Store>>,
    /// The values of the variables that say whose quota it spends.
    variables: Vec<Vec<u8>>,
    costs: watch::Sender<Costs>,
    /// When each type's first read began.
    begun_types: Mutex<HashMap<String, Instant>>,
    budgets: Mutex<HashMap<Hash, (String, Arc<Budget>)>>,
}

/// One provider configuration's view of the pacer.
pub struct InstancePacer {
    pacer: Arc<Pacer>,
    scope: OnceLock<Hash>,
    account: OnceLock<String>,
}

impl Pacer {
    /// Reads a file.
    pub fn new(
        provider: &ProviderAddress,
        ledger: &Arc<Ledger>,
        store: Option<Arc<Store>>,
        environment: &Environment,
    ) -> Arc<Self> {
        let stored = store
            .as_ref()
            .and_then(|store| store.recall(&costs_name(provider)));
        let costs = stored.and_then(|text| serde_json::from_slice(&text).ok());
        let value = |name: &&str| environment.get(name).unwrap_or_default().into();
        Arc::new(Self {
            provider: provider.clone(),
            ledger: ledger.clone(),
            store,
            variables: KnownProvider::of(provider)
                .quota_scope
                .1
                .iter()
                .map(value)
                .collect(),
            costs: watch::Sender::new(costs.unwrap_or_default()),
            begun_types: Mutex::default(),
            budgets: Mutex::default(),
        })
    }

    pub fn instance(self: &Arc<Self>) -> Arc<InstancePacer> {
        Arc::new(InstancePacer {
            pacer: self.clone(),
            scope: OnceLock::new(),
            account: OnceLock::new(),
        })
    }

    /// Keeps the costs for the next run. Writes a file.
    pub fn finish(&self) -> Vec<ServiceRate> {
        let costs = self.costs.borrow().for_next_run();
        if let Some((store, text)) = self
            .store
            .as_ref()
            .zip(costs.and_then(|it| serde_json::to_vec(&it).ok()))
        {
            store.remember(&costs_name(&self.provider), text.into());
        }
        let rate = |(service, budget): &(String, Arc<Budget>)| {
            Some(ServiceRate {
                provider: self.provider.to_string(),
                service: service.clone(),
                per_second: budget.learned()?,
            })
        };
        self.budgets.lock().values().filter_map(rate).collect()
    }
}

impl InstancePacer {
    pub fn configure(&self, method: &Method, request: &[u8]) {
        let Pacer {
            provider,
            ledger,
            variables,
            ..
        } = &*self.pacer;
        let arguments = KnownProvider::of(provider).quota_scope.0;
        // Both registries have the same provider.
        let mut parts = vec![provider.short_name().as_bytes()];
        parts.extend(
            arguments
                .iter()
                .map(|name| method.argument(request, name).unwrap_or_default()),
        );
        parts.extend(variables.iter().map(Vec::as_slice));
        parts.extend(arguments.is_empty().then_some(request));
        self.scope.get_or_init(|| ledger.name(&parts));
    }

    pub fn note(&self, event: ApiEvent) {
        match event {
            ApiEvent::Account(account) => drop(self.account.set(account.into())),
            ApiEvent::Answered {
                service,
                throttled,
                is_general,
                retry_after,
            } => {
                for (service, refused) in [(service, !is_general), (ALL_SERVICES, is_general)] {
                    if refused || !throttled {
                        self.budget(service).answered(throttled, retry_after);
                    }
                }
            }
            ApiEvent::Sent {
                service,
                call: (method, type_name),
                is_first_of_call,
                is_retry,
            } => {
                self.budget(service).sent();
                self.budget(ALL_SERVICES).sent();
                self.pacer
                    .costs
                    .send_if_modified(|costs| !std::mem::replace(&mut costs.sees_requests, true));
                if !is_retry && matches!(method, "" | "ReadResource" | "ReadDataSource") {
                    let name = cost_name(method, type_name);
                    self.pacer
                        .costs
                        .send_modify(|costs| costs.note(name, service, is_first_of_call));
                }
            }
        }
    }

    pub fn sees_requests(&self) -> bool {
        self.pacer.costs.borrow().sees_requests
    }

    /// Whether a resource type's reads wait for any service.
    pub fn is_paced(&self, type_name: &str) -> bool {
        let costs = self.pacer.costs.borrow().of(type_name).unwrap_or_default();
        with_total(costs).any(|(service, _)| self.budget(&service).is_paced())
    }

    /// Waits until a read may start. `wanted` is a read ahead's.
    pub async fn admit(&self, method: &str, type_name: &str, wanted: Option<&CancellationToken>) {
        let (name, mut costs) = (cost_name(method, type_name), self.pacer.costs.subscribe());
        let first = match self.pacer.begun_types.lock().entry(name.clone()) {
            Entry::Occupied(first) => Some(*first.get()),
            Entry::Vacant(first) => {
                first.insert(Instant::now());
                None
            }
        };
        if let Some(first) = first.filter(|_| costs.borrow().expects_requests()) {
            drop(
                timeout_at(
                    first + FIRST_REQUEST,
                    costs.wait_for(|it| it.of(&name).is_some()),
                )
                .await,
            );
        }
        let costs = costs.borrow().of(&name).unwrap_or_default();
        let take = |(service, requests): (String, f64)| async move {
            self.budget(&service).take(requests, wanted).await
        };
        let mut costs = Vec::from_iter(with_total(costs));
        // Last, so that no turn of all the services is wasted on waiting for one of them.
        let total = costs.pop();
        join_all(costs.into_iter().map(take)).await;
        join_all(total.map(take)).await;
    }

    fn budget(&self, service: &str) -> Arc<Budget> {
        let (ledger, account) = (
            &self.pacer.ledger,
            self.account.get().map_or("", String::as_str),
        );
        let scope = self.scope.get().map_or(&[][..], |scope| scope.as_bytes());
        let name = ledger.name(&[b"quota", scope, account.as_bytes(), service.as_bytes()]);
        let mut budgets = self.pacer.budgets.lock();
        budgets
            .entry(name)
            .or_insert_with(|| {
                (
                    service.into(),
                    Budget::new(ledger, name, service == ALL_SERVICES),
                )
            })
            .1
            .clone()
    }
}

fn with_total(costs: Vec<(String, f64)>) -> impl Iterator<Item = (String, f64)> {
    let total = costs
        .iter()
        .map(|(_, requests)| *requests)
        .reduce(|a, b| a + b);
    costs
        .into_iter()
        .chain(total.map(|total| (ALL_SERVICES.into(), total)))
}

fn costs_name(provider: &ProviderAddress) -> [&[u8]; 2] {
    [b"costs of reads", provider.as_str().as_bytes()]
}

/// A data source may have the name of a resource type.
fn cost_name(method: &str, type_name: &str) -> String {
    match method {
        "ReadDataSource" => format!("data.{type_name}"),
        _ => type_name.into(),
    }
}
