//! Calls added up by method and by resource. Core's wait for a call and the provider's work on it
//! differ when the call is cached, held back or made ahead, so each total has both.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use tfrelay_profile::Call;

use super::measure::addresses::{CallSource, ResourceKind};
use super::measure::{Measured, provider_us, work_us};
use super::recording::Recording;
use super::units::Time;

const SLOWEST_RESOURCES: usize = 100;

#[derive(Default, Serialize)]
pub struct Rpc {
    pub provider: String,
    pub method: String,
    pub type_name: String,
    pub count: u64,
    pub cached: u64,
    pub failed: u64,
    /// How long core waited.
    pub total_ms: Time,
    /// How long providers worked, also on the calls that tfrelay made itself.
    pub provider_ms: Time,
    /// The part of the total spent waiting for a process.
    pub waited_ms: Time,
    pub slowest_ms: Time,
    pub saved_ms: Time,
}

#[derive(Serialize)]
pub struct ResourceTotal {
    #[serde(flatten)]
    pub origin: CallSource,
    pub calls: u64,
    /// How long core waited.
    pub total_ms: Time,
    /// How long providers worked, also on the calls that tfrelay made itself.
    pub provider_ms: Time,
}

pub fn saved_us(call: &Call) -> u64 {
    u64::from(call.cache.is_cached()) * call.saved_us
}

pub fn rpcs(recording: &Recording) -> Vec<Rpc> {
    let mut rpcs = BTreeMap::new();
    for call in recording.calls.iter().chain(&recording.own_calls) {
        let name = match call.function.as_str() {
            "" => &call.type_name,
            _ => &call.function,
        };
        let key = (&call.method, name, &call.provider);
        let rpc = rpcs.entry(key).or_insert_with(|| Rpc {
            provider: call.provider.clone(),
            method: call.method.clone(),
            type_name: name.clone(),
            ..Rpc::default()
        });
        rpc.provider_ms.0 += provider_us(call);
        if call.purpose.is_none() {
            rpc.count += 1;
            rpc.cached += u64::from(call.cache.is_cached());
            rpc.failed += u64::from(call.went_wrong());
            rpc.total_ms.0 += call.duration_us;
            rpc.waited_ms.0 += call.waited_us;
            rpc.slowest_ms = rpc.slowest_ms.max(Time(call.duration_us));
            rpc.saved_ms.0 += saved_us(call);
        }
    }
    let mut rpcs: Vec<_> = rpcs.into_values().collect();
    rpcs.sort_by_key(|rpc| Reverse(rpc.total_ms.max(rpc.provider_ms)));
    rpcs
}

/// Calls grouped by the most that is certain of them: the instance, the block or the type.
pub fn resources(run: &Measured) -> Vec<ResourceTotal> {
    let mut groups = BTreeMap::new();
    let calls = run.recording.calls.iter().chain(&run.recording.own_calls);
    // Core's first validation is of blocks, whether or not they have instances.
    let has_instances = calls.clone().any(|call| call.configured);
    for call in calls.filter(|it| it.configured || !has_instances) {
        let Some(kind) = ResourceKind::of_call(call) else {
            continue;
        };
        let block = || Some(&run.addresses.block_of(call)?.address);
        let narrowed = run.addresses.narrowed(call);
        let key = (call.address.as_ref().or_else(block), kind, narrowed);
        let (_, [worked, waited, calls]) = groups.entry(key).or_insert((call, [0; 3]));
        *worked += provider_us(call);
        if call.purpose.is_none() {
            *waited += work_us(call);
            *calls += 1;
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|&(_, sums)| Reverse(sums));
    let slowest = groups.into_iter().take(SLOWEST_RESOURCES);
    let resources = slowest.map(|(call, [worked, waited, calls])| ResourceTotal {
        origin: run.addresses.origin(call),
        calls,
        total_ms: Time(waited),
        provider_ms: Time(worked),
    });
    resources.collect()
}
