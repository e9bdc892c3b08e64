//! `--fast`, its parts, and `--limit`.

use clap::Args;
use clap::builder::FalseyValueParser;

use super::values::glob;
use crate::profile::LOOK_UPS;
use crate::relay::{FastOptions, Limit, Selection};

#[derive(Args)]
#[command(next_help_heading = "Speed options")]
pub struct FastArguments {
    /// Turn on every shortcut that still reads all infrastructure live
    #[arg(long, global = true, env = "TFRELAY_FAST", value_parser = FalseyValueParser::new())]
    fast: bool,
    /// Start the reads of a refresh before core asks for them
    #[arg(long, global = true, env = "TFRELAY_READ_AHEAD", value_parser = FalseyValueParser::new())]
    read_ahead: bool,
    /// Don't read ahead at all, or not these providers or types; repeatable
    #[arg(long, global = true, env = "TFRELAY_NO_READ_AHEAD", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = exception, value_name = "GLOB")]
    no_read_ahead: Vec<String>,
    /// Give equal reads of these data sources one answer while planning; repeatable
    #[arg(long, global = true, env = "TFRELAY_MERGE_READS", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    merge_reads: Vec<String>,
    /// Don't merge reads at all, or not those of these providers or types; repeatable
    #[arg(long, global = true, env = "TFRELAY_NO_MERGE_READS", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = exception, value_name = "GLOB")]
    no_merge_reads: Vec<String>,
    /// Validate and plan the large sets of these providers or types in pieces; repeatable
    #[arg(long, global = true, env = "TFRELAY_SPLIT_SETS", value_delimiter = ',', value_parser = glob, value_name = "GLOB")]
    split_sets: Vec<String>,
    /// Don't split sets at all, or not those of these providers or types; repeatable
    #[arg(long, global = true, env = "TFRELAY_NO_SPLIT_SETS", num_args = 0..=1, require_equals = true, default_missing_value = "*", value_delimiter = ',', value_parser = exception, value_name = "GLOB")]
    no_split_sets: Vec<String>,
    /// Bound a provider's or type's calls in flight (GLOB=N) or a second (GLOB=N/s); repeatable
    #[arg(
        long,
        global = true,
        env = "TFRELAY_LIMIT",
        value_delimiter = ',',
        value_name = "GLOB=N[/s]"
    )]
    limit: Vec<Limit>,
}

impl FastArguments {
    /// `no_cache` asks for every call to be forwarded untouched, which leaves only the limits.
    pub fn options(&self, no_cache: bool) -> FastOptions {
        let select = |preset: &[&str], named: &[String], exceptions: &[String]| {
            let preset = preset.iter().filter(|_| self.fast).map(ToString::to_string);
            let included = preset.chain(named.iter().cloned()).filter(|_| !no_cache);
            Selection::new(included.collect(), exceptions.to_vec())
        };
        let read_ahead = self.read_ahead.then(|| "*".to_owned());
        FastOptions {
            read_ahead: select(&["*"], read_ahead.as_slice(), &self.no_read_ahead),
            merge_reads: select(&LOOK_UPS, &self.merge_reads, &self.no_merge_reads),
            split_sets: select(&["*"], &self.split_sets, &self.no_split_sets),
            limits: self.limit.clone(),
        }
    }
}

/// A variable has no bare form, so `TFRELAY_NO_READ_AHEAD=1` stands for it.
fn exception(text: &str) -> Result<String, globset::Error> {
    let is_switch = ["1", "true", "yes", "on"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    glob(if is_switch { "*" } else { text })
}
