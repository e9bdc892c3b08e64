//! Puts arguments, lock file and configuration together into the decisions for one run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tfrelay_profile::{Command, ProviderAddress};

use super::address::{BUILT_IN, Dialect};
use super::arguments::{CommandLine, Stages, target_arguments};
use super::changes::FilesRead;
use super::configuration::{Backend, Configuration, LocalPrograms, Sources};
use super::decisions::{LockedProvider, Workspace};
use super::invocation::Invocation;
use super::lock::{self, Lock};
use super::naming::ResourceIndex;
use super::owners::Owners;
use super::reasons::{DirectReason, WholeReason};
use super::saved_plan::{PlannedChange, SavedPlan};
use super::state::{self, StateSource};
use super::{blocks, instances, lifting, module_calls, overrides, provisioners};

/// Enough for the parsers at their deepest, in an unoptimised build too, whatever thread calls.
const STACK_BYTES: usize = 32 << 20;

/// The options that bear on an inspection.
#[derive(Clone, Copy, Default)]
pub struct Choices<'a> {
    /// Providers as users name them: `aws`, `hashicorp/aws` or a full address.
    pub bypass: &'a [String],
    pub relay_provisioners: bool,
}

pub fn inspect(
    invocation: &Invocation,
    command_line: CommandLine,
    choices: Choices,
) -> Result<Workspace, DirectReason> {
    with_deep_stack(|| {
        let (workspace, files) = FilesRead::by(|| decide(invocation, command_line, choices));
        workspace.map(|workspace| Workspace { files, ..workspace })
    })
}

pub(super) fn with_deep_stack<T: Send>(
    parse: impl FnOnce() -> Result<T, DirectReason> + Send,
) -> Result<T, DirectReason> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let running = thread.spawn_scoped(scope, parse);
        let outcome = running.ok().and_then(|running| running.join().ok());
        outcome.unwrap_or(Err(DirectReason::Failed))
    })
}

fn decide(
    invocation: &Invocation,
    command_line: CommandLine,
    choices: Choices,
) -> Result<Workspace, DirectReason> {
    if command_line.options.environment_unreadable {
        return Err(DirectReason::EnvironmentArguments);
    }
    let (command, environment) = (command_line.command, &invocation.environment);
    let data_directory = command_line.data_directory(environment);
    let locks = lock::read(&command_line.directory)?;
    let (mut views, given_state) = read_configuration(&command_line, &data_directory)?;
    let changes = match &given_state {
        Some(StateSource::SavedPlan(path)) if command == Command::Apply => {
            SavedPlan::open(path).and_then(|mut plan| plan.changes())
        }
        _ => None,
    };
    // Before 1.6, Terraform's `test` installed providers of its own for each directory of tests.
    if command == Command::Test && views.iter().all(|view| view.tests.is_empty()) {
        return Err(DirectReason::NoTests);
    }

    // The likelier dialect goes first. It decides only what can't make a run wrong.
    views.sort_by_key(|view| {
        let installed = view.needs.keys().filter(|it| it.as_str() != BUILT_IN);
        let unlocked = installed.filter(|it| !locks.contains_key(*it)).count();
        let is_misnamed = (view.dialect == Dialect::OpenTofu) != invocation.is_named_tofu();
        (view.needs.is_empty(), unlocked, is_misnamed)
    });
    let [likely, other] = &views;

    let left_to_core = left_to_core(invocation, choices.bypass, locks.keys(), &views)?;
    let sure = instances::sure(likely, &command_line);
    let mut providers = Vec::new();
    for (address, lock) in locks {
        if !left_to_core.contains_key(&address) {
            let mut provider = checked(address, lock, &command_line, &data_directory, &views)?;
            provider.sure_configurations = sure.get(&provider.address).copied().unwrap_or(0);
            providers.push(provider);
        }
    }

    if command.only_checks_packages() {
        providers.iter_mut().for_each(|it| it.named_types.clear());
        let may_be_called = may_be_called(&views, invocation);
        return Ok(Workspace::idle(command_line, providers, may_be_called));
    }

    let state = match given_state {
        Some(state) => state,
        None if !command.reads_state() => StateSource::Empty,
        None => {
            // Only the backend that `init` recorded is found, which picks the dialect that ran it.
            let locate = |view| state::locate(&command_line, environment, view);
            match locate(likely) {
                Err(WholeReason::BackendNotInitialised) => locate(other),
                found => found,
            }
            .unwrap_or_else(StateSource::Unknown)
        }
    };
    if command_line.stages() == Stages::PlanThenApply {
        for view in &mut views {
            view.unprovisioned =
                provisioners::unprovisioned(view, invocation, &command_line, &state);
        }
    }
    // After the checks above, which must hold even where it is too late to run direct.
    for configuration in &views {
        check_environment(configuration, command, changes.as_deref(), choices)?;
    }

    let likely = &views[0];
    let blocks = blocks::list(likely);
    let is_named = command.is_operation() && !command_line.options.generates;
    let resource_index =
        is_named.then(|| ResourceIndex::new(&likely.root, &blocks, changes.as_deref()));
    let targets = target_arguments(invocation);
    Ok(Workspace {
        types: types(&command_line, &views, &state),
        no_lift: lifting::obstacle(&command_line, &views, &blocks, changes.as_deref()),
        blocks,
        stages: command_line.stages(),
        owners: Owners::new(&command_line, targets, &views, &state),
        reads_ahead: false,
        may_be_called: true,
        modules: module_calls::list(&likely.root),
        resource_index: resource_index.unwrap_or_default(),
        command_line,
        providers,
        left_to_core,
        state,
        files: FilesRead::default(),
    })
}

