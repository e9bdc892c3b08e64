//! The sections on provider calls, by method and by resource.

use std::collections::BTreeMap;

use super::{Content, ROWS, Row, short_table, sum};
use crate::analysis::Analysis;
use crate::units::{Time, counted, number, short_provider};

pub const TWO_TIMES: &str = "Core's wait and the provider's time differ when a call is cached, \
                             held back, or made ahead of core.";

pub fn rpc_name(provider: &str, method: &str, type_name: &str) -> String {
    match type_name {
        "" => format!("{method} {}", short_provider(provider)),
        _ => format!("{method} {type_name}"),
    }
}

pub fn rpcs(run: &Analysis) -> Vec<Content> {
    let mut providers: BTreeMap<&str, [u64; 4]> = BTreeMap::new();
    for rpc in &run.rpcs {
        let [count, cached, waited, worked] = providers.entry(&rpc.provider).or_default();
        *count += rpc.count;
        *cached += rpc.cached;
        *waited += rpc.total_ms.0;
        *worked += rpc.provider_ms.0;
    }
    let total = |time| sum(time, run.wall_ms);
    let providers = providers.into_iter().map(|(name, sums)| {
        let known = run.providers.iter().find(|known| known.provider == name);
        let version = known.map_or("", |known| &known.version);
        let name = format!("{} {version}", short_provider(name));
        let [count, cached, waited, worked] = sums;
        let [waited, worked] = [waited, worked].map(Time).map(total);
        Row::new(
            name.trim_end(),
            [number(count), number(cached), waited, worked],
        )
    });
    let methods = run.rpcs.iter().map(|rpc| {
        let name = rpc_name(&rpc.provider, &rpc.method, &rpc.type_name);
        let [waited, worked] = [rpc.total_ms, rpc.provider_ms].map(total);
        let [count, cached] = [rpc.count, rpc.cached].map(number);
        Row::new(name, [count, cached, waited, worked])
    });
    let columns = &["provider", "calls", "cached", "core waited", "in provider"];
    let mut items = vec![Content::table(columns, providers)];
    let columns = &["method", "calls", "cached", "core waited", "in provider"];
    items.extend(short_table(columns, methods, run.rpcs.len(), "row"));
    let failed: u64 = run.rpcs.iter().map(|rpc| rpc.failed).sum();
    let failed = (failed > 0).then(|| format!("{} ended in an error.", counted(failed, "call")));
    items.extend(failed.map(Content::Paragraph));
    items.extend((!run.rpcs.is_empty()).then(|| Content::Paragraph(TWO_TIMES.into())));
    items
}

pub fn resources(run: &Analysis) -> Vec<Content> {
    let rows = run.resources.iter().take(ROWS).map(|it| {
        let [waited, worked] = [it.total_ms, it.provider_ms].map(|time| sum(time, run.wall_ms));
        Row {
            is_resource: true,
            ..Row::new(it.origin.to_string(), [number(it.calls), waited, worked])
        }
    });
    let mut shown = run.resources.iter().take(ROWS);
    let vague = shown.any(|resource| resource.origin.place.is_none());
    let sentence = "A call names only a type. Where a row has no address, nothing that tfrelay \
                    could read told the instances apart. When a saved plan is applied, it tells \
                    apart the changes whose values differ.";
    let table = Content::table(&["resource", "calls", "core waited", "in provider"], rows);
    let sentence = vague.then(|| Content::Paragraph(sentence.into()));
    [table].into_iter().chain(sentence).collect()
}
