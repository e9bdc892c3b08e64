//! What `init` would install, and where on this machine it would find each package.

mod origins;

use std::path::PathBuf;

use tfrelay_platform::Environment;
use tfrelay_profile::ProviderAddress;

use self::origins::Origins;
use super::address::{BUILT_IN, Dialect};
use super::arguments::{CommandLine, names_a_stream};
use super::configuration::{Backend, Configuration, Sources};
use super::decisions::{LockedProvider, Workspace};
use super::inspection::{Choices, left_to_core, may_be_called, with_deep_stack};
use super::invocation::Invocation;
use super::lock::{self, Lock};
use super::reasons::DirectReason;
use super::version::Constraint;

const STEERING: [&str; 8] = [
    "TF_DATA_DIR",
    "TF_PLUGIN_CACHE_DIR",
    "TF_CLI_CONFIG_FILE",
    "TERRAFORM_CONFIG",
    "TF_CLI_ARGS",
    "TF_CLI_ARGS_init",
    "HOME",
    "XDG_CONFIG_HOME",
];

/// An `init` that is about to run.
pub struct Installation {
    /// Each locked provider.
    pub providers: Vec<WantedProvider>,
    pub plugin_cache: Option<PathBuf>,
    pub lock_file: PathBuf,
    invocation: Invocation,
    command_line: CommandLine,
    may_be_called: bool,
}

pub struct WantedProvider {
    pub address: ProviderAddress,
    pub places: Places,
    lock: Lock,
}

/// Where core looks for one unpacked package, in its order. None need exist.
pub struct Places {
    pub installed: PathBuf,
    pub cached: Option<PathBuf>,
    /// Only if that mirror is sure to be core's choice.
    pub mirrored: Option<PathBuf>,
}

impl Places {
    /// The first that exists. Core goes on to the next if its hash is wrong.
    pub fn found(&self) -> Option<&PathBuf> {
        let later = self.cached.iter().chain(&self.mirrored);
        let mut all = std::iter::once(&self.installed).chain(later);
        all.find(|it| it.is_dir())
    }
}

impl WantedProvider {
    /// None unless `init` would leave its entry in the lock file as it is, given a package that
    /// matches. It adds a hash where there is none, and drops those of a scheme that it doesn't know.
    pub fn if_pinned(&self) -> Option<LockedProvider> {
        let hashes = &self.lock.hashes;
        let is_known = |hash: &String| hash.starts_with("h1:") || hash.starts_with("zh:");
        let package = self.places.found()?.clone();
        (!hashes.is_empty() && hashes.iter().all(is_known))
            .then(|| LockedProvider::idle(self.address.clone(), &self.lock, package))
    }
}

impl Installation {
    /// Reads the lock file and the CLI configuration.
    pub fn read(invocation: &Invocation, command_line: &CommandLine) -> Result<Self, DirectReason> {
        let root = &command_line.directory;
        let data_directory = command_line.data_directory(&invocation.environment);
        let origins = Origins::read(invocation, root)?;
        let wanted = |(address, lock): (ProviderAddress, Lock)| WantedProvider {
            places: Places {
                installed: lock::package_directory(&data_directory, &address, &lock.version),
                cached: (origins.plugin_cache.as_ref())
                    .map(|cache| lock::unpacked_in(cache, &address, &lock.version)),
                mirrored: origins.mirrored(&address, &lock.version),
            },
            address,
            lock,
        };
        let locks = with_deep_stack(|| lock::read(root))?;
        Ok(Self {
            providers: locks.into_iter().map(wanted).collect(),
            plugin_cache: origins.plugin_cache,
            lock_file: root.join(lock::NAME),
            invocation: invocation.clone(),
            command_line: command_line.clone(),
            may_be_called: true,
        })
    }

