//! `cache-miss`: what kept the cache from answering.

use super::{Finding, grouped, matters};
use crate::profile::MissReason;
use crate::report::measure::{Measured, span};
use crate::report::units::{Time, counted, listed, short_provider};

pub fn find(run: &Measured) -> Vec<Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        Some((&call.provider, call.miss.as_ref()?))
    });
    let findings = groups
        .into_iter()
        .filter_map(|((provider, reason), calls)| {
            // A hit would not have spared the run the calls and the work of core beside them.
            let lost = run.activity.charged(calls.iter().map(|call| span(call)));
            let provider = short_provider(provider);
            matters(lost, run).then(|| Finding {
                id: "cache-miss",
                subject: match reason {
                    MissReason::Environment(names) => {
                        format!("{provider}: {}", listed(names.iter().cloned(), names.len()))
                    }
                    _ => provider.into(),
                },
                evidence: format!(
                    "{} missed the cache and cost {}, because {reason}.",
                    counted(calls.len() as u64, "call"),
                    Time(lost),
                ),
                advice: advice(reason),
                cost_ms: Time(lost),
            })
        });
    findings.collect()
}

fn advice(reason: &MissReason) -> String {
    let advice = match reason {
        MissReason::Environment(names) => {
            return format!(
                "If a variable changes from run to run and no provider reads it, leave it out of \
                 the key: --cache-ignore-env {}.",
                names.first().map_or("NAME", String::as_str),
            );
        }
        MissReason::NewPackage => {
            "That is normal for a first run or a new provider version. If every run starts so, \
             keep --cache-dir and TFRELAY_CACHE_SECRET between jobs, or use --remote-cache."
        }
        MissReason::NewRequest => {
            "That is normal after an edit. If nothing was edited, look for an argument that \
             differs on every run, such as a build number or a time."
        }
        MissReason::Configuration => {
            "Look for a provider argument that differs on every run, such as a session name, a \
             short-lived token or a default tag with a build number."
        }
        MissReason::Paths => {
            "Look for a file that is named in the configuration and written anew for every run."
        }
        MissReason::Expired => {
            "The next run will hit again. If runs here are rare, --remote-cache lets them use \
             the entries of other machines."
        }
        MissReason::Damaged => {
            "The entries have been written again. If this recurs, check the disk, and that all \
             who share the cache run one version of tfrelay."
        }
        MissReason::OtherKey => "Give every job that shares the cache one TFRELAY_CACHE_SECRET.",
        MissReason::Unwritable => {
            "Point --cache-dir at a writable directory, and set TFRELAY_CACHE_SECRET if the home \
             directory is read-only."
        }
    };
    advice.into()
}
