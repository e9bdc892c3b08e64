//! Finds where Terragrunt runs core for a unit, which is not the unit's own directory.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tfrelay_platform::Environment;
use walkdir::WalkDir;

/// Two levels of hashes, and then the module's path within its source.
const DEEPEST: usize = 12;

pub struct TerragruntUnit {
    /// None until Terragrunt has run `init`.
    pub working_directory: Option<PathBuf>,
}

impl TerragruntUnit {
    pub fn at(directory: &Path, environment: &Environment) -> Option<Self> {
        let names = ["terragrunt.hcl", "terragrunt.hcl.json"];
        names.iter().find(|name| directory.join(name).is_file())?;
        let data = environment.get_os("TF_DATA_DIR");
        let data = Path::new(data.unwrap_or(".terraform".as_ref()));
        let copies = WalkDir::new(directory.join(".terragrunt-cache")).max_depth(DEEPEST);
        let copies = copies.into_iter().filter_entry(|entry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.file_type().is_dir() && (entry.depth() == 0 || !is_hidden)
        });
        // Older versions run core in the unit itself when it has no `source`.
        let places = copies.flatten().map(walkdir::DirEntry::into_path);
        let initialised = places.chain([directory.into()]).filter_map(|place| {
            let changed = place.join(data).metadata().ok()?.modified().ok()?;
            Some((changed, place))
        });
        Some(Self {
            working_directory: initialised.max().map(|(_, place)| place),
        })
    }

    /// In the order in which Terragrunt would look for them.
    pub fn cores(environment: &Environment) -> Vec<OsString> {
        let named = environment.get_os("TG_TF_PATH").map(Path::new);
        match named.and_then(Path::file_name) {
            Some(name) => vec![name.into()],
            None => vec!["tofu".into(), "terraform".into()],
        }
    }
}