    /// Keeps the providers that tfrelay may install in core's place, as far as can be told before
    /// modules are fetched.
    pub fn narrow(&mut self, choices: Choices) -> Result<(), DirectReason> {
        let options = &self.command_line.options;
        if options.environment_unreadable {
            return Err(DirectReason::EnvironmentArguments);
        } else if options.unknown_argument || options.policies {
            return Err(DirectReason::InitArgument);
        } else if names_a_stream(&self.invocation, &self.command_line.directory) {
            return Err(DirectReason::InitStream);
        } else if self.providers.is_empty() {
            return Err(DirectReason::NothingLocked);
        }
        let (left, may_be_called) = with_deep_stack(|| {
            let views = self.configuration(true)?;
            let roots = || views.iter().map(|view| &view.root.module);
            if roots().any(|it| matches!(it.backend, Some(Backend::StateStore(_)))) {
                return Err(DirectReason::StateStore);
            }
            // Core installs nothing in a directory that has no configuration.
            let needs_one = |it: &Configuration| it.needs.keys().any(|it| it.as_str() != BUILT_IN);
            if !views.iter().any(needs_one) && roots().all(|it| it.calls.is_empty()) {
                return Err(DirectReason::NothingNeeded);
            }
            for provider in &self.providers {
                check_version(provider, &views)?;
            }
            let locked = self.providers.iter().map(|it| &it.address);
            let left = left_to_core(&self.invocation, choices.bypass, locked, &views)?;
            Ok((left, may_be_called(&views, &self.invocation)))
        })?;
        self.providers.retain(|it| !left.contains_key(&it.address));
        self.may_be_called = may_be_called;
        Ok(())
    }

    /// Whether a core with these variables installs from and to the same places.
    pub fn holds_with(&self, environment: &Environment) -> bool {
        let own = &self.invocation.environment;
        STEERING
            .iter()
            .all(|it| own.get_os(it) == environment.get_os(it))
    }

    /// `providers` are those that tfrelay takes over.
    pub fn workspace(&self, providers: Vec<LockedProvider>) -> Workspace {
        Workspace::idle(self.command_line.clone(), providers, self.may_be_called)
    }

    /// Makes the checks that core has skipped for the providers that were `taken`, now that all
    /// modules are there. Returns those that are still locked.
    pub fn check(
        &self,
        taken: &[LockedProvider],
        was_lock_file_written: bool,
    ) -> Result<Vec<&WantedProvider>, DirectReason> {
        with_deep_stack(|| {
            let (views, locks) = (
                self.configuration(false)?,
                lock::read(&self.command_line.directory)?,
            );
            let mut checked = Vec::from_iter(&self.providers);
            checked.retain(|wanted| taken.iter().any(|it| it.address == wanted.address));
            for provider in &checked {
                check_version(provider, &views)?;
                // Core brings these up to date only when it writes the file for another reason.
                if was_lock_file_written && !has_current_constraints(provider, &views) {
                    return Err(DirectReason::StaleConstraints(provider.address.clone()));
                }
            }
            checked.retain(|it| locks.contains_key(&it.address));
            Ok(checked)
        })
    }

    fn configuration(&self, skips_missing: bool) -> Result<[Configuration; 2], DirectReason> {
        let line = &self.command_line;
        let data_directory = line.data_directory(&self.invocation.environment);
        let mut sources = Sources::on_disk(&line.directory, ".", &data_directory, false)?;
        sources.skips_missing = skips_missing;
        let load =
            |dialect| Configuration::load(&mut sources, dialect, Some(line.test_directory()));
        let [first, second] = Dialect::BOTH.map(load);
        Ok([first?, second?])
    }
}

fn constraints<'a>(provider: &WantedProvider, views: &'a [Configuration]) -> Vec<&'a [Constraint]> {
    let needs = views
        .iter()
        .filter_map(|it| it.needs.get(&provider.address));
    needs.map(|it| &it.constraints[..]).collect()
}

fn check_version(provider: &WantedProvider, views: &[Configuration]) -> Result<(), DirectReason> {
    let mut all = constraints(provider, views).into_iter();
    match all.all(|list| provider.lock.version.meets(list)) {
        true => Ok(()),
        false => Err(DirectReason::Constraint(provider.address.clone())),
    }
}

fn has_current_constraints(provider: &WantedProvider, views: &[Configuration]) -> bool {
    let covers = |one: &[Constraint], other: &[Constraint]| {
        (other.iter()).all(|wanted| one.iter().any(|it| it.is_spelt_like(wanted)))
    };
    let (recorded, lists) = (&provider.lock.constraints, constraints(provider, views));
    lists
        .iter()
        .all(|it| covers(it, recorded) && covers(recorded, it))
        && (recorded.is_empty() || !lists.is_empty())
}
