//! What a run is opened with.

use std::sync::Arc;
use std::time::Instant;

use tfrelay_cache::Store;
use tfrelay_known_providers::KnownProvider;
use tfrelay_platform::Environment;
use tfrelay_profile::Header;
use tfrelay_relay::ProcessSource;
use tfrelay_workspace::{
    self as workspace, DirectReason, Invocation, LockedProvider, Stages, Workspace,
};

use super::reattach::{Debugged, ReattachProviders};
use super::{CannotRelay, CoreProcess, RunOptions};

/// What outlives a run, in a server.
pub struct Services {
    pub processes: ProcessSource,
    /// None when the user wants no cache at all.
    pub store: Option<Arc<Store>>,
}

#[derive(Clone)]
pub struct Spec {
    pub header: Header,
    pub workspace: Workspace,
    /// What core would hand its providers, less tfrelay's reattach entries.
    pub environment: Environment,
    /// Where to read the telemetry settings, if not from `environment`.
    pub telemetry: Option<Environment>,
    pub options: RunOptions,
    pub debugged: Vec<Debugged>,
    pub umask: u32,
    pub began: Instant,
}

impl Spec {
    /// Reads core's files, and so blocks.
    pub fn of(
        core: &CoreProcess,
        options: &RunOptions,
        began: Instant,
    ) -> Result<Self, CannotRelay> {
        let command_line = &core.command_line;
        if !(command_line.is_relayed() || command_line.only_checks_packages()) {
            return Err(CannotRelay::Command);
        }
        Self::with(core, options, began, |invocation| {
            workspace::inspect(invocation, command_line.clone(), options.choices())
        })
    }

    /// `inspect` is given core's invocation without tfrelay's own reattach entries.
    pub fn with(
        core: &CoreProcess,
        options: &RunOptions,
        began: Instant,
        inspect: impl FnOnce(&Invocation) -> Result<Workspace, DirectReason>,
    ) -> Result<Self, CannotRelay> {
        let command_line = &core.command_line;
        let mut invocation = core.invocation.clone();
        // A variable that doesn't parse fails the inspection.
        let entries =
            ReattachProviders::take_users(&mut invocation.environment).unwrap_or_default();
        let is_wanted = |debugged: &Debugged| {
            let mut bypass = options.bypass.iter();
            command_line.is_relayed() && !bypass.any(|name| debugged.address.is_named(name))
        };
        let mut workspace = inspect(&invocation)?;
        workspace.read_ahead_if(!options.fast.read_ahead.is_empty());
        Ok(Self {
            header: core.header(began),
            workspace,
            environment: workspace::providers_environment(&invocation, command_line),
            // A command that calls no provider has no spans, and shouldn't wait for a collector.
            telemetry: (!command_line.is_relayed()).then(Environment::default),
            options: options.clone(),
            debugged: entries.debugged().filter(is_wanted).collect(),
            umask: core.umask,
            began,
        })
    }

    /// None where `--max-processes` has nothing to bound. Another provider's process may hold
    /// something that a new one wouldn't have.
    pub(super) fn most_processes(&self, provider: &LockedProvider) -> Option<usize> {
        let most = self.options.fast.max_processes?.get();
        let plans = matches!(
            self.workspace.stages,
            Stages::PlanOnly | Stages::PlanThenApply
        );
        let may_have_more = provider.most_configurations.is_none_or(|it| it > most);
        (plans && may_have_more && KnownProvider::of(&provider.address).is_listed()).then_some(most)
    }

    /// The same providers, with the variables and the umask of `core`.
    pub(super) fn for_process(&self, core: &CoreProcess) -> Self {
        let mut environment =
            workspace::providers_environment(&core.invocation, &core.command_line);
        ReattachProviders::take_users(&mut environment);
        Self {
            environment,
            umask: core.umask,
            ..self.clone()
        }
    }
}
