//! The standard `OTEL_*` variables, read from one run's environment.
//!
//! As the specification asks, a value that can't be understood is reported and treated as unset.
//! A problem names its variable and never quotes it: endpoints and headers hold credentials.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::Protocol::{Grpc, HttpBinary};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::Temporality;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use opentelemetry_sdk::trace::Sampler;
use percent_encoding::percent_decode_str;
use tfrelay_platform::Environment;
use url::Url;

use super::exporter::Destination;

#[derive(Default)]
pub struct TelemetrySettings {
    pub traces: Option<TraceSettings>,
    pub metrics: Option<MetricSettings>,
    /// How long the end of the run waits for a batch, if the user has said.
    pub flush_timeout: Option<Duration>,
    pub problems: Vec<String>,
}

pub struct TraceSettings {
    pub destination: Destination,
    pub resource: Resource,
    pub sampler: Sampler,
    pub parent: Context,
}

pub struct MetricSettings {
    pub destination: Destination,
    pub resource: Resource,
    pub temporality: Temporality,
    pub interval: Duration,
}

impl TelemetrySettings {
    pub fn read(environment: &Environment) -> Self {
        let mut parser = VariableParser {
            environment,
            problems: Vec::new(),
        };
        let disabled = environment.get("OTEL_SDK_DISABLED");
        if disabled.is_some_and(|value| value.trim().eq_ignore_ascii_case("true")) {
            return Self::default();
        }
        let (traces, metrics) = (parser.traces(), parser.metrics());
        let flush_timeout = (traces.is_some() || metrics.is_some())
            .then(|| parser.parse("OTEL_BSP_EXPORT_TIMEOUT", MILLISECONDS, milliseconds));
        Self {
            traces,
            metrics,
            flush_timeout: flush_timeout.flatten(),
            problems: parser.problems,
        }
    }
}

struct VariableParser<'a> {
    environment: &'a Environment,
    problems: Vec<String>,
}

