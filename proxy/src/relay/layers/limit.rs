//! Holds reads, plans and applies back until `--limit` lets them go.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use tokio::time::Instant;

use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::limits::{Place, Rules};
use crate::relay::provider::Instance;
use crate::wire::Observer;

pub struct Limit {
    instance: Arc<Instance>,
    next: Next,
}

impl Limit {
    pub fn layer(instance: &Arc<Instance>, next: Next) -> Next {
        if instance.provider.shared.limiter.is_empty() {
            return next;
        }
        let instance = instance.clone();
        Arc::new(Self { instance, next })
    }

    async fn hold(&self, rules: Rules, call: Call) -> Answer {
        let (limiter, began) = (&self.instance.provider.shared.limiter, Instant::now());
        let admitted = async {
            if let Some(wanted) = &call.wanted
                && let Some(place) = wanted
                    .run_until_cancelled(limiter.admit(&rules, false))
                    .await
            {
                return place;
            }
            limiter.admit(&rules, true).await
        };
        let place = self.instance.stopped.run_until_cancelled(admitted).await;
        call.notes.lock().limited = began.elapsed();
        let Some(place) = place else {
            return Answer::stopped();
        };
        match self.next.answer(call).await {
            Answer::Response(mut response) if !response.body().is_whole() => {
                response.body_mut().observe(place);
                Answer::Response(response)
            }
            answer => answer,
        }
    }
}

/// A stream keeps its place until it ends.
impl Observer for Place {
    fn frame(&mut self, _: &Frame<Bytes>) {}
}

impl Layer for Limit {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        let provider = &self.instance.provider;
        let rules = provider
            .shared
            .limiter
            .rules(&provider.address, &call.type_name);
        if rules.is_empty() || !call.method.is_some_and(|method| method.reaches_api) {
            return self.next.answer(call);
        }
        Box::pin(self.hold(rules, call))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::relay::options::FastOptions;
    use crate::relay::testing::{Fake, SECOND, call, instance_with};
    use crate::wire::testing::field;

    fn limited(limits: &str) -> (Arc<Instance>, Arc<Fake>, Next) {
        let limits = limits
            .split(' ')
            .map(|limit| limit.parse().unwrap())
            .collect();
        let instance = instance_with(FastOptions {
            limits,
            ..FastOptions::default()
        });
        let fake = Fake::echoing(SECOND);
        (
            instance.clone(),
            fake.clone(),
            Limit::layer(&instance, fake),
        )
    }

    fn read(type_name: &str) -> Call {
        call("ReadResource", &field(1, type_name.as_bytes()))
    }

    fn own(wanted: &CancellationToken) -> Call {
        let wanted = Some(wanted.clone());
        Call {
            wanted,
            ..read("a")
        }
    }

    /// How many milliseconds each waited.
    async fn waits<const N: usize>(layer: &Next, calls: [Call; N]) -> [u128; N] {
        let notes = calls.each_ref().map(|call| call.notes.clone());
        join_all(calls.map(|call| layer.answer(call))).await;
        notes.map(|notes| notes.lock().limited.as_millis())
    }

    #[tokio::test(start_paused = true)]
    async fn bounds_calls_in_flight_and_calls_a_second() {
        let calls = || ["a", "a", "b", "a"].map(read);
        assert_eq!(
            waits(&limited("fake=2").2, calls()).await,
            [0, 0, 1000, 1000]
        );
        assert_eq!(waits(&limited("a=4/s").2, calls()).await, [0, 250, 0, 500]);
        assert_eq!(
            waits(&limited("a=4/s a=2").2, calls()).await,
            [0, 250, 0, 1000]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn configure_stop_and_validation_are_never_held() {
        let names = [
            "ApplyResourceChange",
            "ConfigureProvider",
            "StopProvider",
            "ValidateResourceConfig",
            "PlanResourceChange",
        ];
        let calls = names.map(|name| call(name, b""));
        assert_eq!(waits(&limited("*=1").2, calls).await, [0, 0, 0, 0, 1000]);
    }

    #[tokio::test(start_paused = true)]
    async fn core_never_waits_behind_tfrelays_own_calls() {
        let unwanted = CancellationToken::new();
        let calls = || [own(&unwanted), own(&unwanted), own(&unwanted), read("a")];
        assert_eq!(waits(&limited("a=2").2, calls()).await, [0, 1000, 2000, 0]);
        assert_eq!(
            waits(&limited("a=1/s").2, calls()).await,
            [0, 2000, 3000, 1000]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn an_own_call_goes_first_once_core_waits_for_it() {
        let (unwanted, wanted) = (CancellationToken::new(), CancellationToken::new());
        let (layer, calls) = (
            limited("a=1/s").2,
            [own(&unwanted), own(&unwanted), own(&wanted)],
        );
        let (waits, ()) = tokio::join!(waits(&layer, calls), async {
            tokio::time::sleep(SECOND / 2).await;
            wanted.cancel()
        });
        assert_eq!(waits, [0, 2000, 1000]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_is_held_at_a_stop_is_never_sent() {
        let (instance, fake, layer) = limited("a=1");
        let (waits, ()) = tokio::join!(waits(&layer, ["a", "a"].map(read)), async {
            tokio::time::sleep(SECOND / 2).await;
            instance.stopped.cancel()
        });
        assert_eq!((waits, fake.count("ReadResource")), ([0, 500], 1));
    }
}
