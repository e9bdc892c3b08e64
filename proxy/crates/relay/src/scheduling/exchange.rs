//! Shares what the scheduler knows of each quota with other runs, and with later ones.

use std::sync::{Arc, Weak};
use std::time::Duration;

use blake3::Hash;
use futures_util::future::join_all;
use tfrelay_schedule::{ServiceReport, SharedQuota};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::queue::Queue;

const INTERVAL: Duration = Duration::from_millis(50);

/// What the documents of one account's quotas are named after.
pub struct QuotaNames {
    pub regional: Hash,
    pub global: Hash,
    pub global_services: &'static [&'static str],
    /// In a document, each of a run's regions counts as a run.
    pub run: u64,
}

/// Until the queue is gone.
pub async fn keep_up(queue: Weak<Queue>, needs_news: Arc<Notify>) {
    loop {
        let _ = timeout(INTERVAL, needs_news.notified()).await;
        let Some(queue) = queue.upgrade() else { return };
        once(&queue).await;
    }
}

pub async fn once(queue: &Queue) {
    let mut exchanges = Vec::new();
    {
        let state = &mut *queue.state.lock();
        for ServiceReport {
            id,
            account,
            service,
            report,
        } in state.scheduler.accounts.reports()
        {
            let Some((_, names)) = state.accounts.values().find(|it| it.0 == account) else {
                continue;
            };
            let is_global = names.global_services.contains(&service.as_str());
            let (scope, run) = (
                if is_global {
                    names.global
                } else {
                    names.regional
                },
                names.run,
            );
            let name = queue
                .ledger
                .name(&[b"quota", scope.as_bytes(), service.as_bytes()]);
            exchanges.push(async move {
                let exchange = |quota: &mut SharedQuota, now| quota.exchange(run, report, now);
                let (news, _) = queue.ledger.update(name, exchange).await;
                queue.change(|state, now| state.scheduler.accounts.hear(id, report, news, now));
            });
        }
    }
    join_all(exchanges).await;
}
