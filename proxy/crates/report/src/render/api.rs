//! The section on API requests.

use super::{Content, Row, or_dash, short_table};
use crate::analysis::Analysis;
use crate::units::{number, percent};

pub fn api(run: &Analysis) -> Vec<Content> {
    let rows = run.api_services.iter().map(|service| {
        let figures = [
            number(service.counts.requests),
            number(service.counts.throttled),
            number(service.counts.failed),
            service.counts.backoff_ms.to_string(),
            or_dash(service.rate.map(|rate| format!("{rate}/s"))),
            or_dash(service.floor_ms),
        ];
        Row::new(service.name(), figures)
    });
    let columns = &[
        "service", "requests", "refused", "failed", "back-off", "rate", "floor",
    ];
    let mut items = short_table(columns, rows, run.api_services.len(), "service");
    if let Some(service) = run.api_services.first()
        && let Some(floor) = service.floor_ms
    {
        let floor = floor.min(run.wall_ms);
        items.push(Content::Paragraph(format!(
            "The quota of {} made {floor} unavoidable, which is {} of this run's time.",
            service.name(),
            percent(floor, run.wall_ms),
        )));
    }
    items
}
