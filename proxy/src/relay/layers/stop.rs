//! What Stop means. The provider ends the calls that it has. Whatever tfrelay holds back or has
//! begun by itself ends with [`Instance::stopped`], which is cancelled before Stop goes on.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::provider::Instance;
use crate::wire::Role;

pub struct Stop {
    instance: Arc<Instance>,
    next: Next,
}

impl Stop {
    pub fn layer(instance: &Arc<Instance>, next: Next) -> Next {
        let instance = instance.clone();
        Arc::new(Self { instance, next })
    }
}

impl Layer for Stop {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        if call.role() == Role::Stop {
            self.instance.stopped.cancel();
        }
        self.next.answer(call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::OwnCallKind;
    use crate::relay::testing::{Fake, SECOND, call, instance, method};
    use crate::wire::Protocol;

    #[tokio::test(start_paused = true)]
    async fn stop_ends_the_instance_and_leaves_cores_calls_to_the_provider() {
        let (instance, fake) = (instance(), Fake::echoing(SECOND));
        let layer = Stop::layer(&instance, fake.clone());
        layer.answer(call("ReadResource", b"")).await;
        assert!(!instance.stopped.is_cancelled());
        let (applied, _) = tokio::join!(
            layer.answer(call("ApplyResourceChange", b"done")),
            layer.answer(call("StopProvider", b""))
        );
        assert_eq!(applied.message().unwrap(), "done");
        assert!(instance.stopped.is_cancelled());
        assert_eq!(fake.count("StopProvider"), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn stop_ends_tfrelays_own_calls_at_once() {
        let (instance, fake) = (instance(), Fake::echoing(SECOND));
        let layer = Stop::layer(&instance, fake.clone());
        instance.enter_at(&layer);
        let own = || {
            let call = Call::own(
                OwnCallKind::ReadAhead,
                Protocol::Six,
                method("ReadResource"),
                b"",
            );
            instance.own_call(call)
        };
        assert!(own().await.is_some());
        let (cut_short, _) = tokio::join!(own(), async {
            layer.answer(call("StopProvider", b"")).await
        });
        assert!(cut_short.is_none() && own().await.is_none());
        assert_eq!(fake.count("ReadResource"), 2);
    }
}
