//! Units spend the same quotas, so their throttling has one cause and one cure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{SharedFinding, Unit};
use crate::findings::Kind;
use crate::units::{Time, counted, listed, number};

/// `findings` are those of all the units.
pub fn give_one_verdict<'a>(findings: &mut Vec<SharedFinding>, units: &'a [Unit]) {
    // A unit that was spared this time would only take more from the others.
    let services = |unit: &'a Unit| unit.runs.iter().flat_map(|run| &run.analysis.api_services);
    let all = units.iter().flat_map(services);
    let tight = BTreeSet::from_iter(all.filter(|it| it.waited_ms.0 > 0).map(|it| it.name()));
    let shares_a_quota = |name: &String| {
        let unit = units.iter().filter(|unit| unit.name == *name);
        unit.flat_map(services).any(|it| tight.contains(&it.name()))
    };
    findings.retain(|it| {
        !it.finding.advice.contains("-parallelism=") || !it.units.iter().any(shares_a_quota)
    });
    let is_throttling = |it: &mut SharedFinding| it.finding.id == Kind::Throttling;
    let throttled = Vec::from_iter(findings.extract_if(.., is_throttling));
    let Some(costliest) = throttled.iter().max_by_key(|it| it.finding.cost_ms) else {
        return;
    };

    let mut counts: BTreeMap<String, (u64, u64)> = BTreeMap::new();
    let (mut names, mut cost_us) = (Vec::new(), 0);
    for unit in units {
        for service in services(unit) {
            let (refused, all) = counts.entry(service.name()).or_default();
            *refused += service.counts.throttled;
            *all += service.counts.requests;
        }
        // The waits for a run's services overlap.
        let worst = unit.runs.iter().filter_map(|run| {
            let mut findings = run.analysis.findings.iter();
            Some(findings.find(|it| it.id == Kind::Throttling)?.cost_ms.0)
        });
        if let Some(lost_us) = worst.reduce(|a, b| a + b) {
            names.push(unit.name.clone());
            cost_us += lost_us;
        }
    }
    let refused = number(counts.values().map(|it| it.0).sum());
    let all = counted(counts.values().map(|it| it.1).sum(), "request");
    counts.retain(|name, _| tight.contains(name));
    let mut services = Vec::from_iter(counts);
    services.sort_by_key(|(_, counts)| Reverse(*counts));
    let each = services
        .iter()
        .map(|(name, (refused, all))| format!("{name} {} of {}", number(*refused), number(*all)));
    let each = listed(each, services.len());
    let mut finding = costliest.finding.clone();
    finding.subject = listed(services.iter().map(|it| it.0.clone()), services.len());
    finding.evidence = format!(
        "The runs spend the same services' quotas, and had {refused} of {all} refused: {each}."
    );
    finding.cost_ms = Time(cost_us);
    findings.push(SharedFinding {
        finding,
        units: names,
        quoted_unit: None,
    });
}
