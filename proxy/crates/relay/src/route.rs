//! Which process a connection's calls go to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tfrelay_profile::ProviderAddress;
use tfrelay_wire::Role;
use tfrelay_wire::grpc::{self, Channel, Request, Response};
use tokio::sync::OnceCell;

use self::RouteProcess::{Own, Released, Shared};
use super::provider::Provider;
use super::residents::OwnProcess;
use super::state::ConnectionState;
use super::upstream::Upstream;
use super::worker::{Lease, ProcessError, Worker};

#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("the provider being debugged can't be reached: {0}")]
    Debugged(std::io::Error),
    #[error("{0} changed its protocol since the last run; run the command again")]
    Protocol(ProviderAddress),
}

pub struct Route {
    provider: Arc<Provider>,
    state: Arc<ConnectionState>,
    process: Mutex<RouteProcess>,
    debugged: OnceCell<Channel>,
}

#[derive(Clone)]
enum RouteProcess {
    Shared,
    /// From Configure on.
    Own(Arc<Worker>),
    /// Only a Configure may come next.
    Released,
}

/// The process that is ready for one call.
pub struct CallTarget {
    channel: Channel,
    lease: Option<Lease>,
    role: Role,
    /// Whether the process may yet be given to another connection.
    shared: bool,
    /// For the process to start.
    pub waited: Duration,
}

impl Route {
    pub fn new(provider: Arc<Provider>, state: Arc<ConnectionState>) -> Self {
        Self {
            provider,
            state,
            process: Shared.into(),
            debugged: OnceCell::new(),
        }
    }

    fn own(&self) -> Option<Arc<Worker>> {
        match &*self.process.lock() {
            Own(worker) => Some(worker.clone()),
            _ => None,
        }
    }

    /// The first of two Configure calls at once decides.
    fn keep(&self, worker: Arc<Worker>) -> Lease {
        let process = &mut *self.process.lock();
        if let Own(first) = process {
            return first.lease();
        }
        *process = Own(worker.clone());
        worker.lease()
    }

    /// None for a Stop with nothing to stop.
    pub async fn open(&self, role: Role) -> Result<Option<CallTarget>, RouteError> {
        let provider = &self.provider;
        let pool = match &provider.upstream {
            Upstream::Pool(pool) => pool,
            Upstream::Debugged(address) => {
                let channel = self.debugged.get_or_try_init(|| address.connect()).await;
                return Ok(Some(CallTarget {
                    channel: channel.map_err(RouteError::Debugged)?.clone(),
                    lease: None,
                    role,
                    shared: false,
                    waited: Duration::ZERO,
                }));
            }
        };
        let began = Instant::now();
        let process = self.process.lock().clone();
        let lease = match (process, role, self.state.phase().instance()) {
            (Own(worker), Role::Stop, _) if worker.is_retired() => return Ok(None),
            (Own(worker), ..) => worker.lease(),
            (Shared, Role::Configure, Some(instance)) => {
                self.keep(pool.take(instance.number, &provider.run.walks).await?)
            }
            (Released, Role::Configure, Some(instance)) => {
                self.keep(pool.take_again(instance.number)?)
            }
            (Shared, Role::Stop, _) if let Some(lease) = pool.share_for_stop() => lease,
            (_, Role::Stop, _) => return Ok(None),
            (Released, ..) => return Err(ProcessError::Stopped(provider.address.clone()).into()),
            (Shared, ..) => pool.share()?,
        };
        let started = lease.worker.has_started();
        let handshake = lease.worker.handshake().await?;
        let waited = match started {
            true => Duration::ZERO,
            false => began.elapsed(),
        };
        if handshake.protocol != provider.protocol {
            if let Some(cache) = &provider.cache {
                cache.remember_protocol(pool.umask(), handshake.protocol, waited);
            }
            let error = RouteError::Protocol(provider.address.clone());
            provider.run.recorder.messages.fail(&error.to_string());
            return Err(error);
        }
        if !matches!(role, Role::Schema | Role::Stop) && self.needs_schema_call() {
            lease.worker.prime(&handshake).await;
        }
        Ok(Some(CallTarget {
            channel: handshake.channel,
            lease: Some(lease),
            role,
            shared: self.own().is_none(),
            waited,
        }))
    }

    /// Older providers set themselves up in the schema call, and some of those say that they don't.
    /// So a process gets the call whenever a direct run's would have, even if the cache answered.
    fn needs_schema_call(&self) -> bool {
        self.state.asked_for_schema() || self.provider.catalog.schema_call_is_required()
    }

    pub async fn close(&self) {
        if let Some(worker) = self.own() {
            worker.retire().await;
        }
    }
}

impl OwnProcess for Route {
    fn is_running(&self) -> bool {
        let process = self.process.lock().clone();
        match (&self.provider.upstream, process) {
            (Upstream::Pool(pool), Shared | Released) => pool.has_unconfigured(),
            _ => true,
        }
    }

    fn release(&self) -> Option<BoxFuture<'static, ()>> {
        let worker = self.own().filter(|it| it.is_sound())?;
        *self.process.lock() = Released;
        Some(Box::pin(async move { worker.retire().await }))
    }
}

impl CallTarget {
    pub fn is_gone(&self) -> bool {
        self.channel.is_closed()
    }

    pub fn process(&self) -> Option<u32> {
        self.lease.as_ref().map(|lease| lease.worker.number)
    }

    /// None if the provider is gone.
    pub async fn call(self, request: Request) -> Option<Response> {
        let gather = match self.role {
            Role::Stream => None,
            Role::Schema => Some(grpc::SCHEMA_LIMIT),
            _ => Some(grpc::INSPECTION_LIMIT),
        };
        let call = async move { self.channel.call(request, gather).await };
        let Some(mut lease) = self.lease else {
            return call.await;
        };
        let mut response = if self.shared && self.role == Role::Validate {
            // The remote cache may overtake it, and a cancelled call would spoil the process.
            let response = lease.worker.detach(call).await;
            lease.unanswered = true;
            response
        } else {
            lease.unanswered = true;
            call.await
        }?;
        if self.role == Role::Schema {
            lease.worker.had_schema_call();
        }
        if response.body().is_whole() {
            lease.unanswered = false;
        } else {
            response.body_mut().observe(lease);
        }
        Some(response)
    }
}
