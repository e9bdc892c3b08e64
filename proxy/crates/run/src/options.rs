//! What the user chooses for one run.

use std::collections::BTreeSet;

use globset::GlobSet;
use serde::{Deserialize, Serialize};
use tfrelay_cache::CacheOptions;
use tfrelay_profile::{ProviderAddress, compile_glob};
use tfrelay_relay::FastOptions;
use tfrelay_workspace::{Choices, Workspace};

/// The options that a client chooses, even when a server does the work.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunOptions {
    pub no_cache: bool,
    pub no_trim: bool,
    pub no_profile: bool,
    pub no_api_requests: bool,
    /// `--summary never`, or core's `-json`: no warning is written, only a failure.
    pub quiet: bool,
    pub bypass: Vec<String>,
    pub cache: CacheOptions,
    pub fast: FastOptions,
}

impl RunOptions {
    /// A warning for each cautious setting that matches nothing in this root module. A typing
    /// error in one would leave the user without the protection that they asked for.
    pub fn unmatched(&self, workspace: &Workspace) -> Vec<String> {
        let blocks = workspace.blocks.iter();
        let addresses: BTreeSet<ProviderAddress> = (workspace.providers.iter())
            .map(|provider| provider.address.clone())
            .chain(workspace.left_to_core.keys().cloned())
            .chain(blocks.clone().map(|block| block.provider.as_str().into()))
            .collect();
        let providers = BTreeSet::from_iter(addresses.iter().flat_map(ProviderAddress::names));
        let mut names = providers.clone();
        names.extend(blocks.map(|block| &*block.type_name));
        names.extend(workspace.types.iter().flatten().map(String::as_str));

        let mut warnings = Vec::new();
        let mut warn = |option: String, pattern: &str, kind, names| {
            let hint = near_match(pattern, names).map(|name| format!("; did you mean {name}?"));
            let hint = hint.unwrap_or_default();
            let text = format!("{option} matches no {kind} of this run{hint}");
            warnings.push(text.escape_debug().to_string());
        };
        for name in self.bypass.iter().filter(|name| !name.is_empty()) {
            if !addresses.iter().any(|address| address.is_named(name)) {
                warn(format!("--bypass {name}"), name, "provider", &providers);
            }
        }
        let mut check = |option, pattern: &str| {
            let matches = |glob: GlobSet| names.iter().any(|name| glob.is_match(name));
            if !matches!(pattern, "" | "*") && !compile_glob(pattern).is_ok_and(matches) {
                warn(option, pattern, "provider or type", &names);
            }
        };
        for limit in &self.fast.limits {
            check(format!("--limit {limit}"), limit.pattern());
        }
        for limit in &self.fast.shared_limits {
            check(format!("--shared-limit {limit}"), limit.pattern());
        }
        for glob in &self.cache.excluded {
            check(format!("--cache-exclude {glob}"), glob);
        }
        for (key, selection) in [
            ("read-ahead", &self.fast.read_ahead),
            ("fast-apply", &self.fast.fast_apply),
            ("merge-reads", &self.fast.merge_reads),
            ("split-sets", &self.fast.split_sets),
            ("trust-cache", &self.cache.trusted),
        ] {
            let [_, excluded] = selection.patterns();
            for glob in excluded {
                check(format!("--no-{key}={glob}"), &glob);
            }
        }
        warnings
    }

    pub fn choices(&self) -> Choices<'_> {
        Choices {
            bypass: &self.bypass,
            relay_provisioners: self.fast.relay_provisioners,
        }
    }
}

/// A name that is a slip or two away from the glob, or else the shortest that holds its text.
fn near_match<'a>(pattern: &str, names: &BTreeSet<&'a str>) -> Option<&'a str> {
    let text = pattern.trim_matches('*').to_lowercase();
    let slips = |name: &str| {
        let compared = match (pattern.starts_with('*'), pattern.ends_with('*')) {
            (false, true) => name.get(..text.len()),
            (true, false) => name.get(name.len().saturating_sub(text.len())..),
            _ => None,
        };
        let slips = strsim::damerau_levenshtein(&text, compared.unwrap_or(name));
        let is_near = slips <= (text.len() / 3).min(2);
        let holds_it = text.len() > 2 && name.contains(&text);
        is_near.then_some(slips).or(holds_it.then_some(3))
    };
    let near = names
        .iter()
        .filter_map(|it| Some((slips(it)?, it.len(), *it)));
    near.min().map(|(.., name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_name_that_was_meant() {
        let names = "aws aws_route53_zone aws_s3_bucket postgresql postgresql_role";
        for (pattern, meant) in [
            ("postgres", Some("postgresql")),
            ("postgres_*", Some("postgresql")),
            ("AWS", Some("aws")),
            ("asw", Some("aws")),
            ("aws_route35_*", Some("aws_route53_zone")),
            ("*_bukcet", Some("aws_s3_bucket")),
            ("route53", Some("aws_route53_zone")),
            ("cloudflare", None),
            ("é*", None),
        ] {
            let found = near_match(pattern, &names.split(' ').collect());
            assert_eq!(found, meant, "{pattern}");
        }
    }
}