/// For a command that calls no provider. A cloud backend wants schemas with each state that it is
/// sent. Most other backends, and a key provider, may start a program, which may be another core.
pub(super) fn may_be_called(views: &[Configuration], invocation: &Invocation) -> bool {
    let is_quiet = |view: &Configuration| match &view.root.module.backend {
        _ if view.root.module.encrypted => false,
        Some(Backend::Named { name, .. }) => name == "local" || name == "http",
        other => other.is_none(),
    };
    !views.iter().all(is_quiet) || invocation.environment.get_os("TF_ENCRYPTION").is_some()
}

/// Also returns the state, if a file argument stands in for the backend's.
fn read_configuration(
    command_line: &CommandLine,
    data_directory: &Path,
) -> Result<([Configuration; 2], Option<StateSource>), DirectReason> {
    let (command, options) = (command_line.command, &command_line.options);
    let directory = &command_line.directory;
    let file = match &options.files[..] {
        [] => None,
        [file] => Some(directory.join(file)),
        _ => return Err(DirectReason::SavedPlan),
    };
    let (mut sources, state) = match file.as_deref().and_then(SavedPlan::open) {
        Some(plan) => (
            Sources::in_plan(directory, plan)?,
            file.map(StateSource::SavedPlan),
        ),
        None if file.is_some() && command == Command::Apply => return Err(DirectReason::SavedPlan),
        None => {
            let root = options.configuration.as_deref().unwrap_or(Path::new("."));
            let queries = command == Command::Query || options.query;
            let sources =
                Sources::on_disk(directory, &root.to_string_lossy(), data_directory, queries);
            (sources?, file.map(StateSource::File))
        }
    };
    let with_tests =
        command == Command::Test || (command == Command::Validate && !options.no_tests);
    let test_directory = with_tests.then(|| command_line.test_directory());
    let load = |dialect| Configuration::load(&mut sources, dialect, test_directory);
    let [first, second] = Dialect::BOTH.map(load);
    Ok(([first?, second?], state))
}

