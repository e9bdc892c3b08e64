//! Runs core against a session's providers, and finishes the session whatever happens.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tfrelay_platform::{Exit, process};
use tfrelay_profile::End;
use tfrelay_provider::Host;
use tfrelay_run::reattach::ReattachProviders;
use tfrelay_run::{Attachment, CoreOrigin, CoreProcess, Expectation, WrappedCore, sample_core};
use tfrelay_workspace::{EarlierState, Invocation};
use tokio::net::UnixListener;
use tokio::task::JoinSet;

use super::core::Core;
use super::gate::Gate;
use super::session::{Opener, Session};

/// After a signal, how long to wait for a frozen server or a pipe that nobody reads.
const FINISH_TIMEOUT: Duration = Duration::from_secs(3);

/// `written` ends when the run's last event has been carried out.
pub async fn supervise(
    opener: Opener,
    session: Arc<Session>,
    started: CoreProcess,
    earlier_state: Option<EarlierState>,
    written: impl Future,
    on_start: impl FnOnce(u32),
) -> io::Result<Exit> {
    let (host, spec) = (opener.host.clone(), session.spec.clone());
    let (mut invocation, began) = (started.invocation.clone(), spec.began);
    let running = attach(&session, &host, &mut invocation)
        .and_then(|sockets| Ok((sockets, Core::start(&invocation, spec.umask, &host)?)));
    let (sockets, mut core) = match running {
        Ok(running) => running,
        Err(error) => {
            session.discard().await;
            host.close();
            return Err(error);
        }
    };
    on_start(core.id());
    let expectation = Expectation {
        options: spec.options.clone(),
        attached: session.attachments(),
        origin: CoreOrigin::Wrapped(Box::new(WrappedCore {
            started,
            environment: invocation.environment,
            spec,
            earlier_state,
        })),
    };
    let gate = Arc::new(Gate::new(core.id(), expectation, opener, session));
    let mut listening = JoinSet::new();
    for (attachment, listener) in sockets {
        listening.spawn(gate.clone().keep(attachment, listener));
    }
    let exit = tokio::select! {
        exit = core.wait(&gate.interrupted) => exit,
        never = gate.stop_providers_while_core_waits() => match never {},
        never = sample_core(|| gate.core(), began, &gate.opener.events) => match never {},
    };
    let end = End {
        at_us: 0,
        core_exit_us: began.elapsed().as_micros() as u64,
        exit_code: Some(exit.code()),
        core_cpu_us: exit.cpu.as_micros() as u64,
        core_peak_bytes: exit.peak_bytes,
        relay_peak_bytes: process::own_peak_bytes(),
    };
    let finish = async move {
        listening.shutdown().await;
        let session = gate.session().await;
        let session = session.as_ref().unwrap_or(&gate.first);
        tokio::join!(session.finish(end), gate.nested.finish());
        host.close();
        drop(gate);
        written.await
    };
    // If that is cut short, the guard does the rest.
    tokio::select! {
        _ = finish => {}
        () = core.signals.next().then(|_| tokio::time::sleep(FINISH_TIMEOUT)) => {}
    }
    Ok(exit)
}

/// Opens a socket for each provider, and tells core of them through its environment.
fn attach(
    session: &Session,
    host: &Host,
    invocation: &mut Invocation,
) -> io::Result<Vec<(Attachment, UnixListener)>> {
    let mut entries =
        ReattachProviders::take_users(&mut invocation.environment).unwrap_or_default();
    let mut sockets = Vec::new();
    for (index, attachment) in session.attachments().into_iter().enumerate() {
        let (path, listener) = host.sockets.listen(index)?;
        // By this ID core notices that a debugged provider has gone, as it would without tfrelay.
        let mut debugged = session.spec.debugged.iter();
        let debugged = debugged.find(|it| it.address == attachment.address);
        let owner = debugged.map_or(std::process::id(), |it| it.process);
        entries.insert(&attachment, &path, owner);
        sockets.push((attachment, listener));
    }
    entries.write_to(&mut invocation.environment);
    if let Some(traceparent) = session.traceparent() {
        invocation.environment.set("TRACEPARENT", traceparent);
    }
    Ok(sockets)
}
