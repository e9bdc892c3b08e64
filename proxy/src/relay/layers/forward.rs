//! The last step: sends the call to its process, once and never again.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use crate::relay::call::{Answer, Call, Layer};
use crate::relay::route::Route;
use crate::wire::grpc::{self, Code};

pub struct ForwardLayer(pub Arc<Route>);

impl ForwardLayer {
    async fn forward(&self, call: Call) -> Answer {
        call.notes.lock().sent = true;
        let target = match self.0.open(call.role()).await {
            Ok(Some(target)) => target,
            Ok(None) => return Answer::Response(grpc::answer(&[])),
            Err(error) => return Answer::failure(Code::Unavailable, error),
        };
        {
            let mut notes = call.notes.lock();
            (notes.process, notes.waited) = (target.process(), target.waited);
        }
        let sent = Instant::now();
        let response = target.call(call.request).await;
        call.notes.lock().took = sent.elapsed();
        response.map_or_else(
            || Answer::failure(Code::Unavailable, grpc::GONE),
            Answer::Response,
        )
    }
}

impl Layer for ForwardLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        Box::pin(self.forward(call))
    }
}
