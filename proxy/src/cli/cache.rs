//! `tfrelay cache`.

use super::arguments::{CacheAction, Options};
use super::output::{mebibytes, print};
use crate::cache::housekeeping;
use crate::run::profiles::Profiles;

pub fn run(options: &Options, action: CacheAction) -> anyhow::Result<()> {
    let directory = options.cache_directory();
    let profiles = Profiles::inside(&directory);
    let (profile_count, profile_bytes) = profiles.usage();
    let removed = match action {
        CacheAction::Stats => {
            let usage = housekeeping::usage(&directory)?;
            return print(format!(
                "directory  {}\nentries    {}\nsize       {} of {}\nprofiles   {profile_count} ({})\n",
                directory.display(),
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
