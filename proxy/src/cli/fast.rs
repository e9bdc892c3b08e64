//! `--fast`, its parts, and `--limit`.

use clap::Args;
use clap::builder::FalseyValueParser;

use super::settings::{Setting, Slot};
use super::values::glob;
use crate::relay::{FastOptions, Limit};
use crate::selection::Selection;

static LOOK_UPS: std::sync::LazyLock<Vec<&str>> =
    std::sync::LazyLock::new(|| crate::known_providers::look_ups().collect());

#[derive(Args)]
#[command(next_help_heading = "Speed options")]
pub struct FastArguments {
    /// Turn on every shortcut that still reads all infrastructure live
    #[arg(long, global = true, env = "TFRELAY_FAST", value_parser = FalseyValueParser::new())]
    fast: bool,
    /// Leave --fast off, although a variable or .tfrelay.toml turns it on
    #[arg(long, global = true, env = "TFRELAY_NO_FAST", value_parser = FalseyValueParser::new())]
    no_fast: bool,
    /// Start the reads of a refresh before core asks for them
    #[arg(long, global = true, env = "TFRELAY_READ_AHEAD", value_parser = FalseyValueParser::new())]
    read_ahead: bool,
    /// Don't read ahead at all, or not these providers or types; repeatable
    #[arg(long, global = true, env = "TFRELAY_NO_READ_AHEAD", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    no_read_ahead: Vec<String>,
    /// Give equal reads of these data sources one answer while planning; repeatable
    #[arg(long, global = true, env = "TFRELAY_MERGE_READS", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    merge_reads: Vec<String>,
    /// Don't merge reads at all, or not those of these providers or types; repeatable
    #[arg(long, global = true, env = "TFRELAY_NO_MERGE_READS", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    no_merge_reads: Vec<String>,
    /// Validate and plan the large sets of these providers or types in pieces; repeatable
    #[arg(long, global = true, env = "TFRELAY_SPLIT_SETS", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    split_sets: Vec<String>,
    /// Don't split sets at all, or not those of these providers or types; repeatable
    #[arg(long, global = true, env = "TFRELAY_NO_SPLIT_SETS", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    no_split_sets: Vec<String>,
    /// Keep these providers' or types' validations and schemas across runs; repeatable
    #[arg(long, global = true, env = "TFRELAY_TRUST_CACHE", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    trust_cache: Vec<String>,
    /// Don't trust the cache at all, or not for these providers or types; repeatable
    #[arg(long, global = true, env = "TFRELAY_NO_TRUST_CACHE", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    no_trust_cache: Vec<String>,
    /// Relay an apply although it may run a local-exec provisioner
    #[arg(long, global = true, env = "TFRELAY_RELAY_PROVISIONERS", value_parser = FalseyValueParser::new())]
    relay_provisioners: bool,
    /// Run such an apply direct, even with --fast
    #[arg(long, global = true, env = "TFRELAY_NO_RELAY_PROVISIONERS", value_parser = FalseyValueParser::new())]
    no_relay_provisioners: bool,
    /// Bound a provider's or type's calls in flight (GLOB=N) or a second (GLOB=N/s); repeatable
    #[arg(
        long,
        global = true,
        env = "TFRELAY_LIMIT",
        value_delimiter = ',',
        value_name = "GLOB=N[/s]"
    )]
    limit: Vec<Limit>,
    /// The parts that `--fast` is not to turn on.
    #[arg(skip)]
    declined: Vec<&'static str>,
}

impl FastArguments {
    pub fn slots(&mut self) -> Vec<(&'static str, Slot<'_>)> {
        vec![
            ("fast", Slot::Switch(&mut self.fast)),
            ("no-fast", Slot::Switch(&mut self.no_fast)),
            ("read-ahead", Slot::Switch(&mut self.read_ahead)),
            ("no-read-ahead", Slot::Part(&mut self.no_read_ahead, &["*"])),
            ("merge-reads", Slot::Part(&mut self.merge_reads, &LOOK_UPS)),
            (
                "no-merge-reads",
                Slot::Part(&mut self.no_merge_reads, &["*"]),
            ),
            ("split-sets", Slot::Part(&mut self.split_sets, &["*"])),
            ("no-split-sets", Slot::Part(&mut self.no_split_sets, &["*"])),
            (
                "relay-provisioners",
                Slot::Switch(&mut self.relay_provisioners),
            ),
            (
                "no-relay-provisioners",
                Slot::Switch(&mut self.no_relay_provisioners),
            ),
            ("trust-cache", Slot::Part(&mut self.trust_cache, &["*"])),
            (
                "no-trust-cache",
                Slot::Part(&mut self.no_trust_cache, &["*"]),
            ),
            ("limit", Slot::Limits(&mut self.limit)),
        ]
    }

    /// A part that is set to false stays off under `--fast`. One that is turned on by a stronger
    /// source than its `no-` twin's is on, for the types that it names.
    pub fn weigh(&mut self, settings: &[Setting]) {
        for part in settings {
            let twin = settings
                .iter()
                .find(|it| it.key.strip_prefix("no-") == Some(part.key));
            let Some(twin) = twin else { continue };
            let is_overruled =
                part.is_on() && twin.is_on() && part.source.rank() > twin.source.rank();
            let mut slots = self.slots().into_iter().filter(|_| is_overruled);
            let was_refused = match slots.find(|(key, _)| *key == twin.key) {
                Some((_, Slot::Switch(refused))) => std::mem::take(refused),
                Some((_, Slot::Part(globs, _))) => {
                    globs.extract_if(.., |glob| glob == "*").count() > 0
                }
                _ => false,
            };
            if was_refused || part.is_set_to_false {
                self.declined.push(part.key);
            }
        }
    }

    pub fn trusted(&self) -> Selection {
        let by_fast = self.fast && !self.no_fast && !self.declined.contains(&"trust-cache");
        let preset = by_fast.then(|| "*".to_owned());
        let included = preset.into_iter().chain(self.trust_cache.iter().cloned());
        Selection::new(included.collect(), self.no_trust_cache.clone())
    }

    /// `no_cache` asks for every call to be forwarded untouched, which leaves only the limits.
    pub fn options(&self, no_cache: bool) -> FastOptions {
        let by_fast = |part| self.fast && !self.no_fast && !self.declined.contains(&part);
        let select = |part, preset: &[&str], named: &[String], exceptions: &[String]| {
            let preset = preset
                .iter()
                .filter(|_| by_fast(part))
                .map(ToString::to_string);
            let included = preset.chain(named.iter().cloned()).filter(|_| !no_cache);
            let declined = (named.is_empty() && self.declined.contains(&part)).then(|| "*".into());
            Selection::new(
                included.collect(),
                exceptions.iter().cloned().chain(declined).collect(),
            )
        };
        let read_ahead = self.read_ahead.then(|| "*".to_owned());
        let provisioners = self.relay_provisioners || by_fast("relay-provisioners");
        FastOptions {
            read_ahead: select(
                "read-ahead",
                &["*"],
                read_ahead.as_slice(),
                &self.no_read_ahead,
            ),
            merge_reads: select(
                "merge-reads",
                &LOOK_UPS,
                &self.merge_reads,
                &self.no_merge_reads,
            ),
            split_sets: select("split-sets", &["*"], &self.split_sets, &self.no_split_sets),
            relay_provisioners: provisioners && !self.no_relay_provisioners && !no_cache,
            limits: self.limit.clone(),
        }
    }
}