/// Core's environment passes to its provisioners, and to the providers of a direct run.
fn check_environment(
    configuration: &Configuration,
    command: Command,
    changes: Option<&[PlannedChange]>,
    choices: Choices,
) -> Result<(), DirectReason> {
    let mut modules = configuration.modules();
    if let Some(file) = modules.find_map(|module| module.exporting_remote_state.clone())
        && command.configures_providers()
    {
        return Err(DirectReason::RemoteStateExports(file));
    }
    match provisioners::most(configuration, changes).filter(|_| command.changes_infrastructure()) {
        Some((LocalPrograms::Any, place)) => Err(DirectReason::NestedCore(place)),
        Some((LocalPrograms::Known, place)) if !choices.relay_provisioners => {
            Err(DirectReason::LocalExec(place))
        }
        _ => Ok(()),
    }
}

pub(super) fn left_to_core<'a>(
    invocation: &Invocation,
    bypass: &[String],
    locked: impl Iterator<Item = &'a ProviderAddress>,
    views: &'a [Configuration; 2],
) -> Result<BTreeMap<ProviderAddress, String>, DirectReason> {
    let reattached = overrides::reattached(invocation)?;
    let in_development = overrides::in_development(invocation)?;
    let stores_state = |address: &ProviderAddress| {
        views.iter().any(|view| {
            let root = &view.root.module;
            matches!(&root.backend, Some(Backend::StateStore(local))
                if root.provider_address(local, view.dialect) == *address)
        })
    };
    let reason = |address: &ProviderAddress| {
        if bypass.iter().any(|name| address.is_named(name)) {
            Some("--bypass names it")
        } else if reattached.iter().any(|source| source.may_be(address)) {
            Some("TF_REATTACH_PROVIDERS names it")
        } else if in_development.iter().any(|source| source.may_be(address)) {
            Some("it is under dev_overrides")
        } else {
            stores_state(address).then_some("it is the state store")
        }
    };
    let addresses = locked.chain(views[0].needs.keys());
    let left = addresses.filter_map(|address| Some((address.clone(), reason(address)?.to_owned())));
    Ok(left.collect())
}

/// Makes the checks that core skips for a reattached provider, but for the hash.
fn checked(
    address: ProviderAddress,
    lock: Lock,
    command_line: &CommandLine,
    data_directory: &Path,
    views: &[Configuration],
) -> Result<LockedProvider, DirectReason> {
    let mut named_types = BTreeSet::new();
    let mut most_configurations = Some(0);
    for view in views {
        if let Some(needs) = view.needs.get(&address) {
            if !lock.version.meets(&needs.constraints) {
                return Err(DirectReason::Constraint(address));
            }
            named_types.extend(needs.types.iter().cloned());
        }
        let most = instances::most(view, command_line.command, &address);
        most_configurations = most_configurations.zip(most).map(|(one, two)| two.max(one));
    }
    let package = lock::package_directory(data_directory, &address, &lock.version);
    if !package.is_dir() {
        return Err(DirectReason::PackageNotInstalled(address));
    }
    Ok(LockedProvider {
        named_types,
        most_configurations,
        ..LockedProvider::idle(address, &lock, package)
    })
}

fn types(
    command_line: &CommandLine,
    views: &[Configuration],
    state: &StateSource,
) -> Result<BTreeSet<String>, WholeReason> {
    let (command, options) = (command_line.command, &command_line.options);
    let in_cloud = |view: &Configuration| view.root.module.is_in_cloud();
    let mut tests = views.iter().flat_map(|view| &view.tests);
    if !command.uses_named_types_only() {
        Err(WholeReason::Command(command))
    } else if options.unknown_argument {
        Err(WholeReason::UnknownArgument)
    } else if command == Command::Test && options.json && options.verbose {
        Err(WholeReason::PrintsSchemas)
    } else if options.policies {
        Err(WholeReason::Policies)
    } else if options.state.is_some() {
        Err(WholeReason::StateFlag)
    } else if command.writes_state() && command.reads_state() && views.iter().any(in_cloud) {
        Err(WholeReason::CloudBackend)
    } else if command == Command::Test && tests.any(|test| test.file.keeps_state) {
        Err(WholeReason::TestState)
    } else if let StateSource::Unknown(reason) = state {
        Err(reason.clone())
    } else {
        let named = views.iter().flat_map(Configuration::types);
        Ok(named.cloned().collect())
    }
}
