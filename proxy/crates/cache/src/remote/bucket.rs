//! Entries in S3, Google Cloud Storage or Azure Blob Storage.

use futures_util::TryStreamExt;
use opendal::{ErrorKind, HttpTransporter, Operator, services};
use opendal_http_transport_reqwest::ReqwestTransport;
use reqsign_core::ProvideCredentialChain;
use tfrelay_profile::RemoteState;
use tokio::sync::{OnceCell, watch};

use super::address::RemoteAddress;
use super::azure::AzureCredentials;
use super::credentials::Credentials;
use crate::entry::SEALED_LIMIT;

/// The client, made on first use and kept between a server's runs, with its credentials.
pub struct BucketClient {
    address: RemoteAddress,
    operator: OnceCell<Operator>,
    /// How many are running.
    pub credential_processes: watch::Sender<usize>,
}

impl BucketClient {
    pub fn new(address: &RemoteAddress) -> Self {
        Self {
            address: address.clone(),
            operator: OnceCell::new(),
            credential_processes: watch::Sender::new(0),
        }
    }

    pub async fn read(&self, path: &str) -> Result<Option<Vec<u8>>, RemoteState> {
        let operator = self.operator().await?;
        let read = async {
            let mut chunks = operator.reader(path).await?.into_stream(..).await?;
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
            read => read.map(Some).map_err(state_of),
        }
    }

    /// None deletes the entry.
    pub async fn update(&self, path: &str, sealed: Option<Vec<u8>>) -> Result<(), RemoteState> {
        let operator = self.operator().await?;
        match sealed {
            Some(sealed) => operator.write(path, sealed).await.map(drop),
            None => operator.delete(path).await,
        }
        .map_err(state_of)
    }

    async fn operator(&self) -> Result<&Operator, RemoteState> {
        let make = || async {
            let (address, processes) = (self.address.clone(), self.credential_processes.clone());
            // This reads the system's certificates.
            let making = tokio::task::spawn_blocking(move || operator(&address, processes));
            making.await.unwrap_or(Err(RemoteState::Failed))
        };
        self.operator.get_or_try_init(make).await
    }
}

fn operator(
    address: &RemoteAddress,
    processes: watch::Sender<usize>,
) -> Result<Operator, RemoteState> {
    tfrelay_platform::tls::install_provider();
    let client = reqwest::Client::builder().build();
    let client = client.map_err(|_| RemoteState::Misconfigured)?;
    HttpTransporter::install_default(ReqwestTransport::new(client));
    let name = address.0.host_str().unwrap_or_default();
    let root = percent_encoding::percent_decode_str(address.0.path()).decode_utf8_lossy();
    match address.0.scheme() {
        "gs" => Operator::new(gcs(address).bucket(name).root(&root)),
        "azblob" => Operator::new(azblob(address, processes)?.container(name).root(&root)),
        _ => Operator::new(s3(address, processes).bucket(name).root(&root)),
    }
    .map_err(state_of)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The URL's parameter, or else the first of these variables that has a value.
fn setting(address: &RemoteAddress, parameter: &str, variables: &[&str]) -> Option<String> {
    let from_environment = || variables.iter().copied().find_map(variable);
    address.parameter(parameter).or_else(from_environment)
}

fn gcs(address: &RemoteAddress) -> services::Gcs {
    let gcs = services::Gcs::default().endpoint(&address.parameter("endpoint").unwrap_or_default());
    // The google provider and the gcs backend take a token from there too.
    match variable("GOOGLE_OAUTH_ACCESS_TOKEN") {
        Some(token) => gcs.token(token).disable_vm_metadata(),
        None => gcs,
    }
}

fn azblob(
    address: &RemoteAddress,
    processes: watch::Sender<usize>,
) -> Result<services::Azblob, RemoteState> {
    let account = setting(address, "account", &["AZURE_STORAGE_ACCOUNT_NAME"]);
    let account = account.ok_or(RemoteState::Misconfigured)?;
    let usual = format!("https://{account}.blob.core.windows.net");
    let endpoint = address.parameter("endpoint").unwrap_or(usual);
    let credentials = AzureCredentials::new(&account, processes);
    Ok(services::Azblob::default()
        .endpoint(&endpoint)
        .account_name(&account)
        .credential_provider_chain(ProvideCredentialChain::new().push(credentials)))
}

fn s3(address: &RemoteAddress, processes: watch::Sender<usize>) -> services::S3 {
    let region = setting(address, "region", &["AWS_REGION", "AWS_DEFAULT_REGION"]);
    let endpoint_variables = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"];
    let endpoint = setting(address, "endpoint", &endpoint_variables);
    let use_metadata_service = !variable("AWS_EC2_METADATA_DISABLED")
        .is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let credentials = Credentials::new(use_metadata_service, processes);
    services::S3::default()
        .region(region.as_deref().unwrap_or("us-east-1"))
        .endpoint(&endpoint.unwrap_or_default())
        .credential_provider_chain(ProvideCredentialChain::new().push(credentials))
}

/// The library's own text may quote the URL or a signed request.
fn state_of(error: opendal::Error) -> RemoteState {
    let first: &(dyn std::error::Error + 'static) = &error;
    let mut causes = std::iter::successors(Some(first), |cause| cause.source());
    let state_of_cause = |cause: &(dyn std::error::Error + 'static)| {
        if cause.is::<reqsign_core::Error>() {
            return Some(RemoteState::Misconfigured);
        }
        let request = cause.downcast_ref::<reqwest::Error>()?;
        request.is_connect().then_some(RemoteState::Unreachable)
    };
    match error.kind() {
        ErrorKind::PermissionDenied => RemoteState::Denied,
        ErrorKind::ConfigInvalid | ErrorKind::NotFound => RemoteState::Misconfigured,
        ErrorKind::RateLimited => RemoteState::RateLimited,
        _ => causes.find_map(state_of_cause).unwrap_or_default(),
    }
}
