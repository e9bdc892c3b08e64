//! One connection from core, which is one provider instance, and the way that its calls take.

use std::sync::Arc;

use tokio::net::UnixStream;

use super::call::{Call, Next};
use super::layers::{Cache, Forward, Limit, Merge, ReadAhead, Split, Stop, Trace, Trim, Walk};
use super::provider::{Instance, Provider};
use super::route::Route;
use crate::wire::grpc::{self, Code, Request, Response};

/// A call's way, from the last step up to the first.
fn stack(instance: &Arc<Instance>, route: &Arc<Route>) -> Next {
    let (running, next) = (route.clone(), Forward::layer(route));
    let next = Limit::layer(instance, next);
    let next = Cache::layer(instance, move || running.has_process(), next);
    let next = Split::layer(instance, next);
    let next = Merge::layer(instance, next);
    let next = ReadAhead::layer(instance, next);
    let next = Trim::layer(instance, next);
    let next = Walk::layer(instance, next);
    let next = Stop::layer(instance, next);
    Trace::layer(instance, next)
}

/// Answers core until it closes the connection, and then stops the instance's process.
pub async fn serve(provider: Arc<Provider>, stream: UnixStream) {
    let (protocol, instance) = (provider.protocol, Instance::new(provider));
    let route = Arc::new(Route::new(instance.clone()));
    let way = stack(&instance, &route);
    instance.enter_at(&way);
    let answer = |request: Request| {
        let way = way.clone();
        async move {
            if let Some(response) = answer_go_plugin(request.uri().path()) {
                return response;
            }
            match Call::receive(protocol, request).await {
                Some(call) => way.answer(call).await.into_response(),
                None => grpc::failure(Code::Cancelled, "the request broke off"),
            }
        }
    };
    // The run's end drops this future, which must stop the instance too.
    let stopping = instance.stopped.drop_guard_ref();
    grpc::serve(stream, answer).await;
    drop(stopping);
    route.close().await;
}

/// go-plugin's own services, which never reach a provider. Core reconnects when a connection has
/// no stream for long, so these two stay open.
pub(super) fn answer_go_plugin(path: &str) -> Option<Response> {
    match path {
        "/plugin.GRPCBroker/StartStream" | "/plugin.GRPCStdio/StreamStdio" => Some(grpc::silence()),
        "/plugin.GRPCController/Shutdown" => Some(grpc::answer(&[])),
        _ => None,
    }
}
