//! Log levels as core reads them from the environment.

use strum::{EnumString, IntoStaticStr};
use tfrelay_platform::Environment;
use tfrelay_profile::ProviderAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, EnumString)]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    Off,
}

impl Level {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// No entry has the level `OFF`.
    pub fn of_entry(name: &str) -> Option<Self> {
        name.parse().ok().filter(|level| *level != Self::Off)
    }

    /// Core takes anything that it doesn't know, `JSON` included, for TRACE.
    fn of_setting(setting: Option<&str>) -> Self {
        setting.map_or(Self::Off, |name| name.parse().unwrap_or(Self::Trace))
    }
}

pub struct LogSettings {
    pub provider: Level,
    /// Stray output of a provider is logged as core's own.
    pub core: Level,
    pub json: bool,
}

impl LogSettings {
    pub fn of(environment: &Environment) -> Self {
        let both = environment.get("TF_LOG");
        let core = both.or(environment.get("TF_LOG_CORE"));
        Self {
            provider: Level::of_setting(environment.get("TF_LOG_PROVIDER").or(both)),
            core: Level::of_setting(core),
            json: core.is_some_and(|setting| setting.eq_ignore_ascii_case("json")),
        }
    }
}

/// With logging off, a provider would still format every line for core to throw away. Only each
/// subsystem's own variable stops that. The provider's own logger has its API requests, so to see
/// those it is left as in a direct run.
pub fn silence_if_off(
    environment: &mut Environment,
    address: &ProviderAddress,
    sees_requests: bool,
) {
    if LogSettings::of(environment).provider != Level::Off {
        return;
    }
    let name = address.short_name().to_uppercase().replace('-', "_");
    let own = format!("PROVIDER_{name}");
    let mut subsystems = vec![
        "SDK",
        "SDK_PROTO",
        "SDK_FRAMEWORK",
        "SDK_HELPER_SCHEMA",
        "SDK_MUX",
    ];
    if !sees_requests {
        // SDKv2 calls a provider "provider" unless it declares its address.
        subsystems.extend(["PROVIDER_PROVIDER", &own]);
    }
    for subsystem in subsystems {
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
        silence_if_off(&mut environment, &"host/space/google-beta".into(), false);
        assert_eq!(environment.get("TF_LOG_SDK"), Some("debug"));
        assert_eq!(environment.get("TF_LOG_PROVIDER_GOOGLE_BETA"), Some("OFF"));
    }

    #[test]
    fn silences_nothing_when_logging_is_on() {
        let mut environment = Environment::from_iter([("TF_LOG", "1")]);
        silence_if_off(&mut environment, &"host/space/aws".into(), false);
        assert_eq!(environment.iter().count(), 1);
    }
}
