//! The plugin cache and the mirrors that core is set to install from.

use std::path::{Path, PathBuf};

use tfrelay_platform::Environment;
use tfrelay_profile::ProviderAddress;

use crate::address::Dialect;
use crate::cli_configuration::{self, tokens};
use crate::invocation::Invocation;
use crate::lock;
use crate::reasons::DirectReason;
use crate::version::Version;

pub struct Origins {
    pub plugin_cache: Option<PathBuf>,
    /// In the order in which core tries them.
    methods: Vec<InstallationMethod>,
    dialect: Dialect,
}

#[derive(Default)]
struct InstallationMethod {
    /// None for all but a file system mirror.
    path: Option<PathBuf>,
    include: Vec<String>,
    exclude: Vec<String>,
}

impl Origins {
    /// Core takes relative paths from `root`, since it first uses them after `-chdir`.
    pub fn read(invocation: &Invocation, root: &Path) -> Result<Self, DirectReason> {
        // Were the name to mislead, a package with the same hash would come from another place.
        let dialect = match invocation.is_named_tofu() {
            true => Dialect::OpenTofu,
            false => Dialect::Terraform,
        };
        let texts = cli_configuration::read(invocation, &[dialect])?;
        let words = Vec::from_iter(texts.iter().flat_map(|text| tokens(text)));
        let environment = &invocation.environment;
        let in_file = || {
            let setting = words.windows(3).find(|it| it[0] == "plugin_cache_dir")?;
            Some(expand(setting[2], environment).into())
        };
        let cache = environment.get_os("TF_PLUGIN_CACHE_DIR").map(PathBuf::from);
        let cache = cache.or_else(in_file).filter(|it| it != Path::new(""));
        let methods = match words.iter().position(|it| *it == "provider_installation") {
            Some(start) => methods(&words[start..], root).unwrap_or_default(),
            None => implied_mirrors(invocation, root),
        };
        Ok(Self {
            plugin_cache: cache.map(|path| root.join(path)),
            methods,
            dialect,
        })
    }

    /// None if an archive or a server may come first.
    pub fn mirrored(&self, address: &ProviderAddress, version: &Version) -> Option<PathBuf> {
        let matches = |pattern: &String| self.matches(pattern, address);
        let offers = |it: &&InstallationMethod| {
            (it.include.is_empty() || it.include.iter().any(matches))
                && !it.exclude.iter().any(matches)
        };
        for method in self.methods.iter().filter(offers) {
            let mirror = method.path.as_ref()?;
            let unpacked = lock::unpacked_in(mirror, address, version);
            let (name, platform) = (address.short_name(), unpacked.file_name()?.display());
            let archive = format!("{address}/terraform-provider-{name}_{version}_{platform}.zip");
            if mirror.join(archive).exists() {
                return None;
            } else if unpacked.is_dir() {
                return Some(unpacked);
            }
        }
        None
    }

    fn matches(&self, pattern: &str, address: &ProviderAddress) -> bool {
        let pattern = match pattern.matches('/').count() {
            1 => format!("{}/{pattern}", self.dialect.registry()),
            _ => pattern.into(),
        };
        let mut parts = pattern.split('/').zip(address.as_str().split('/'));
        parts.all(|(wanted, part)| wanted == "*" || wanted.eq_ignore_ascii_case(part))
    }
}

/// None for JSON that lists several methods under one name.
fn methods(words: &[&str], root: &Path) -> Option<Vec<InstallationMethod>> {
    let mut methods = Vec::<InstallationMethod>::new();
    let list = |rest: &[&str]| {
        let items = rest.iter().take_while(|it| **it != "]");
        Vec::from_iter(items.filter(|it| **it != ",").map(ToString::to_string))
    };
    for start in 0..words.len() {
        match &words[start..] {
            [name, "{" | "=" | ":", ..] if *name == "direct" || name.ends_with("_mirror") => {
                methods.push(InstallationMethod::default());
            }
            ["path", "=" | ":", path, ..] => {
                let earlier = methods.last_mut()?.path.replace(root.join(path));
                earlier.is_none().then_some(())?;
            }
            ["include", _, "[", rest @ ..] => methods.last_mut()?.include = list(rest),
            ["exclude", _, "[", rest @ ..] => methods.last_mut()?.exclude = list(rest),
            _ => {}
        }
    }
    Some(methods)
}

/// The first two of the directories that both cores search when no method is named.
fn implied_mirrors(invocation: &Invocation, root: &Path) -> Vec<InstallationMethod> {
    // Core looks for this one before `-chdir`, and into it afterwards.
    let local = "terraform.d/plugins";
    let local = (invocation.directory.join(local).is_dir()).then(|| root.join(local));
    let own = cli_configuration::home(invocation).map(|it| it.join(".terraform.d/plugins"));
    let mirror = |path| InstallationMethod {
        path: Some(path),
        ..InstallationMethod::default()
    };
    local.into_iter().chain(own).map(mirror).collect()
}

/// Replaces `$NAME` and `${NAME}`, as core does in this one setting.
fn expand(text: &str, environment: &Environment) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let braced = part.strip_prefix('{').and_then(|it| it.split_once('}'));
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = braced.unwrap_or(part.split_at(end.unwrap_or(part.len())));
        expanded.extend([environment.get(name).unwrap_or_default(), rest]);
    }
    expanded
}
