//! Paces reads by the quota of each service that they use, so that all quotas are spent side by side.
//!
//! The provider's log gives [`Costs`] and each service's refusals. From those a [`ServiceBudget`] keeps a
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
use tfrelay_cache::{Ledger, Store};
use tfrelay_known_providers::KnownProvider;
use tfrelay_platform::Environment;
use tfrelay_profile::{ProviderAddress, ServiceRate};
use tfrelay_wire::Method;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use self::budget::{ALL_SERVICES, ServiceBudget};
use self::costs::Costs;
use super::api::ApiEvent;

/// How long a new type's other reads wait for its first to show which service it uses.
const FIRST_REQUEST: Duration = Duration::from_millis(250);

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
    budgets: Mutex<HashMap<Hash, Arc<ServiceBudget>>>,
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
        let name = costs_name(provider);
        let stored = store.as_ref().and_then(|store| store.recall(&name));
        let costs = stored.and_then(|text| serde_json::from_slice(&text).ok());
        let (_, variables) = KnownProvider::of(provider).quota_scope;
        let value = |name: &&str| environment.get(name).unwrap_or_default().into();
        Arc::new(Self {
            provider: provider.clone(),
            ledger: ledger.clone(),
            store,
            variables: variables.iter().map(value).collect(),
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
        if let Some((store, costs)) = self.store.as_ref().zip(costs)
            && let Ok(text) = serde_json::to_vec(&costs)
        {
            store.remember(&costs_name(&self.provider), text.into());
        }
        let rate = |budget: &Arc<ServiceBudget>| {
            Some(ServiceRate {
                provider: self.provider.to_string(),
                service: budget.service.clone(),
                per_second: budget.learned()?,
            })
        };
        self.budgets.lock().values().filter_map(rate).collect()
    }
}

impl InstancePacer {
    pub fn configure(&self, method: &Method, request: &[u8]) {
        let pacer = &self.pacer;
        let (arguments, _) = KnownProvider::of(&pacer.provider).quota_scope;
        // Both registries have the same provider.
        let mut parts = vec![pacer.provider.short_name().as_bytes()];
        for name in arguments {
            parts.push(method.argument(request, name).unwrap_or_default());
        }
        parts.extend(pacer.variables.iter().map(Vec::as_slice));
        parts.extend(arguments.is_empty().then_some(request));
        self.scope.get_or_init(|| pacer.ledger.name(&parts));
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
                let costs = &self.pacer.costs;
                costs.send_if_modified(|it| !std::mem::replace(&mut it.sees_requests, true));
                if !is_retry && matches!(method, "" | "ReadResource" | "ReadDataSource") {
                    let name = cost_name(method, type_name);
                    costs.send_modify(|costs| costs.note(name, service, is_first_of_call));
                }
            }
        }
    }

    pub fn sees_requests(&self) -> bool {
        self.pacer.costs.borrow().sees_requests
    }

    /// Whether a resource type's reads wait for any service.
    pub fn is_paced(&self, type_name: &str) -> bool {
        let costs = self.costs_of(type_name);
        costs
            .iter()
            .any(|(service, _)| self.budget(service).is_paced())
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
            let known = costs.wait_for(|it| it.of(&name).is_some());
            drop(timeout_at(first + FIRST_REQUEST, known).await);
        }
        let take = |(service, requests): (String, f64)| async move {
            self.budget(&service).take(requests, wanted).await
        };
        let mut costs = self.costs_of(&name);
        // Last, so that no turn of all the services is wasted on waiting for one of them.
        let total = costs.pop();
        join_all(costs.into_iter().map(take)).await;
        join_all(total.map(take)).await;
    }

    /// A read's requests to each service, and then to all of them together.
    fn costs_of(&self, name: &str) -> Vec<(String, f64)> {
        let mut costs = self.pacer.costs.borrow().of(name).unwrap_or_default();
        let total = costs.iter().map(|(_, count)| *count).reduce(|a, b| a + b);
        costs.extend(total.map(|total| (ALL_SERVICES.into(), total)));
        costs
    }

    fn budget(&self, service: &str) -> Arc<ServiceBudget> {
        let (ledger, budgets) = (&self.pacer.ledger, &self.pacer.budgets);
        let account = self.account.get().map_or("", String::as_str);
        let scope = self.scope.get().map_or(&[][..], |scope| scope.as_bytes());
        let name = ledger.name(&[b"quota", scope, account.as_bytes(), service.as_bytes()]);
        let new = || ServiceBudget::new(ledger, name, service);
        budgets.lock().entry(name).or_insert_with(new).clone()
    }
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
