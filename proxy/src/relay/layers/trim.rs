//! Takes the types that the run can't touch out of the schemas that go to core.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::profile::{self, Record};
use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::provider::Instance;
use crate::wire::{Method, Role, schema};

pub struct Trim {
    instance: Arc<Instance>,
    next: Next,
}

impl Trim {
    pub fn layer(instance: &Arc<Instance>, next: Next) -> Next {
        let instance = instance.clone();
        Arc::new(Self { instance, next })
    }

    async fn schema(&self, method: &Method, call: Call) -> Answer {
        self.instance.asked_for_schema.store(true, Relaxed);
        let (provider, answer) = (&self.instance.provider, self.next.answer(call).await);
        let Some(whole) = answer.message().filter(|whole| !method.failed(whole)) else {
            return answer;
        };
        let kept = provider.trimming.decide(&whole).await.as_ref();
        let trim = |kept: &std::collections::BTreeSet<String>| {
            schema::trim(&whole, |name| kept.contains(name))
        };
        let trimmed = kept.ok().and_then(trim).map(Bytes::from);
        let served = trimmed.as_ref().unwrap_or(&whole);
        if provider.catalog.learn(provider.protocol, served) {
            provider.recorder.record(&Record::Schema(profile::Schema {
                provider: provider.address.to_string(),
                whole_bytes: whole.len() as u64,
                served_bytes: served.len() as u64,
                whole_because: kept.err().map(ToString::to_string),
            }));
        }
        trimmed.map_or(answer, Answer::Message)
    }

    async fn identities(&self, call: Call) -> Answer {
        let answer = self.next.answer(call).await;
        let trimmed = self.instance.provider.trimming.kept().and_then(|kept| {
            schema::trim_identities(&answer.message()?, |name| kept.contains(name))
        });
        let answer = trimmed.map_or(answer, |trimmed| Answer::Message(trimmed.into()));
        if let Some(schemas) = answer.message() {
            self.instance.provider.catalog.learn_identities(schemas);
        }
        answer
    }
}

impl Layer for Trim {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match (call.role(), call.method) {
            (Role::Schema, Some(method)) => Box::pin(self.schema(method, call)),
            (Role::IdentitySchemas, _) => Box::pin(self.identities(call)),
            _ => self.next.answer(call),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::testing::{Fake, SECOND, call, instance, method};
    use crate::wire::testing::{field, resource_schema};

    async fn through(instance: &Arc<Instance>, name: &str, message: &[u8]) -> Bytes {
        let layer = Trim::layer(instance, Fake::echoing(SECOND));
        layer.answer(call(name, message)).await.message().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn core_hears_of_the_types_in_use_alone() {
        let (instance, names) = (instance(), ["thing", "unused"]);
        let schemas = names.map(|name| resource_schema(name, &[]));
        let served = through(&instance, "GetProviderSchema", &schemas.concat()).await;
        assert_eq!(served, schemas[0]);
        assert!(instance.asked_for_schema.load(Relaxed));
        let identities = names.map(|name| field(1, &field(1, name.as_bytes())));
        let served = through(
            &instance,
            "GetResourceIdentitySchemas",
            &identities.concat(),
        )
        .await;
        assert_eq!(served, identities[0]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_schema_and_other_answers_pass_untouched() {
        let unused = resource_schema("unused", &[]);
        let error = method("GetProviderSchema").error_answer("no", "").unwrap();
        let failed = [&unused[..], &error].concat();
        let instance = instance();
        assert_eq!(
            through(&instance, "GetProviderSchema", &failed).await,
            failed
        );
        assert_eq!(through(&instance, "GetMetadata", &unused).await, unused);
    }
}
