//! The last step: sends the call to its process, once and never again.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::route::Route;
use crate::wire::grpc::{self, Code};

pub struct Forward(Arc<Route>);

impl Forward {
    pub fn layer(route: &Arc<Route>) -> Next {
        Arc::new(Self(route.clone()))
    }

    async fn forward(&self, call: Call) -> Answer {
        let way = match self.0.open(call.role()).await {
            Ok(Some(way)) => way,
            Ok(None) => return Answer::Response(grpc::answer(&[])),
            Err(error) => return Answer::failure(Code::Unavailable, error),
        };
        {
            let mut notes = call.notes.lock();
            (notes.process, notes.waited) = (way.process(), way.waited);
        }
        let sent = Instant::now();
        let response = way.call(call.request).await;
        call.notes.lock().took = sent.elapsed();
        response.map_or_else(
            || Answer::failure(Code::Unavailable, grpc::GONE),
            Answer::Response,
        )
    }
}

impl Layer for Forward {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        Box::pin(self.forward(call))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use tokio::net::UnixListener;

    use super::*;
    use crate::relay::provider::Instance;
    use crate::relay::testing::{Fake, SECOND, call, provider};
    use crate::relay::upstream::{DebugAddress, Upstream};
    use crate::wire::Protocol;

    fn layer(socket: &Path) -> Next {
        let mut provider = provider();
        provider.upstream = Upstream::Debugged(DebugAddress::Unix(socket.into()));
        Forward::layer(&Route::new(Instance::new(provider.into())).into())
    }

    #[tokio::test(start_paused = true)]
    async fn forwards_once_and_says_how_long_the_provider_took() {
        let (directory, fake) = (tempfile::tempdir().unwrap(), Fake::echoing(SECOND));
        let socket = directory.path().join("socket");
        let (listener, serving) = (UnixListener::bind(&socket).unwrap(), fake.clone());
        tokio::spawn(async move {
            let answer = |request| {
                let fake = serving.clone();
                async move {
                    let call = Call::receive(Protocol::Six, request).await.unwrap();
                    fake.answer(call).await.into_response()
                }
            };
            grpc::serve(listener.accept().await.unwrap().0, answer).await;
        });
        let call = call("ReadResource", b"state");
        let notes = call.notes.clone();
        let answer = layer(&socket).answer(call).await;
        assert_eq!(answer.message().unwrap(), "state");
        assert_eq!((fake.count("ReadResource"), notes.lock().took), (1, SECOND));
    }

    #[tokio::test(start_paused = true)]
    async fn a_provider_that_is_gone_is_unavailable() {
        let layer = layer(Path::new("/nowhere"));
        let response = layer.answer(call("ReadResource", b"")).await;
        let code = grpc::code(&response.into_response());
        assert_eq!(code, Some(Code::Unavailable));
    }
}
