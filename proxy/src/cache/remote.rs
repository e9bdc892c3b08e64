//! A store that a team shares, in Redis or S3. It holds the same sealed entries as the disk.

use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use blake3::Hash;
use futures_util::TryStreamExt;
use opendal::{ErrorKind, HttpTransporter, Operator, services};
use opendal_http_transport_reqwest::ReqwestTransport;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use super::budget::Budget;
use super::entry::SEALED_LIMIT;
use super::key::Kind;

/// All that a slow or dead store may cost a run.
const PATIENCE: Duration = Duration::from_millis(800);
const PARALLEL_UPLOADS: usize = 8;

/// Has no `Debug` or `Display`: the URL may hold a password.
#[derive(Clone)]
pub struct RemoteAddress(Url);

impl FromStr for RemoteAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|error| error.to_string())?;
        let parameters: &[&str] = match url.scheme() {
            "redis" | "rediss" => &["prefix"],
            "s3" => &["endpoint", "region"],
            _ => return Err("it must start with redis://, rediss:// or s3://".into()),
        };
        if url.host_str().is_none_or(str::is_empty) {
            return Err("it names no host or bucket".into());
        }
        if url
            .query_pairs()
            .any(|(name, _)| !parameters.contains(&&*name))
        {
            return Err(format!(
                "it takes no parameter but {}",
                parameters.join(" and ")
            ));
        }
        let address = Self(url);
        if address.0.scheme() != "s3" && address.database().is_none() {
            return Err("its path must be a database number".into());
        }
        Ok(address)
    }
}

impl RemoteAddress {
    fn parameter(&self, wanted: &str) -> Option<String> {
        self.0
            .query_pairs()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    }

    fn database(&self) -> Option<i64> {
        match self.0.path().trim_matches('/') {
            "" => Some(0),
            number => number.parse().ok(),
        }
    }

    fn operator(&self) -> opendal::Result<Operator> {
        crate::tls::install_provider();
        let (url, host) = (&self.0, self.0.host_str().unwrap_or_default());
        let decoded = |text: &str| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8_lossy()
                .into_owned()
        };
        if url.scheme() != "s3" {
            let mut redis = services::Redis::default()
                .endpoint(&format!(
                    "{}://{host}:{}",
                    url.scheme(),
                    url.port().unwrap_or(6379)
                ))
                .db(self.database().unwrap_or(0))
                .root(&self.parameter("prefix").unwrap_or_default())
                .username(&decoded(url.username()))
                .default_ttl(Kind::Schema.lifetime());
            if let Some(password) = url.password() {
                redis = redis.password(&decoded(password));
            }
            return Operator::new(redis);
        }
        let client = reqwest::Client::builder()
            .build()
            .map_err(|_| opendal::Error::new(ErrorKind::ConfigInvalid, "no HTTP client"))?;
        HttpTransporter::install_default(ReqwestTransport::new(client));
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let region = self
            .parameter("region")
            .or(variable("AWS_REGION"))
            .or(variable("AWS_DEFAULT_REGION"));
        let mut s3 = services::S3::default()
            .bucket(host)
            .root(&decoded(url.path()))
            .region(region.as_deref().unwrap_or("us-east-1"))
            .endpoint(
                &self
                    .parameter("endpoint")
                    .or(variable("AWS_ENDPOINT_URL_S3"))
                    .or(variable("AWS_ENDPOINT_URL"))
                    .unwrap_or_default(),
            );
        if variable("AWS_EC2_METADATA_DISABLED")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
        {
            s3 = s3.disable_ec2_metadata();
        }
        Operator::new(s3)
    }
}

/// The connection, made on first use and kept between a server's runs.
pub struct RemoteStore {
    address: RemoteAddress,
    read_only: bool,
    operator: OnceCell<Operator>,
}

impl RemoteStore {
    pub fn new(address: RemoteAddress, read_only: bool) -> Self {
        Self {
            address,
            read_only,
            operator: OnceCell::new(),
        }
    }

    async fn operator(&self) -> opendal::Result<&Operator> {
        self.operator
            .get_or_try_init(|| async { self.address.operator() })
            .await
    }