impl VariableParser<'_> {
    fn traces(&mut self) -> Option<TraceSettings> {
        Some(TraceSettings {
            destination: self.destination("TRACES")?,
            resource: self.resource(None),
            sampler: self.sampler(),
            parent: self.parent(),
        })
    }

    fn metrics(&mut self) -> Option<MetricSettings> {
        let destination = self.destination("METRICS")?;
        // Runs are short, so by default they send deltas, which add up in series that all runs
        // share. A cumulative series needs a single writer, hence an instance ID for each run.
        let temporality = self.parse(
            "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE",
            "delta, cumulative or lowmemory",
            |text| match text.to_ascii_lowercase().as_str() {
                "delta" | "lowmemory" => Some(Temporality::Delta),
                "cumulative" => Some(Temporality::Cumulative),
                _ => None,
            },
        );
        let instance = (temporality == Some(Temporality::Cumulative))
            .then(|| format!("{:016x}", getrandom::u64().unwrap_or_default()));
        let interval = self.parse("OTEL_METRIC_EXPORT_INTERVAL", MILLISECONDS, milliseconds);
        Some(MetricSettings {
            destination,
            resource: self.resource(instance),
            temporality: temporality.unwrap_or(Temporality::Delta),
            interval: interval.unwrap_or(Duration::from_secs(60)),
        })
    }

    fn destination(&mut self, signal: &str) -> Option<Destination> {
        let environment = self.environment;
        let variable = |option: &str| {
            let own = format!("OTEL_EXPORTER_OTLP_{signal}_{option}");
            let general = || format!("OTEL_EXPORTER_OTLP_{option}");
            environment.get_os(&own).map_or_else(general, |_| own)
        };
        let endpoint = variable("ENDPOINT");
        environment.get_os(&endpoint)?;
        if !self.exports_otlp(signal) {
            return None;
        }

        let protocols = [("grpc", Grpc), ("http/protobuf", HttpBinary)];
        let protocol = (self.choose(&variable("PROTOCOL"), &protocols)).unwrap_or(HttpBinary);
        let insecure = self.choose(&variable("INSECURE"), &[("true", true), ("false", false)]);
        let mut url = self.parse(&endpoint, "an http:// or https:// URL", |text| {
            let text = match (text.contains("://"), protocol, insecure) {
                (false, Grpc, Some(true)) => format!("http://{text}"),
                (false, Grpc, _) => format!("https://{text}"),
                _ => text.to_owned(),
            };
            (Url::parse(&text).ok()).filter(|url| matches!(url.scheme(), "http" | "https"))
        })?;
        if protocol == HttpBinary && endpoint == "OTEL_EXPORTER_OTLP_ENDPOINT" {
            let base = url.path().trim_end_matches('/');
            url.set_path(&format!("{base}/v1/{}", signal.to_ascii_lowercase()));
        }

        let headers = self.parse(&variable("HEADERS"), PAIRS, headers);
        let mut headers = headers.unwrap_or_default();
        if let Some(credentials) = take_credentials(&mut url) {
            headers.entry(AUTHORIZATION).or_insert(credentials);
        }
        let timeout = self.parse(&variable("TIMEOUT"), MILLISECONDS, milliseconds);
        let gzip = self.choose(&variable("COMPRESSION"), &[("gzip", true), ("none", false)]);
        let file = |option| environment.get_os(&variable(option)).map(PathBuf::from);
        Some(Destination {
            protocol,
            url,
            headers,
            timeout: timeout.unwrap_or(Duration::from_secs(10)),
            gzip: gzip.unwrap_or(false),
            authority: file("CERTIFICATE"),
            client_certificate: file("CLIENT_CERTIFICATE"),
            client_key: file("CLIENT_KEY"),
        })
    }

    fn exports_otlp(&mut self, signal: &str) -> bool {
        let name = format!("OTEL_{signal}_EXPORTER");
        let chosen = self.parse(&name, "otlp or none", |text| {
            let lists = |name| (text.split(',')).any(|one| one.trim().eq_ignore_ascii_case(name));
            (lists("otlp") || lists("none")).then(|| lists("otlp"))
        });
        // Someone who asked for another exporter has not asked for this one.
        chosen.unwrap_or(self.environment.get_os(&name).is_none())
    }

    fn resource(&mut self, instance: Option<String>) -> Resource {
        let given = self.parse("OTEL_RESOURCE_ATTRIBUTES", PAIRS, pairs);
        let given = given.into_iter().flatten();
        let service = self.environment.get("OTEL_SERVICE_NAME");
        Resource::builder_empty()
            .with_detector(Box::new(TelemetryResourceDetector))
            .with_service_name("tfrelay")
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .with_attributes(instance.map(|id| KeyValue::new("service.instance.id", id)))
            .with_attributes(given.map(|(name, value)| KeyValue::new(name, value)))
            .with_attributes(service.map(|name| KeyValue::new("service.name", name.to_owned())))
            .build()
    }

    fn sampler(&mut self) -> Sampler {
        let samplers = [
            ("always_on", (false, Some(Sampler::AlwaysOn))),
            ("always_off", (false, Some(Sampler::AlwaysOff))),
            ("traceidratio", (false, None)),
            ("parentbased_always_on", (true, Some(Sampler::AlwaysOn))),
            ("parentbased_always_off", (true, Some(Sampler::AlwaysOff))),
            ("parentbased_traceidratio", (true, None)),
        ];
        let chosen = self.choose("OTEL_TRACES_SAMPLER", &samplers);
        let (follows_parent, fixed) = chosen.unwrap_or((true, Some(Sampler::AlwaysOn)));
        let sampler = fixed.unwrap_or_else(|| {
            let ratio = self.parse("OTEL_TRACES_SAMPLER_ARG", "a number from 0 to 1", |text| {
                (text.parse().ok()).filter(|ratio| (0.0..=1.0).contains(ratio))
            });
            Sampler::TraceIdRatioBased(ratio.unwrap_or(1.0))
        });
        if follows_parent {
            Sampler::ParentBased(Box::new(sampler))
        } else {
            sampler
        }
    }

    fn parent(&mut self) -> Context {
        let state = self.environment.get("TRACESTATE").unwrap_or_default();
        let parent = self.parse("TRACEPARENT", "a W3C trace context", |text| {
            let carrier = HashMap::from([
                ("traceparent".to_owned(), text.to_owned()),
                ("tracestate".to_owned(), state.trim().to_owned()),
            ]);
            let parent =
                TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
            parent.has_active_span().then_some(parent)
        });
        parent.unwrap_or_default()
    }

    fn choose<T: Clone>(&mut self, name: &str, choices: &[(&str, T)]) -> Option<T> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        self.parse(name, &names.join(" or "), |text| {
            let chosen = (choices.iter()).find(|(name, _)| name.eq_ignore_ascii_case(text));
            chosen.map(|(_, value)| value.clone())
        })
    }

    fn parse<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let text = self.environment.get_os(name)?.to_str();
        let value = text.and_then(|text| parse(text.trim()));
        if value.is_none() {
            self.problems.push(format!("{name} is not {expected}"));
        }
        value
    }
}

const MILLISECONDS: &str = "a number of milliseconds";
const PAIRS: &str = "a list of name=value pairs";

/// Zero means no limit, for which a year does as well.
fn milliseconds(text: &str) -> Option<Duration> {
    Some(match text.parse::<u32>().ok()? {
        0 => Duration::from_secs(365 * 24 * 3600),
        number => Duration::from_millis(number.into()),
    })
}

fn pairs(text: &str) -> Option<Vec<(String, String)>> {
    let decode = |part: &str| Some(percent_decode_str(part.trim()).decode_utf8().ok()?.into());
    let pair = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        Some((decode(name)?, decode(value)?))
    };
    let listed = text.split(',').filter(|pair| !pair.trim().is_empty());
    listed.map(pair).collect()
}

fn headers(text: &str) -> Option<HeaderMap> {
    let header = |(name, value): (String, String)| {
        Some((HeaderName::try_from(name).ok()?, sensitive(value)?))
    };
    pairs(text)?.into_iter().map(header).collect()
}

/// Turns a URL's user and password into a header, which keeps them out of error messages.
fn take_credentials(url: &mut Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let both = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let both: Vec<u8> = percent_decode_str(&both).collect();
    url.set_password(None).and(url.set_username("")).ok()?;
    sensitive(format!("Basic {}", STANDARD.encode(both)))
}

fn sensitive(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
