//! The section on API requests.

use super::{Item, ROWS, Row, left_out};
use crate::report::analysis::Analysis;
use crate::report::units::{number, percent};

pub fn api(run: &Analysis) -> Vec<Item> {
    let rows = run.api_services.iter().take(ROWS).map(|service| {
        let counts = &service.counts;
        let [requests, throttled, failed] =
            [counts.requests, counts.throttled, counts.failed].map(number);
        let rate = service.rate.map_or("-".into(), |rate| format!("{rate}/s"));
        let floor = service.floor_ms.map_or("-".into(), |time| time.to_string());
        Row::new(
            service.name(),
            [
                requests,
                throttled,
                failed,
                counts.backoff_ms.to_string(),
                rate,
                floor,
            ],
        )
    });
    let mut items = vec![Item::table(
        &[
            "service", "requests", "refused", "failed", "back-off", "rate", "floor",
        ],
        rows,
    )];
    items.extend(left_out(run.api_services.len(), "service"));
    if let Some(service) = run.api_services.first()
        && let Some(floor) = service.floor_ms
    {
        let floor = floor.min(run.wall_ms);
        items.push(Item::Paragraph(format!(
            "The quota of {} made {floor} unavoidable, which is {} of this run's time.",
            service.name(),
            percent(floor, run.wall_ms),
        )));
    }
    items
}
