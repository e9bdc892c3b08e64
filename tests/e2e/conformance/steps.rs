//! The steps that scenarios are made of. Each compares a command direct and relayed, and asserts
//! which way tfrelay took, so that no comparison passes by being direct twice.

use tfrelay_tests::{Comparison, Outcome, Profile, Project};

pub const APPLY: &str = "apply -auto-approve -no-color";
pub const DESTROY: &str = "destroy -auto-approve -no-color";
pub const PLAN: &str = "plan -detailed-exitcode -no-color";

pub trait Steps {
    /// Relayed, with every provider's schema trimmed.
    fn trimmed(&self, arguments: &str) -> Outcome;

    /// Relayed, with a schema served whole for a reason that holds this text.
    fn whole(&self, arguments: &str, because: &str) -> Outcome;

    /// Run direct, for a reason that holds this text.
    fn unrelayed(&self, arguments: &str, because: &str) -> Outcome;
}

impl Steps for Project {
    #[track_caller]
    fn trimmed(&self, arguments: &str) -> Outcome {
        let Comparison {
            relayed, profile, ..
        } = self.compare(arguments);
        assert_trimmed(&profile, arguments);
        relayed
    }

    #[track_caller]
    fn whole(&self, arguments: &str, because: &str) -> Outcome {
        let Comparison {
            relayed, profile, ..
        } = self.compare(arguments);
        let reasons = whole_reasons(&profile);
        assert!(
            reasons.iter().any(|reason| reason.contains(because)),
            "{arguments}: {reasons:?}"
        );
        relayed
    }

    #[track_caller]
    fn unrelayed(&self, arguments: &str, because: &str) -> Outcome {
        let Comparison {
            relayed, profile, ..
        } = self.compare_unrelayed("", arguments);
        let reason = profile.direct_reason();
        assert!(
            reason.is_some_and(|reason| reason.contains(because)),
            "{arguments}: {reason:?}"
        );
        relayed
    }
}

pub fn whole_reasons(profile: &Profile) -> Vec<&str> {
    let schemas = profile.records("schema").into_iter();
    schemas
        .filter_map(|schema| schema["whole_because"].as_str())
        .collect()
}

#[track_caller]
pub fn assert_trimmed(profile: &Profile, arguments: &str) {
    let reasons = whole_reasons(profile);
    assert!(
        profile.was_trimmed() && reasons.is_empty(),
        "{arguments} was not trimmed: {reasons:?}"
    );
}
