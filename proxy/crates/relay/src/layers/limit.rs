//! Holds reads, plans and applies back until their limits let them go.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use tfrelay_profile::ProviderAddress;
use tfrelay_wire::Observer;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::call::{Answer, Call, Layer, Next};
use crate::limits::{LimitPermit, LimitSet, Limiter};

pub struct LimitLayer {
    pub provider: ProviderAddress,
    pub limiter: Arc<Limiter>,
    pub stopped: CancellationToken,
    pub next: Next,
}

impl LimitLayer {
    async fn hold(&self, limits: LimitSet, call: Call) -> Answer {
        let (permit, began) = (call.permit.clone(), Instant::now());
        let admitted = permit.get_or_init(|| async {
            if let Some(wanted) = &call.wanted
                && let Some(permit) =
                    (wanted.run_until_cancelled(self.limiter.admit(&limits, false))).await
            {
                return permit;
            }
            self.limiter.admit(&limits, true).await
        });
        let is_admitted = tokio::select! {
            biased;
            _ = admitted => true,
            () = self.stopped.cancelled() => false,
        };
        call.notes.lock().limited += began.elapsed();
        if !is_admitted {
            return Answer::stopped();
        }
        match self.next.answer(call).await {
            Answer::Response(mut response) if !response.body().is_whole() => {
                response.body_mut().observe(StreamPermit(permit));
                Answer::Response(response)
            }
            answer => answer,
        }
    }
}

/// A stream keeps its permit until it ends.
struct StreamPermit(#[expect(dead_code)] Arc<OnceCell<LimitPermit>>);

impl Observer for StreamPermit {
    fn frame(&mut self, _: &Frame<Bytes>) {}
}

impl Layer for LimitLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        if call.may_wait && call.method.is_some_and(|method| method.reaches_api) {
            let limits = (self.limiter).limits_on(&self.provider, &call.type_name, call.phase());
            if !limits.is_empty() {
                return Box::pin(self.hold(limits, call));
            }
        }
        self.next.answer(call)
    }
}
