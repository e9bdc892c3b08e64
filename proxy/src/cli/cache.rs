//! `tfrelay cache`.

use tfrelay_cache::housekeeping;
use tfrelay_report::printable;
use tfrelay_run::profiles::Profiles;

use super::options::GlobalOptions;
use super::output::{mebibytes, print};

#[derive(clap::Subcommand)]
pub enum CacheAction {
    /// Show the cache's place and size
    Stats,
    /// Remove entries unused for 7 days and old profiles, and keep to --cache-size
    Prune,
    /// Remove every entry and profile
    Clear,
}

pub fn run(options: &GlobalOptions, action: CacheAction) -> anyhow::Result<()> {
    let directory = options.cache_directory();
    let profiles = Profiles::inside(&directory);
    let (profile_count, profile_bytes) = profiles.usage();
    let removed = match action {
        CacheAction::Stats => {
            let usage = housekeeping::usage(&directory)?;
            return print(format!(
                "directory  {}\nentries    {}\nsize       {} of {}\nprofiles   {profile_count} ({})\n",
                printable(&directory.to_string_lossy()),
                usage.entries,
                mebibytes(usage.bytes),
                mebibytes(options.cache_size),
                mebibytes(profile_bytes),
            ));
        }
        CacheAction::Prune => {
            profiles.prune();
            housekeeping::prune(&directory, options.cache_size)?
        }
        CacheAction::Clear => {
            profiles.clear()?;
            housekeeping::clear(&directory)?
        }
    };
    let profiles_removed = profile_count.saturating_sub(profiles.usage().0);
    print(format!(
        "removed {} entries ({}) and {profiles_removed} profiles\n",
        removed.entries,
        mebibytes(removed.bytes)
    ))
}
