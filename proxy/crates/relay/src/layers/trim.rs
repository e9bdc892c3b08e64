//! Takes the types that the run can't touch out of the schemas that go to core.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tfrelay_profile::{self as profile, ProviderAddress, Record};
use tfrelay_wire::{Method, Protocol, Role, schema};

use crate::call::{Answer, Call, Layer, Next};
use crate::catalog::Catalog;
use crate::recorder::ProfileBuffer;
use crate::trimming::Trimming;

pub struct TrimLayer {
    pub provider: ProviderAddress,
    pub protocol: Protocol,
    pub trimming: Arc<Trimming>,
    pub catalog: Arc<Catalog>,
    pub profile: Arc<ProfileBuffer>,
    pub next: Next,
}

impl TrimLayer {
    async fn schema(&self, method: &Method, call: Call) -> Answer {
        let answer = self.next.answer(call).await;
        let Some(whole) = answer.message().filter(|whole| !method.failed(whole)) else {
            return answer;
        };
        let kept = self.trimming.decide(&whole).await.as_ref();
        let trim = |kept: &BTreeSet<String>| schema::trim(&whole, |name| kept.contains(name));
        let trimmed = kept.ok().and_then(trim).map(Bytes::from);
        let served = trimmed.as_ref().unwrap_or(&whole);
        if self.catalog.learn(self.protocol, served) {
            self.profile.append(&Record::Schema(profile::Schema {
                provider: self.provider.to_string(),
                whole_bytes: whole.len() as u64,
                served_bytes: served.len() as u64,
                whole_because: kept.err().map(ToString::to_string),
            }));
        }
        trimmed.map_or(answer, Answer::Message)
    }

    async fn identities(&self, call: Call) -> Answer {
        let answer = self.next.answer(call).await;
        let trimmed = self.trimming.kept().and_then(|kept| {
            schema::trim_identities(&answer.message()?, |name| kept.contains(name))
        });
        let answer = trimmed.map_or(answer, |trimmed| Answer::Message(trimmed.into()));
        if let Some(schemas) = answer.message() {
            self.catalog.learn_identities(schemas);
        }
        answer
    }
}

impl Layer for TrimLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match (call.role(), call.method) {
            (Role::Schema, Some(method)) => Box::pin(self.schema(method, call)),
            (Role::IdentitySchemas, _) => Box::pin(self.identities(call)),
            _ => self.next.answer(call),
        }
    }
}
