//! One connection from core, which is one provider instance, and the layers that its calls pass.

use std::num::NonZero;
use std::sync::Arc;

use tfrelay_wire::grpc::{self, Code, Request, Response};
use tokio::net::UnixStream;

use super::ahead::WritingTypes;
use super::call::{Call, Next, OwnCalls};
use super::layers::{
    CacheLayer, ForwardLayer, Hedging, MergeLayer, ReadAheadLayer, RepeatLayer, ResidentLayer,
    ReuseLayer, ScheduleLayer, SplitLayer, TraceLayer, Tracer, TrimLayer, UnsentLayer,
};
use super::provider::Provider;
use super::residents::{OwnProcess, Tenant};
use super::route::Route;
use super::scheduling::Pacing;
use super::state::{ConnectionState, TrackLayer};

/// The layers above `next`, from the lowest up to the one that core's calls enter.
pub(super) fn stack(
    provider: &Provider,
    state: &Arc<ConnectionState>,
    process: Arc<dyn OwnProcess>,
    mut next: Next,
) -> Next {
    let (run, address, catalog) = (&provider.run, &provider.address, &provider.catalog);
    let own_calls = Arc::new(OwnCalls {
        protocol: provider.protocol,
        stopped: state.stopped.clone(),
        first_layer: Default::default(),
    });
    let listening = state.clone();
    run.api.listen(
        state.number,
        Arc::new(move |event| listening.note_api_event(event)),
    );
    let writes = Arc::<WritingTypes>::default();
    if let Some(queue) = run.queue.clone() {
        let listening = writes.clone();
        (run.api).listen(state.number, Arc::new(move |event| listening.note(event)));
        let quotas = provider.quotas.as_ref();
        let pacing = quotas.map(|it| Pacing::new(it, state, &run.walks.applying));
        if let Some(pacing) = pacing.clone() {
            (run.api).listen(state.number, Arc::new(move |event| pacing.note(event)));
        }
        next = Arc::new(ScheduleLayer {
            provider: address.clone(),
            queue,
            pacing,
            paced: run.options.read_ahead.clone(),
            fast_apply: run.options.fast_apply.clone(),
            hedging: Hedging {
                writes: writes.clone(),
                stopped: state.stopped.clone(),
            },
            stopped: state.stopped.clone(),
            next,
        });
    }
    if let Some(residents) = &provider.residents {
        next = Arc::new(ResidentLayer {
            provider: address.clone(),
            protocol: provider.protocol,
            state: state.clone(),
            tenant: Tenant::new(residents, state, process.clone()),
            messages: run.recorder.messages.clone(),
            reconfigured: Default::default(),
            next,
        });
    }
    next = ReuseLayer::over(
        &run.reuse,
        address,
        provider.cache.clone(),
        catalog,
        state,
        &own_calls,
        next,
    );
    if let Some(cache) = provider.cache.clone() {
        next = Arc::new(CacheLayer {
            cache,
            protocol: provider.protocol,
            state: state.clone(),
            has_process: Box::new(move || process.is_running()),
            next,
        });
    }
    if !run.options.split_sets.is_empty() {
        next = Arc::new(SplitLayer {
            provider: address.clone(),
            chosen: run.options.split_sets.clone(),
            catalog: catalog.clone(),
            state: state.clone(),
            own_calls: own_calls.clone(),
            at_once: std::thread::available_parallelism().map_or(1, NonZero::get) + 1,
            validated_in_pieces: Default::default(),
            next,
        });
    }
    if !run.options.merge_reads.is_empty() {
        next = Arc::new(MergeLayer {
            provider: address.clone(),
            chosen: run.options.merge_reads.clone(),
            state: state.clone(),
            bytes: run.merged_bytes.clone(),
            answers: Default::default(),
            next,
        });
    }
    if let Some(read_ahead) = &provider.read_ahead {
        next = Arc::new(RepeatLayer {
            provider: address.clone(),
            merged: run.options.merge_reads.clone(),
            load: read_ahead.load.clone(),
            writes: writes.clone(),
            profile: run.recorder.profile.clone(),
            stopped: state.stopped.clone(),
            next,
        });
        let (bytes, applying) = (&run.read_ahead_bytes, &run.walks.applying);
        next = ReadAheadLayer::new(read_ahead, &own_calls, writes, bytes, applying, next);
    }
    next = Arc::new(TrimLayer {
        provider: address.clone(),
        protocol: provider.protocol,
        trimming: provider.trimming.clone(),
        catalog: catalog.clone(),
        profile: run.recorder.profile.clone(),
        next,
    });
    let tracer = Arc::new(Tracer {
        provider: address.to_string(),
        recorder: run.recorder.clone(),
        scope: run.scope.clone(),
        resolver: run.resolver.clone(),
        catalog: catalog.clone(),
        state: state.clone(),
    });
    next = Arc::new(TraceLayer { tracer, next });
    next = Arc::new(UnsentLayer {
        state: state.clone(),
        walks: run.walks.clone(),
        scope: run.scope.clone(),
        next,
    });
    own_calls.first_layer.get_or_init(|| Arc::downgrade(&next));
    if let Some(residents) = &provider.residents {
        next = residents.planning.layer(state, next);
    }
    let (state, cache) = (state.clone(), provider.cache.clone());
    Arc::new(TrackLayer { state, cache, next })
}

/// Answers core until it closes the connection, and then stops the instance's process.
pub async fn serve(provider: Arc<Provider>, stream: UnixStream) {
    let (run, protocol) = (&provider.run, provider.protocol);
    let state = ConnectionState::new(run.recorder.connections.next(), &run.walks);
    let route = Arc::new(Route::new(provider.clone(), state.clone()));
    let forward = Arc::new(ForwardLayer {
        route: route.clone(),
        connection: state.number,
        api: run.api.clone(),
    });
    let top = stack(&provider, &state, route.clone(), forward);
    let answer = |request: Request| {
        let top = top.clone();
        async move {
            if let Some(response) = answer_go_plugin(request.uri().path()) {
                return response;
            }
            match Call::receive(protocol, request).await {
                Some(call) => top.answer(call).await.into_response(),
                None => grpc::failure(Code::Cancelled, "the request broke off"),
            }
        }
    };
    // The run's end drops this future, which must stop the connection too.
    let stopping = state.stopped.drop_guard_ref();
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
