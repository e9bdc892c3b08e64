//! The last step: sends the call to its process, and never retries.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tfrelay_wire::Role;
use tfrelay_wire::grpc::{self, Code};
use tokio::time::Instant;

use crate::api::{ApiRequests, ProviderCall};
use crate::call::{Answer, Call, Layer};
use crate::route::Route;

pub struct ForwardLayer {
    pub route: Arc<Route>,
    pub connection: u32,
    pub api: Arc<ApiRequests>,
}

impl ForwardLayer {
    async fn forward(&self, call: Call) -> Answer {
        call.notes.lock().sent = true;
        let target = match self.route.open(call.role()).await {
            Ok(Some(target)) => target,
            Ok(None) => return Answer::Response(grpc::answer(&[])),
            Err(error) => return Answer::failure(Code::Unavailable, error),
        };
        {
            let mut notes = call.notes.lock();
            // One that was held back while its provider died never reaches it.
            notes.sent = notes.limited.is_zero() || !target.is_gone();
            notes.process = target.process();
            notes.waited += target.waited;
        }
        let mut at_provider = target.process().map(|process| {
            let configures = (call.role() == Role::Configure).then_some(self.connection);
            let logged = as_logged(&call);
            self.api.call_sent(process, configures, logged)
        });
        let sent = Instant::now();
        let response = target.call(call.request).await;
        call.notes.lock().took = sent.elapsed();
        let Some(response) = response else {
            return Answer::failure(Code::Unavailable, grpc::GONE);
        };
        if let Some(at_provider) = &mut at_provider {
            at_provider.answered = response.body().is_whole();
        }
        Answer::Response(response)
    }
}

fn as_logged(call: &Call) -> ProviderCall {
    let read = call.contents().filter(|_| call.role() == Role::Read);
    ProviderCall {
        number: call.number,
        method: call.method_name().into(),
        type_name: call.type_name.clone(),
        id: read.and_then(|(method, request)| method.prior_id(&request)),
        span: call.span.clone(),
    }
}

impl Layer for ForwardLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        Box::pin(self.forward(call))
    }
}
