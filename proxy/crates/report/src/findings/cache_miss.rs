//! `cache-miss`: what kept the cache from answering.

use tfrelay_profile::{
    CacheOutcome, Command, MissReason, Phase, ProviderAddress, RemoteCache, RemoteState,
};

use super::{Finding, Kind, covers, grouped, is_decided, matters};
use crate::measure::{Measured, span, work_span};
use crate::units::{Time, counted, listed, short_provider};

/// Parts of the names of variables that steer a provider, which no advice may say to ignore.
const PROVIDER_WORDS: &[&str] = &[
    "AWS_",
    "ARM_",
    "AZURE_",
    "CLOUDSDK_",
    "GOOGLE_",
    "KUBE",
    "OCI_",
    "VAULT_",
    "ENDPOINT",
    "PROXY",
    "REGION",
    "TF_VAR_",
];

pub fn find(run: &Measured) -> impl Iterator<Item = Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        // No edit changes the request for a schema. Another run was still fetching the first.
        let reason = match call.miss.as_ref()? {
            MissReason::NewRequest if call.phase == Phase::Schema => &MissReason::NewPackage,
            reason => reason,
        };
        Some((&call.provider, reason))
    });
    groups
        .into_iter()
        .filter_map(|((provider, reason), calls)| {
            // A hit would not have spared the run the calls and the work of core beside them.
            let lost = run.activity.charged(calls.iter().map(|call| span(call)));
            let provider = short_provider(provider);
            matters(lost, run).then(|| Finding {
                id: Kind::CacheMiss,
                subject: match reason {
                    MissReason::Environment(names) => {
                        format!("{provider}: {}", listed(names.iter().cloned(), names.len()))
                    }
                    _ => provider.into(),
                },
                evidence: format!(
                    "{} to {provider} missed the cache and cost {}, because {reason}.",
                    counted(calls.len() as u64, "call"),
                    Time(lost),
                ),
                advice: advice(reason, run),
                cost_ms: Time(lost),
            })
        })
}

/// What the cache keeps only on the user's word. A command that configures the provider starts it
/// anyway, so there only a slow schema counts.
pub fn untrusted(run: &Measured) -> impl Iterator<Item = Finding> {
    let settings = &run.settings;
    let options = [
        &*settings.trust_cache,
        &settings.no_trust_cache,
        &settings.cache_exclude,
    ];
    let is_validation = run.recording.header.command() == Command::Validate;
    let spared = if is_validation { span } else { work_span };
    let groups = grouped(&run.recording.calls, |call| {
        let validates = call.phase == Phase::Validation && call.largest_set.is_none();
        let is_kept = call.phase == Phase::Schema || (is_validation && validates);
        (is_kept && call.cache == CacheOutcome::Live).then_some(&call.provider)
    });
    groups.into_iter().filter_map(move |(provider, calls)| {
        let lost = run.activity.charged(calls.iter().map(|it| spared(it)));
        (!is_decided(run, &options, calls[0]) && matters(lost, run)).then(|| Finding {
            id: Kind::CacheMiss,
            subject: short_provider(provider).into(),
            evidence: format!(
                "{} cost {}. By default no validation is kept for the next run, and no schema of \
                 a provider that tfrelay doesn't know.",
                counted(calls.len() as u64, "call"),
                Time(lost),
            ),
            advice: format!(
                "Pass --trust-cache {}, unless this provider's schema or validators depend on the \
                 clock or the network.",
                ProviderAddress::from(&**provider).short_name(),
            ),
            cost_ms: Time(lost),
        })
    })
}

/// Why the remote cache didn't have the entry either, if that is to the point.
fn remote_advice(remote: RemoteCache, reason: &MissReason) -> Option<String> {
    let RemoteCache { state, read_only } = remote;
    let is_absent = matches!(reason, MissReason::NewPackage | MissReason::Expired);
    Some(match state {
        RemoteState::Fine | RemoteState::NotAsked if !is_absent => return None,
        RemoteState::Fine | RemoteState::NotAsked if read_only => {
            "The remote cache didn't have the entries either, and this run may not write to it. \
             Have a run that may, such as the main branch's, use this provider version."
                .into()
        }
        RemoteState::Fine | RemoteState::NotAsked => {
            "The remote cache didn't have the entries either, which is normal for the first run \
             that needs them. If every run starts so, check that the store keeps them."
                .into()
        }
        RemoteState::OtherSecret => {
            format!("The remote cache {state}. Give this run the secret of those who fill it.")
        }
        _ => format!("The remote cache {state}. Mend that first."),
    })
}

fn advice(reason: &MissReason, run: &Measured) -> String {
    let (settings, remote) = (&run.settings, run.recording.remote_cache);
    if let Some(advice) = remote.and_then(|remote| remote_advice(remote, reason)) {
        return advice;
    }
    let has_secret = settings.cache_secret || remote.is_some();
    let first = "That is normal for a first run or a new provider version. If every run starts so,";
    let advice = match reason {
        MissReason::Environment(names) => {
            let is_input = |name: &String| PROVIDER_WORDS.iter().any(|word| name.contains(word));
            let mut others = names.iter().filter(|name| !is_input(name));
            if let Some(name) = others.find(|name| !covers(&settings.cache_ignore_env, name)) {
                return format!(
                    "If a variable changes from run to run and no provider reads it, leave it out \
                     of the key: --cache-ignore-env {name}."
                );
            }
            if names.iter().all(is_input) {
                "Providers read such variables, so each value needs entries of its own. Give runs \
                 the same values where you can."
            } else {
                "This run leaves them out of the key, and the one before it didn't. Give every \
                 run the same options, and the next will hit."
            }
        }
        MissReason::NewPackage => {
            let kept = match (settings.server, has_secret) {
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
        MissReason::OtherKey if has_secret => {
            "This run's TFRELAY_CACHE_SECRET is not the one that the cache was filled with. That \
             is normal once after a change; otherwise give every job the same."
        }
        MissReason::OtherKey => "Give every job that shares the cache one TFRELAY_CACHE_SECRET.",
        MissReason::Unwritable if has_secret => "Point --cache-dir at a writable directory.",
        MissReason::Unwritable => {
            "Point --cache-dir at a writable directory, and set TFRELAY_CACHE_SECRET if the home \
             directory is read-only."
        }
    };
    advice.into()
}
