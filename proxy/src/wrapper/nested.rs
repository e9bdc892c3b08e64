//! Cores that the run's own core has started, as through a backend's `credential_process`.
//!
//! They inherit `TF_REATTACH_PROVIDERS`, and so connect to the run's sockets. Each gets providers of
//! its own, from its own root module and with its own variables, until it exits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tfrelay_platform::process;
use tfrelay_profile::End;
use tfrelay_provider::Host;
use tfrelay_relay::{FastOptions, ProcessSource, refuse};
use tfrelay_run::{
    Adopted, Attachment, CannotRelay, CoreOrigin, Expectation, Outlet, Run, RunOptions, Services,
};
use tokio::net::UnixStream;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::session::Session;

const POLL: Duration = Duration::from_millis(20);

/// A process's ID and start time.
type Identity = (u32, Option<u64>);
type Opened = SetOnce<Result<Arc<Run>, CannotRelay>>;

pub struct NestedCores {
    expectation: Arc<Expectation>,
    services: Services,
    connected: Mutex<HashMap<Identity, Arc<Opened>>>,
    runs: TaskTracker,
    ended: CancellationToken,
}

impl NestedCores {
    pub fn new(outer: &Session, host: &Arc<Host>) -> Arc<Self> {
        // Nobody asked for these cores to be relayed, so their calls are only passed on.
        // A script behind a launcher may run the user's own command as one, so its limits hold.
        let fast = &outer.spec.options.fast;
        let limits = [&fast.limits[..], &fast.shared_limits].concat();
        let options = RunOptions {
            fast: FastOptions {
                limits,
                ..FastOptions::default()
            },
            no_cache: true,
            no_profile: true,
            no_api_requests: true,
            ..RunOptions::default()
        };
        let expectation = Expectation {
            options,
            attached: outer.attachments(),
            origin: CoreOrigin::Nested {
                debugged: outer.spec.debugged.clone(),
            },
        };
        let processes = ProcessSource {
            host: host.clone(),
            spares: None,
        };
        Arc::new(Self {
            expectation: expectation.into(),
            services: Services {
                processes,
                store: None,
            },
            connected: Mutex::default(),
            runs: TaskTracker::new(),
            ended: CancellationToken::new(),
        })
    }

    pub fn receive(self: &Arc<Self>, id: u32, wanted: Attachment, stream: UnixStream) {
        let identity = (id, process::start_time(id));
        let mut connected = self.connected.lock();
        let opened = connected.entry(identity).or_insert_with(|| {
            let (this, opened) = (self.clone(), Arc::<Opened>::default());
            let shared = opened.clone();
            self.runs.spawn(async move {
                if let Err(reason) = this.relay(identity, &opened).await {
                    let _ = opened.set(Err(reason));
                }
            });
            shared
        });
        let opened = opened.clone();
        tokio::spawn(async move {
            let run = opened.wait().await.clone();
            match run.and_then(|run| Ok((wanted.index_in(&run.attachments())?, run))) {
                Ok((index, run)) => run.serve(index, stream).await,
                Err(problem) => refuse(stream, wanted.protocol, &explain(problem)).await,
            }
        });
    }

    async fn relay(&self, identity: Identity, opened: &Opened) -> Result<(), CannotRelay> {
        let (id, started) = identity;
        let Adopted { spec, announcement } = self.expectation.adopt(Some(id)).await?;
        let outlet = Outlet {
            standard_error: tokio::task::spawn_blocking(move || process::standard_error(id).ok())
                .await?,
            quiet: true,
            ..Outlet::default()
        };
        let (events, writer) = outlet.start(spec.began);
        let _ = events.send(announcement).await;
        let run = Arc::new(Run::open(&self.services, Arc::unwrap_or_clone(spec), events).await?);
        let _ = opened.set(Ok(run.clone()));
        while !self.ended.is_cancelled()
            && process::start_time(id).is_some_and(|it| Some(it) == started)
        {
            tokio::time::sleep(POLL).await;
        }
        run.finish(End::default()).await;
        self.connected.lock().remove(&identity);
        let _ = writer.await;
        Ok(())
    }

    /// Stops the providers of those that are still running.
    pub async fn finish(&self) {
        self.ended.cancel();
        self.runs.close();
        self.runs.wait().await;
    }
}

fn explain(problem: CannotRelay) -> String {
    let problem = match problem {
        CannotRelay::OtherProvider(address) => {
            format!("{address} is not locked, or speaks another protocol than in the outer run")
        }
        problem => problem.to_string(),
    };
    format!(
        "This command was started by a relayed run, and inherited its TF_REATTACH_PROVIDERS. Here {problem}. \
        Unset the variable for this command, or give the outer one --disable."
    )
}
