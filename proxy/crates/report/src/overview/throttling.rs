//! Units spend the same quotas, so their throttling has one cause and one cure.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{SharedFinding, Unit};
use crate::units::{Time, counted, listed, number};

/// `findings` are those of all the units.
pub fn give_one_verdict(findings: &mut Vec<SharedFinding>, units: &[Unit]) {
    let throttled = Vec::from_iter(findings.extract_if(.., |it| it.finding.id == "throttling"));
    let Some(costliest) = throttled.iter().max_by_key(|it| it.finding.cost_ms) else {
        return;
    };
    // A unit that was spared this time would only take more from the others.
    findings.retain(|it| {
        it.finding.id != "slow-refresh" || !it.finding.advice.contains("-parallelism=")
    });

    let mut counts: BTreeMap<String, (u64, u64)> = BTreeMap::new();
    let (mut names, mut cost_us) = (Vec::new(), 0);
    for unit in units {
        for service in unit.runs.iter().flat_map(|run| &run.analysis.api_services) {
            let (refused, all) = counts.entry(service.name()).or_default();
            *refused += service.counts.throttled;
            *all += service.counts.requests;
        }
        // The waits for its services overlap.
        if let Some(worst) = unit.findings.iter().find(|it| it.id == "throttling") {
            names.push(unit.name.clone());
            cost_us += worst.cost_ms.0;
        }
    }
    let refused = number(counts.values().map(|it| it.0).sum());
    let all = counted(counts.values().map(|it| it.1).sum(), "request");
    counts.retain(|name, _| throttled.iter().any(|it| it.finding.subject == *name));
    let mut services = Vec::from_iter(counts);
    services.sort_by_key(|(_, counts)| Reverse(*counts));
    let each = services
        .iter()
        .map(|(name, (refused, all))| format!("{name} {} of {}", number(*refused), number(*all)));
    let each = listed(each, services.len());
    let mut finding = costliest.finding.clone();
    finding.subject = listed(services.iter().map(|it| it.0.clone()), services.len());
    finding.evidence =
        format!("The units share their quotas, and had {refused} of {all} refused: {each}.");
    finding.cost_ms = Time(cost_us);
    findings.push(SharedFinding {
        finding,
        units: names,
    });
}
