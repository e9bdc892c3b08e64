//! A core that has connected is looked at, and gets the run that is right for it.
//!
//! What tfrelay starts may be a shim, which can give core other credentials, and files can change
//! while core waits for the state's lock or for a variable. Core connects only once it has read its
//! configuration, so that is when both are known. It is then too late to run direct.

use std::sync::Arc;
use std::time::Instant;

use tfrelay_platform::process::CAN_SNAPSHOT;
use tfrelay_platform::{Environment, confinement};
use tfrelay_relay::Event;
use tfrelay_workspace::{DirectReason, EarlierState, NoReadAheadReason, StateSource, WholeReason};

use super::control::to_json;
use super::reattach::Debugged;
use super::{Attachment, CannotRelay, CoreProcess, RunOptions, Spec};

/// What is known of a core before it connects.
pub struct Expectation {
    pub options: RunOptions,
    /// Core runs any other provider by itself.
    pub attached: Vec<Attachment>,
    pub origin: CoreOrigin,
}

pub enum CoreOrigin {
    Wrapped(Box<WrappedCore>),
    /// `pinned` stands in for a core that can't be seen.
    Unwrapped {
        pinned: Option<Box<CoreProcess>>,
    },
    /// A wrapped core started it, and it inherited that one's sockets.
    Nested {
        debugged: Vec<Debugged>,
    },
}

/// tfrelay started core, or a shim that led to it.
pub struct WrappedCore {
    pub started: CoreProcess,
    /// With what tfrelay added.
    pub environment: Environment,
    pub spec: Arc<Spec>,
    pub earlier_state: Option<EarlierState>,
}

pub struct Adopted {
    /// A wrapped core's very own, if that still holds.
    pub spec: Arc<Spec>,
    /// For the run's outlet, before core is served.
    pub announcement: Event,
}

impl Expectation {
    /// `process` is none if it is out of sight or, for a wrapped core, if it never connected.
    pub async fn adopt(self: &Arc<Self>, process: Option<u32>) -> Result<Adopted, CannotRelay> {
        let this = self.clone();
        tokio::task::spawn_blocking(move || this.examine(process)).await?
    }

    fn examine(&self, process: Option<u32>) -> Result<Adopted, CannotRelay> {
        // Whoever uses a server's sockets has chosen the server's surroundings.
        let is_served = matches!(self.origin, CoreOrigin::Unwrapped { .. });
        if let Some(id) = process.filter(|_| CAN_SNAPSHOT && !is_served) {
            let differences = confinement::differences(id).map_err(|_| CannotRelay::Unseen)?;
            if !differences.is_empty() {
                return Err(CannotRelay::Confined(differences));
            }
        }
        let seen = process.and_then(CoreProcess::running);
        let (core, spec) = match (&self.origin, seen) {
            (CoreOrigin::Nested { debugged }, seen) => {
                let core = seen.ok_or(CannotRelay::Unseen)?;
                let spec = self.inspect_nested(&core, debugged)?;
                (core, Arc::new(spec))
            }
            (CoreOrigin::Unwrapped { .. }, Some(core)) => {
                let spec = self.inspect(&core, None)?;
                (core, Arc::new(spec))
            }
            (CoreOrigin::Unwrapped { pinned }, None) => {
                let core = *pinned.clone().ok_or(CannotRelay::Unseen)?;
                let mut spec = self.inspect(&core, None)?;
                spec.header.command = "unknown".into();
                let workspace = &mut spec.workspace;
                workspace.assume_nothing(WholeReason::UnseenCommand, NoReadAheadReason::Unknown);
                (core, Arc::new(spec))
            }
            (CoreOrigin::Wrapped(wrapped), None) if process.is_none() => {
                (wrapped.started.clone(), wrapped.spec.clone())
            }
            (CoreOrigin::Wrapped(_), None) if CAN_SNAPSHOT => return Err(CannotRelay::Unseen),
            (CoreOrigin::Wrapped(wrapped), seen) => self.examine_wrapped(wrapped, seen)?,
        };
        Ok(Adopted {
            announcement: core.announcement(&spec.workspace),
            spec,
        })
    }