    async fn read(&self, name: &Hash) -> opendal::Result<Option<Vec<u8>>> {
        let read = async {
            let reader = self.operator().await?.reader(&path(name)).await?;
            let mut chunks = reader.into_stream(..).await?;
            let mut sealed = Vec::new();
            // What is cut off here fails to open, like any other damaged entry.
            while (sealed.len() as u64) < SEALED_LIMIT
                && let Some(chunk) = chunks.try_next().await?
            {
                sealed.extend_from_slice(&opendal::Buffer::to_bytes(&chunk));
            }
            Ok::<_, opendal::Error>(sealed)
        };
        match read.await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }
}

/// One run's use of the store. After its first fault the run does without.
pub struct Remote {
    store: Arc<RemoteStore>,
    budget: Budget,
    given_up: CancellationToken,
    /// A store that refuses writes may still serve reads.
    uploads_over: CancellationToken,
    fault: OnceLock<String>,
    uploads: TaskTracker,
    upload_turns: Semaphore,
}

impl Remote {
    pub fn new(store: Arc<RemoteStore>) -> Arc<Self> {
        let given_up = CancellationToken::new();
        Arc::new(Self {
            store,
            budget: Budget::new(PATIENCE),
            uploads_over: given_up.child_token(),
            given_up,
            fault: OnceLock::new(),
            uploads: TaskTracker::new(),
            upload_turns: Semaphore::new(PARALLEL_UPLOADS),
        })
    }

    /// For a caller that waits for nothing else meanwhile.
    pub async fn wait_for(&self, name: &Hash) -> Option<Vec<u8>> {
        let read = self.budget.spend(self.read(name)).await;
        if read.is_none() {
            self.give_up("is too slow");
        }
        read.flatten()
    }

    /// Without a deadline, for a caller that races it against the provider.
    pub async fn read(&self, name: &Hash) -> Option<Vec<u8>> {
        let read = self
            .given_up
            .run_until_cancelled(self.store.read(name))
            .await?;
        read.inspect_err(|error| self.give_up(describe(error)))
            .ok()?
    }

    pub fn saved(&self, time: Duration) {
        self.budget.refund(time, PATIENCE);
    }

    /// Writes in the background. None deletes the entry.
    pub fn update(self: &Arc<Self>, name: &Hash, sealed: Option<Vec<u8>>) {
        if self.store.read_only {
            return;
        }
        let (remote, path) = (self.clone(), path(name));
        self.uploads.spawn(async move {
            let upload = async {
                let _turn = remote.upload_turns.acquire().await;
                let operator = remote.store.operator().await?;
                match sealed {
                    Some(sealed) => operator.write(&path, sealed).await.map(drop),
                    None => operator.delete(&path).await,
                }
            };
            if let Some(Err(error)) = remote.uploads_over.run_until_cancelled(upload).await {
                let _ = remote.fault.set(format!(
                    "the remote cache {}, so nothing more was stored in it",
                    describe(&error)
                ));
                remote.uploads_over.cancel();
            }
        });
    }

    /// Waits for uploads while the budget lasts, and returns the run's one warning.
    pub async fn finish(&self) -> Option<String> {
        self.uploads.close();
        if !self.given_up.is_cancelled() && self.budget.spend(self.uploads.wait()).await.is_none() {
            self.give_up("is too slow");
        }
        self.given_up.cancel();
        self.fault.get().cloned()
    }

    fn give_up(&self, fault: &str) {
        let _ = self.fault.set(format!(
            "the remote cache {fault}, so this run did without it"
        ));
        self.given_up.cancel();
    }
}

/// The library's own text may quote the URL or a signed request.
fn describe(error: &opendal::Error) -> &'static str {
    match error.kind() {
        ErrorKind::PermissionDenied => "denied access",
        ErrorKind::ConfigInvalid | ErrorKind::NotFound => {
            "can't be used as configured (check its URL and credentials)"
        }
        ErrorKind::RateLimited => "is limiting requests",
        _ => "failed (check that it is up, and the credentials)",
    }
}

fn path(name: &Hash) -> String {
    format!("tfrelay-v1/{name}")
}
