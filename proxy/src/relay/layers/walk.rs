//! Tells the run's [`Walks`](crate::relay::walks::Walks) what core's calls prove.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::profile::Phase;
use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::provider::Instance;
use crate::wire::Role;

pub struct Walk {
    instance: Arc<Instance>,
    next: Next,
}

impl Walk {
    pub fn layer(instance: &Arc<Instance>, next: Next) -> Next {
        let instance = instance.clone();
        Arc::new(Self { instance, next })
    }
}

impl Layer for Walk {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match call.role() {
            _ if call.purpose.is_some() => {}
            _ if call
                .method
                .is_some_and(|method| method.phase == Phase::Applying) =>
            {
                self.instance.provider.shared.applying.cancel();
            }
            Role::Configure => self.instance.note_configure(),
            // Only a resource's own node makes these, and that is part of one walk.
            Role::Read => self.instance.note_call(true),
            Role::ReadData | Role::Validate | Role::Plan => self.instance.note_call(false),
            _ => {}
        }
        self.next.answer(call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::options::FastOptions;
    use crate::relay::provider::{Provider, Shared};
    use crate::relay::testing::{Fake, SECOND, call, provider};
    use crate::workspace::Stages;

    /// Which of three instances are proven to plan after these calls.
    async fn planning(stages: Stages, calls: &[(usize, &str)]) -> [bool; 3] {
        let shared = Shared::new(FastOptions::default(), stages, Default::default());
        let provider = Arc::new(Provider {
            shared,
            ..provider()
        });
        let instances = [(); 3].map(|()| Instance::new(provider.clone()));
        for (index, name) in calls {
            let layer = Walk::layer(&instances[*index], Fake::echoing(SECOND));
            layer.answer(call(name, b"")).await;
        }
        instances.map(|instance| instance.is_planning())
    }

    const CONFIGURE: &str = "ConfigureProvider";

    #[tokio::test(start_paused = true)]
    async fn an_apply_plans_only_as_far_as_can_be_proven() {
        let between = async |call| {
            let later = [
                (2, CONFIGURE),
                (2, "PlanResourceChange"),
                (0, "StopProvider"),
            ];
            let calls = [&[(0, CONFIGURE), (1, CONFIGURE), call][..], &later].concat();
            planning(Stages::PlanThenApply, &calls).await
        };
        assert_eq!(
            between((1, "PlanResourceChange")).await,
            [true, false, false]
        );
        assert_eq!(
            between((0, "PlanResourceChange")).await,
            [true, true, false]
        );
        assert_eq!(between((1, "ReadResource")).await, [true, true, false]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_plan_always_plans_and_other_commands_never_do() {
        let calls = [(0, CONFIGURE), (1, CONFIGURE), (1, "ReadResource")];
        assert_eq!(
            planning(Stages::PlanOnly, &calls).await,
            [true, true, false]
        );
        assert_eq!(planning(Stages::Other, &calls).await, [false; 3]);
    }
}
