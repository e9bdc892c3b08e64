//! Which process a connection's calls go to.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::net::{TcpStream, UnixStream};
use tokio::sync::OnceCell;

use super::worker::{Lease, Worker};
use super::{Pool, Provider};
use crate::wire::grpc::{self, Channel, Request, Response};
use crate::wire::{Method, Role};

pub enum Upstream {
    Pool(Box<Pool>),
    /// The user's own process, under a debugger: never started, stopped or hurried from here.
    Debugged(DebugAddress),
}

#[derive(Clone, Debug, PartialEq)]
pub enum DebugAddress {
    Unix(PathBuf),
    Tcp(String),
}

impl DebugAddress {
    pub async fn connect(&self) -> std::io::Result<Channel> {
        let channel = match self {
            Self::Unix(path) => Channel::over(UnixStream::connect(path).await?).await,
            Self::Tcp(address) => {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                Channel::over(stream).await
            }
        };
        channel.map_err(std::io::Error::other)
    }
}

pub(super) struct Route {
    provider: Arc<Provider>,
    /// From Configure on.
    own: OnceLock<Arc<Worker>>,
    debugged: OnceCell<Channel>,
    asked_for_schema: AtomicBool,
}

/// Clearance for one call.
pub(super) struct Way {
    channel: Channel,
    lease: Option<Lease>,
    /// For the process to start.
    pub waited: Duration,
    brings_schema: bool,
}

impl Route {
    pub fn new(provider: Arc<Provider>) -> Self {
        Self {
            provider,
            own: OnceLock::new(),
            debugged: OnceCell::new(),
            asked_for_schema: false.into(),
        }
    }

    /// Notes a call from core, whether or not the cache will answer it.
    pub fn expect(&self, method: &Method) {
        self.asked_for_schema
            .fetch_or(method.role == Role::Schema, Relaxed);
    }

    pub fn has_process(&self) -> bool {
        self.own.get().is_some()
            || !matches!(&self.provider.upstream, Upstream::Pool(pool) if !pool.has_unconfigured())
    }

    /// None for a Stop with nothing to stop.
    pub async fn open(&self, role: Role) -> Result<Option<Way>, String> {
        let pool = match &self.provider.upstream {
            Upstream::Pool(pool) => pool,
            Upstream::Debugged(address) => {
                let channel = self.debugged.get_or_try_init(|| address.connect()).await;
                let channel = channel.map_err(|error| {
                    format!("the provider being debugged can't be reached: {error}")
                })?;
                return Ok(Some(Way {
                    channel: channel.clone(),
                    lease: None,
                    waited: Duration::ZERO,
                    brings_schema: false,
                }));
            }
        };
        let began = Instant::now();
        let lease = match (self.own.get(), role) {
            (Some(worker), Role::Stop) if worker.is_retired() => return Ok(None),
            (Some(worker), _) => worker.lease(),
            (None, Role::Configure) => {
                let worker = pool.claim().await?;
                self.own.get_or_init(|| worker).lease()
            }
            (None, Role::Stop) => match pool.share_for_stop() {
                Some(lease) => lease,
                None => return Ok(None),
            },
            (None, _) => pool.share()?,
        };
        let started = lease.worker().has_started();
        let handshake = lease.worker().handshake().await?;
        let waited = if started {
            Duration::ZERO
        } else {
            began.elapsed()
        };
        if handshake.protocol != self.provider.protocol {
            if let Some(cache) = &self.provider.cache {
                cache.remember_protocol(pool.umask(), handshake.protocol, waited);
            }
            let problem = format!(
                "{} changed its protocol since the last run; run the command again",
                self.provider.address
            );
            self.provider.recorder.warn(&problem);
            return Err(problem);
        }
        if !matches!(role, Role::Schema | Role::Stop) && self.needs_schema_call() {
            let request = grpc::request(handshake.protocol.schema_path(), &[]);
            lease
                .worker()
                .prime(handshake.channel.call(request, Some(grpc::SCHEMA_LIMIT)))
                .await;
        }
        Ok(Some(Way {
            channel: handshake.channel,
            lease: Some(lease),
            waited,
            brings_schema: role == Role::Schema,
        }))
    }

    /// Older providers set themselves up in the schema call, and some of those say that they don't.
    /// So a process gets the call whenever a direct run's would have, even if the cache answered.
    fn needs_schema_call(&self) -> bool {
        self.asked_for_schema.load(Relaxed) || self.provider.trimming.schema_call_is_required()
    }

    pub async fn close(&self) {
        if let Some(worker) = self.own.get() {
            worker.retire().await;
        }
    }
}

impl Way {
    pub fn process(&self) -> Option<u32> {
        self.lease.as_ref().map(|lease| lease.worker().number)
    }

    pub async fn call(self, request: Request, gather: Option<usize>) -> Option<Response> {
        let Some(mut lease) = self.lease else {
            return self.channel.call(request, gather).await;
        };
        lease.sending();
        let mut response = self.channel.call(request, gather).await?;
        if self.brings_schema {
            lease.worker().prime(async {}).await;
        }
        if response.body().is_whole() {
            lease.answered();
        } else {
            response.body_mut().observe(lease);
        }
        Some(response)
    }
}
