//! The section on API requests.

use super::{Content, Row, or_dash, short_table, sum};
use crate::analysis::Analysis;
use crate::units::number;

pub fn api(run: &Analysis) -> Vec<Content> {
    let rows = run.api_services.iter().map(|service| {
        let figures = [
            number(service.counts.requests),
            number(service.counts.throttled),
            number(service.counts.failed),
            sum(service.counts.backoff_ms, run.wall_ms),
            service.waited_ms.to_string(),
            or_dash(service.rate.map(|rate| format!("{rate}/s"))),
        ];
        Row::new(service.name(), figures)
    });
    let columns = &[
        "service", "requests", "refused", "failed", "back-off", "waited", "rate",
    ];
    let mut items = short_table(columns, rows, run.api_services.len(), "service");
    let mut services = run.api_services.iter();
    if services.any(|it| it.has_quota() || it.counts.failed > 0) {
        let key = "Back-off adds up the providers' pauses before retries. Waited is the wall time \
                   in which some call waited for the quota. Rate is the requests a second that the \
                   service accepted from its first refusal until the last such wait.";
        items.push(Content::Paragraph(key.into()));
    }
    items
}
