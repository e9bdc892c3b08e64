//! `cache-miss`: what kept the cache from answering.

use super::{Finding, covers, grouped, matters};
use crate::profile::{CacheOutcome, MissReason, RemoteCache, RemoteState, Settings};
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
                advice: advice(reason, &Setup::of(run)),
                cost_ms: Time(lost),
            })
        });
    findings.collect()
}

/// How the run's cache was set up, as far as its profile says.
struct Setup {
    settings: Settings,
    remote: Option<RemoteCache>,
}

impl Setup {
    fn of(run: &Measured) -> Self {
        let recording = run.recording;
        let settings = recording.header.settings.clone().unwrap_or_default();
        // An old profile, or one that was cut short, has no record of the remote cache.
        let mut calls = recording.calls.iter();
        let used = settings.remote_cache || calls.any(|it| it.cache == CacheOutcome::RemoteHit);
        let assumed = used.then_some(RemoteCache {
            state: RemoteState::Fine,
            read_only: false,
        });
        let remote = recording.remote_cache.or(assumed);
        Self { settings, remote }
    }

    fn has_secret(&self) -> bool {
        self.settings.cache_secret || self.remote.is_some()
    }

    /// Why the remote cache didn't have the entry either, if there is one.
    fn remote_advice(&self) -> Option<String> {
        let RemoteCache { state, read_only } = self.remote?;
        Some(match state {
            RemoteState::Fine | RemoteState::NotAsked if read_only => {
                "The remote cache didn't have the entries either, and this run may not write to \
                 it. Have a run that may, such as the main branch's, use this provider version."
                    .into()
            }
            RemoteState::Fine | RemoteState::NotAsked => {
                "The remote cache didn't have the entries either, which is normal for the first \
                 run that needs them. If every run starts so, check that the store keeps them."
                    .into()
            }
            RemoteState::OtherSecret => {
                format!("The remote cache {state}. Give this run the secret of those who fill it.")
            }
            _ => format!("The remote cache {state}. Mend that first."),
        })
    }
}

fn advice(reason: &MissReason, setup: &Setup) -> String {
    let is_absent = matches!(reason, MissReason::NewPackage | MissReason::Expired);
    let is_fine =
        |remote: RemoteCache| matches!(remote.state, RemoteState::Fine | RemoteState::NotAsked);
    if (is_absent || !setup.remote.is_none_or(is_fine))
        && let Some(advice) = setup.remote_advice()
    {
        return advice;
    }
    let first = "That is normal for a first run or a new provider version. If every run starts so,";
    let advice = match reason {
        MissReason::Environment(names) => {
            let ignored = &setup.settings.cache_ignore_env;
            return match names.iter().find(|name| !covers(ignored, name)) {
                Some(name) => format!(
                    "If a variable changes from run to run and no provider reads it, leave it out \
                     of the key: --cache-ignore-env {name}."
                ),
                None => "This run leaves them out of the key, and the one before it didn't. Give \
                         every run the same options, and the next will hit."
                    .into(),
            };
        }
        MissReason::NewPackage => {
            let kept = match (setup.settings.server, setup.has_secret()) {
                (true, _) => "the server's cache directory and secret",
                (false, true) => "the cache directory",
                (false, false) => "the cache directory and one TFRELAY_CACHE_SECRET",
            };
            return format!("{first} keep {kept} between jobs, or use --remote-cache.");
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
        MissReason::OtherKey if setup.has_secret() => {
            "This run's TFRELAY_CACHE_SECRET is not the one that the cache was filled with. That \
             is normal once after a change; otherwise give every job the same."
        }
        MissReason::OtherKey => "Give every job that shares the cache one TFRELAY_CACHE_SECRET.",
        MissReason::Unwritable if setup.has_secret() => {
            "Point --cache-dir at a writable directory."
        }
        MissReason::Unwritable => {
            "Point --cache-dir at a writable directory, and set TFRELAY_CACHE_SECRET if the home \
             directory is read-only."
        }
    };
    advice.into()
}
