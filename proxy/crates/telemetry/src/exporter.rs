//! OTLP exporters for a destination, over gRPC or HTTP, with or without TLS.

use std::path::PathBuf;
use std::time::Duration;

use http::HeaderMap;
use opentelemetry_otlp::{
    Compression, MetricExporter, Protocol, RetryPolicy, SpanExporter, WithExportConfig,
    WithHttpConfig, WithTonicConfig,
};
use opentelemetry_sdk::error::OTelSdkError;
use opentelemetry_sdk::metrics::Temporality;
use tonic::metadata::MetadataMap;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use url::Url;

/// Where one signal goes. Has no `Debug`, because headers hold credentials.
pub struct Destination {
    pub protocol: Protocol,
    /// Without user and password.
    pub url: Url,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub gzip: bool,
    pub authority: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
}

/// The libraries' set-up errors can quote a URL or a key, so they are left out.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// Without the path, in case the variable holds the key itself.
    #[error("the {0} file can't be read: {1}")]
    File(&'static str, std::io::Error),
    #[error("a client certificate and its key must be given together")]
    HalfIdentity,
    #[error("the certificates or the key are not valid PEM, or no authority is trusted")]
    Tls,
    #[error("the exporter can't be built from the OTEL_EXPORTER_OTLP_* variables")]
    Build,
    #[error("{0}")]
    Runtime(#[from] std::io::Error),
    /// A status code or a transport error; the exporter leaves out what the collector wrote.
    #[error("{0}")]
    Send(String),
}

impl From<OTelSdkError> for ExportError {
    fn from(error: OTelSdkError) -> Self {
        Self::Send(match error {
            OTelSdkError::InternalFailure(reason) => reason,
            other => other.to_string(),
        })
    }
}

/// The contents of a destination's PEM files.
struct Tls {
    authority: Option<Vec<u8>>,
    certificate_and_key: Option<(Vec<u8>, Vec<u8>)>,
}

impl Destination {
    /// Scheme, host and port: a path or a query can hold a token.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn span_exporter(&self) -> Result<SpanExporter, ExportError> {
        let builder = SpanExporter::builder();
        let exporter = match self.protocol {
            Protocol::Grpc => self.over_grpc(builder.with_tonic())?.build(),
            _ => self.over_http(builder.with_http())?.build(),
        };
        exporter.or(Err(ExportError::Build))
    }

    pub fn metric_exporter(&self, temporality: Temporality) -> Result<MetricExporter, ExportError> {
        let builder = MetricExporter::builder().with_temporality(temporality);
        let exporter = match self.protocol {
            Protocol::Grpc => self.over_grpc(builder.with_tonic())?.build(),
            _ => self.over_http(builder.with_http())?.build(),
        };
        exporter.or(Err(ExportError::Build))
    }

    fn over_grpc<B>(&self, mut builder: B) -> Result<B, ExportError>
    where
        B: WithTonicConfig + WithExportConfig,
    {
        let mut endpoint = Endpoint::from_shared(self.origin()).or(Err(ExportError::Build))?;
        if let Some(tls) = self.tls()? {
            let mut config = match tls.authority {
                Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some((certificate, key)) = tls.certificate_and_key {
                config = config.identity(Identity::from_pem(certificate, key));
            }
            endpoint = endpoint.tls_config(config).or(Err(ExportError::Tls))?;
        }
        if self.gzip {
            builder = builder.with_compression(Compression::Gzip);
        }
        Ok(builder
            .with_channel(endpoint.timeout(self.timeout).connect_lazy())
            .with_metadata(MetadataMap::from_headers(self.headers.clone()))
            .with_retry_policy(retries())
            .with_timeout(self.timeout))
    }

    fn over_http<B>(&self, mut builder: B) -> Result<B, ExportError>
    where
        B: WithHttpConfig + WithExportConfig,
    {
        // The exporter's own `with_headers` would percent-decode the values a second time.
        let mut client = reqwest::Client::builder()
            .default_headers(self.headers.clone())
            // A redirect would take the headers to another host.
            .redirect(reqwest::redirect::Policy::none())
            .timeout(self.timeout);
        if let Some(tls) = self.tls()? {
            if let Some(pem) = tls.authority {
                let roots = reqwest::Certificate::from_pem_bundle(&pem);
                let roots = roots.ok().filter(|roots| !roots.is_empty());
                client = client.tls_certs_only(roots.ok_or(ExportError::Tls)?);
            }
            if let Some((certificate, key)) = tls.certificate_and_key {
                let identity = reqwest::Identity::from_pem(&[certificate, key].join(&b'\n'));
                client = client.identity(identity.or(Err(ExportError::Tls))?);
            }
        } else {
            // Otherwise the client loads the system's authorities, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        if self.gzip {
            builder = builder.with_compression(Compression::Gzip);
        }
        Ok(builder
            .with_http_client(client.build().or(Err(ExportError::Tls))?)
            .with_protocol(Protocol::HttpBinary)
            .with_endpoint(self.url.as_str())
            .with_retry_policy(retries())
            .with_timeout(self.timeout))
    }

    fn tls(&self) -> Result<Option<Tls>, ExportError> {
        // reqwest needs a provider even for plain HTTP.
        tfrelay_platform::tls::install_provider();
        if self.url.scheme() != "https" {
            return Ok(None);
        }
        let read = |what, path: &Option<PathBuf>| {
            let contents = path.as_ref().map(std::fs::read).transpose();
            contents.map_err(|error| ExportError::File(what, error))
        };
        let certificate = read("client certificate", &self.client_certificate)?;
        let key = read("client key", &self.client_key)?;
        if certificate.is_some() != key.is_some() {
            return Err(ExportError::HalfIdentity);
        }
        Ok(Some(Tls {
            authority: read("CA certificate", &self.authority)?,
            certificate_and_key: certificate.zip(key),
        }))
    }
}

/// Short enough that a refused connection is reported as such before the run stops waiting.
fn retries() -> RetryPolicy {
    RetryPolicy::recommended()
        .with_max_retries(2)
        .with_initial_delay(Duration::from_millis(50))
        .with_max_jitter(Duration::from_millis(25))
}
