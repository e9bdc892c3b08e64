//! Log levels as core reads them from the environment.

use crate::environment::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Off,
}

impl Level {
    pub const SHOWN: [Self; 5] = [
        Self::Trace,
        Self::Debug,
        Self::Info,
        Self::Warn,
        Self::Error,
    ];

    pub fn name(self) -> &'static str {
        ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::SHOWN
            .into_iter()
            .chain([Self::Off])
            .find(|level| level.name().eq_ignore_ascii_case(name))
    }

    /// Core takes anything that it doesn't know, `JSON` included, for TRACE.
    fn of_setting(setting: Option<&str>) -> Self {
        setting.map_or(Self::Off, |name| Self::named(name).unwrap_or(Self::Trace))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub provider: Level,
    /// Stray output of a provider is logged as core's own.
    pub core: Level,
    pub json: bool,
}

impl Settings {
    pub fn of(environment: &Environment) -> Self {
        let core = environment.get("TF_LOG").or(environment.get("TF_LOG_CORE"));
        Self {
            provider: Level::of_setting(
                environment
                    .get("TF_LOG_PROVIDER")
                    .or(environment.get("TF_LOG")),
            ),
            core: Level::of_setting(core),
            json: core.is_some_and(|setting| setting.eq_ignore_ascii_case("json")),
        }
    }
}

/// With logging off, a provider would still format every line for core to throw away. Only each
/// subsystem's own variable stops that. The provider's own logger has its API requests, so to see
/// those it is left as in a direct run.
pub fn silence_if_off(environment: &mut Environment, address: &str, sees_requests: bool) {
    if Settings::of(environment).provider != Level::Off {
        return;
    }
    let name = address
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_uppercase()
        .replace('-', "_");
    let own = format!("PROVIDER_{name}");
    let sdk = [
        "SDK",
        "SDK_PROTO",
        "SDK_FRAMEWORK",
        "SDK_HELPER_SCHEMA",
        "SDK_MUX",
    ];
    // SDKv2 calls a provider "provider" unless it declares its address.
    let own = ["PROVIDER_PROVIDER", &own]
        .into_iter()
        .filter(|_| !sees_requests);
    for subsystem in sdk.into_iter().chain(own) {
        let variable = format!("TF_LOG_{subsystem}");
        if environment.get_os(&variable).is_none() {
            environment.set(&variable, "OFF");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silences_all_but_what_the_user_set() {
        let mut environment =
            Environment::from_iter([("TF_LOG_SDK", "debug"), ("TF_LOG_CORE", "trace")]);
        silence_if_off(&mut environment, "host/space/google-beta", false);
        assert_eq!(environment.get("TF_LOG_SDK"), Some("debug"));
        assert_eq!(environment.get("TF_LOG_PROVIDER_GOOGLE_BETA"), Some("OFF"));
    }

    #[test]
    fn silences_nothing_when_logging_is_on() {
        let mut environment = Environment::from_iter([("TF_LOG", "1")]);
        silence_if_off(&mut environment, "host/space/aws", false);
        assert_eq!(environment.iter().count(), 1);
    }
}