    /// Core is unseen only on a platform where the wrapper starts no shim.
    fn examine_wrapped(
        &self,
        wrapped: &WrappedCore,
        seen: Option<CoreProcess>,
    ) -> Result<(CoreProcess, Arc<Spec>), CannotRelay> {
        // Only this one still tells where core was before `-chdir`.
        let mut core = wrapped.started.clone();
        core.invocation.environment = wrapped.environment.clone();
        let mut spec = wrapped.spec.clone();
        let edited = self.was_edited(wrapped)?;
        match seen {
            Some(seen) if seen.is_as(&core) => core.invocation.program = seen.invocation.program,
            Some(seen) => {
                spec = match self.inspect(&seen, Some(wrapped)) {
                    Ok(spec) => spec.into(),
                    Err(CannotRelay::Workspace(reason))
                        if (edited || !reason.is_fault()) && seen.shares_directory_with(&core) =>
                    {
                        in_doubt(wrapped.spec.for_process(&seen))
                    }
                    Err(reason) => return Err(reason),
                };
                core = seen;
            }
            None => {}
        }
        if edited {
            spec = in_doubt(Arc::unwrap_or_clone(spec));
        }
        Ok((core, spec))
    }

    /// Core reads its files after it has waited for the lock, and before it asks for a variable. So
    /// only after such a wait does it refuse a version that an edit has ruled out.
    fn was_edited(&self, wrapped: &WrappedCore) -> Result<bool, CannotRelay> {
        let before = &wrapped.spec.workspace;
        if !before.files.have_changed() {
            return Ok(false);
        }
        match self.inspect(&wrapped.started, Some(wrapped)) {
            Ok(now) => Ok(to_json(&now.workspace).ok() != to_json(before).ok()),
            Err(refusal @ CannotRelay::Workspace(DirectReason::Constraint(_)))
                if before.command_line.waits_for_lock() =>
            {
                Err(refusal)
            }
            Err(_) => Ok(true),
        }
    }

    /// Such a core has the variable whatever its command may start, so only the checks of its
    /// providers matter. `graph` is a command that has those and no others.
    fn inspect_nested(
        &self,
        core: &CoreProcess,
        debugged: &[Debugged],
    ) -> Result<Spec, CannotRelay> {
        let (directory, environment) = (&core.command_line.directory, &core.invocation.environment);
        let graph =
            CoreProcess::supposed("graph", directory.clone(), environment.clone(), core.umask);
        let mut spec = Spec::of(&graph, &self.options, Instant::now())?.for_process(core);
        self.keep_attached(&mut spec, debugged);
        spec.telemetry = Some(Environment::default());
        let workspace = &mut spec.workspace;
        workspace.assume_nothing(WholeReason::UnseenCommand, NoReadAheadReason::Unknown);
        workspace.state = StateSource::Unknown(WholeReason::UnseenCommand);
        Ok(spec)
    }

    fn inspect(
        &self,
        core: &CoreProcess,
        wrapped: Option<&WrappedCore>,
    ) -> Result<Spec, CannotRelay> {
        let began = wrapped.map_or_else(Instant::now, |it| it.spec.began);
        let mut spec = Spec::of(core, &self.options, began)?;
        self.keep_attached(&mut spec, wrapped.map_or(&[], |it| &it.spec.debugged));
        let earlier_state = wrapped.and_then(|it| it.earlier_state.as_ref());
        spec.workspace.add_earlier_state(earlier_state);
        Ok(spec)
    }

    /// In a running core's environment, tfrelay's entries have replaced those of the `debugged`.
    fn keep_attached(&self, spec: &mut Spec, debugged: &[Debugged]) {
        spec.debugged = debugged.into();
        spec.workspace.providers.retain(|locked| {
            let (mut attached, mut debugged) = (self.attached.iter(), debugged.iter());
            attached.any(|attachment| attachment.address == locked.address)
                && !debugged.any(|debugged| locked.address.is_named(debugged.address.as_str()))
        });
    }
}

/// For a core that may have read any version of its files. Its providers are still those that
/// passed the checks, since core reads the lock file first of all.
fn in_doubt(mut spec: Spec) -> Arc<Spec> {
    let workspace = &mut spec.workspace;
    workspace.assume_nothing(WholeReason::FilesChanged, NoReadAheadReason::FilesChanged);
    spec.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    #[cfg(target_os = "linux")]
    async fn a_wrapped_core_that_cannot_be_seen_is_not_taken_on_trust() {
        let directory = tempfile::tempdir().unwrap();
        let environment = Environment::from_iter([("HOME", directory.path())]);
        let core = CoreProcess::supposed("plan", directory.path().into(), environment.clone(), 0);
        let options = RunOptions::default();
        let spec = Spec::of(&core, &options, Instant::now()).unwrap().into();
        let expectation = Arc::new(Expectation {
            options,
            attached: Vec::new(),
            origin: CoreOrigin::Wrapped(Box::new(WrappedCore {
                started: core,
                environment,
                spec,
                earlier_state: None,
            })),
        });
        let unseen = expectation.adopt(Some(u32::MAX)).await;
        assert!(matches!(unseen, Err(CannotRelay::Unseen)));
        assert!(expectation.adopt(None).await.is_ok());
    }
}
