//! Some providers log their requests only under `TF_LOG`. This turns that on for them, and keeps what
//! it adds out of the user's own log.

use tfrelay_known_providers::{KnownProvider, RequestLogForm};
use tfrelay_platform::Environment;
use tfrelay_profile::ProviderAddress;

use super::level::{Level, LogSettings};

/// The lines of one process that it would not have written in a direct run.
#[derive(Default)]
pub struct UnaskedLines {
    is_in_dump: bool,
    /// The last one was too long, and more of it follows.
    is_in_line: bool,
}

impl UnaskedLines {
    /// None unless this provider needs its logging turned on. The SDK looks at `TF_LOG` alone, and
    /// takes a value that it doesn't know for TRACE.
    pub fn of(environment: &Environment, address: &ProviderAddress) -> Option<Self> {
        let form = KnownProvider::of(address).request_log;
        let level = environment.get("TF_LOG").unwrap_or_default().to_uppercase();
        let is_quiet = ["", "INFO", "WARN", "ERROR"].contains(&&*level);
        let needs_it = matches!(form, RequestLogForm::Google | RequestLogForm::Kubernetes);
        (needs_it && is_quiet).then(Self::default)
    }

    /// Call it with every line, in order.
    pub fn holds(&mut self, line: &[u8]) -> bool {
        let text = line.trim_ascii_end();
        let headings: [&[u8]; 2] = [b" API Request Details:", b" API Response Details:"];
        self.is_in_dump |= headings.iter().any(|heading| text.ends_with(heading));
        let is_unasked = self.is_in_dump
            || self.is_in_line
            || text.ends_with(b"Enabling HTTP requests/responses tracing")
            // Some versions of the SDK wrap a whole dump in one line of JSON.
            || (headings.into_iter().chain([&b"\"tf_http_op_type\""[..]]))
                .any(|mark| memchr::memmem::find(text, mark).is_some());
        self.is_in_dump &= text != [b'-'; 53];
        self.is_in_line = is_unasked && !line.ends_with(b"\n");
        is_unasked
    }
}

/// Changes a provider's own environment, if it needs that to log its requests.
pub fn turn_on(environment: &mut Environment, address: &ProviderAddress) {
    if UnaskedLines::of(environment, address).is_none() {
        return;
    }
    let asked = LogSettings::of(environment);
    environment.set("TF_LOG", "DEBUG");
    // Every other logger in the provider that follows TF_LOG looks here first.
    environment.set("TF_LOG_PROVIDER", asked.provider.name());
    if (asked.provider, asked.core) != (Level::Off, Level::Off) {
        return;
    }
    // Its children inherit these variables, and one that gets credentials may run core.
    environment.set("TF_LOG_PATH", "/dev/null");
    // Manifests need this. It adds lines of every kind, so it is only for a log that nobody reads.
    if KnownProvider::of(address).request_log == RequestLogForm::Kubernetes {
        environment.set("TF_LOG_PROVIDER_KUBERNETES", "TRACE");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turned_on(provider: &str, variables: &[(&str, &str)]) -> String {
        let mut environment = Environment::from_iter(variables.iter().copied());
        let address = format!("registry.terraform.io/hashicorp/{provider}");
        turn_on(&mut environment, &address.as_str().into());
        let variables = environment.iter();
        let variables =
            variables.map(|(name, value)| format!("{}={}", name.display(), value.display()));
        Vec::from_iter(variables).join(" ")
    }

    #[test]
    fn changes_only_what_the_provider_needs() {
        assert_eq!(turned_on("aws", &[]), "");
        assert_eq!(turned_on("google", &[("TF_LOG", "json")]), "TF_LOG=json");
        assert_eq!(
            turned_on("google", &[("TF_LOG_PATH", "mine")]),
            "TF_LOG=DEBUG TF_LOG_PATH=/dev/null TF_LOG_PROVIDER=OFF"
        );
        assert!(turned_on("kubernetes", &[]).ends_with("TF_LOG_PROVIDER_KUBERNETES=TRACE"));
        assert_eq!(
            turned_on("kubernetes", &[("TF_LOG", "info")]),
            "TF_LOG=DEBUG TF_LOG_PROVIDER=INFO"
        );
    }

    #[test]
    fn hides_the_dumps_and_nothing_else() {
        let shown = |text: &'static str| {
            let mut unasked = UnaskedLines::default();
            String::from_iter(
                text.split_inclusive('\n')
                    .filter(|it| !unasked.holds(it.as_bytes())),
            )
        };
        let google = shown(include_str!("requests/samples/google-dumps.log"));
        assert!(google.contains("Creating new Topic") && google.contains("Dismissed an error"));
        assert!(
            !["Details:", "Host: ", "200 OK", "---"]
                .iter()
                .any(|it| google.contains(it))
        );
        assert_eq!(
            shown(r#"{"@message":"Google API Request Details:\n---\nsecret"}"#),
            ""
        );
        let refusals = include_str!("requests/samples/google-refusals.log");
        assert_eq!(shown(refusals), refusals);
        let kubernetes = shown(include_str!("requests/samples/kubernetes.log"));
        assert!(kubernetes.ends_with("Reading config map busy-canary\n"));
        assert_eq!(kubernetes.lines().count(), 1);
    }

    #[test]
    fn hides_all_of_a_line_that_comes_in_pieces() {
        let mut unasked = UnaskedLines::default();
        let pieces = [
            r#"{"tf_http_op_type":"response","body":"a"#,
            "b",
            "c\"}\n",
            "next\n",
        ];
        assert_eq!(
            pieces.map(|it| unasked.holds(it.as_bytes())),
            [true, true, true, false]
        );
    }
}
