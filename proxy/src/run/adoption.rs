//! A core that has connected is looked at, and gets the run that is right for it.
//!
//! What tfrelay starts may be a shim or a script, which can give core other credentials, arguments,
//! files or another directory, and files can change while core waits for the state's lock. Core
//! connects only once it has read its configuration, so that is when all of these are known.

use std::sync::Arc;
use std::time::Instant;

use tokio::net::UnixStream;

use super::control::to_json;
use super::{Attachment, CannotRelay, CoreProcess, Run, RunOptions, Spec};
use crate::environment::Environment;
use crate::platform::process::{CAN_SNAPSHOT, file_identity};
use crate::relay::{Event, refuse};
use crate::workspace::WholeReason;
use crate::workspace::{NoReadAheadReason, ResourceIndex, Stages};

/// What is known of a core before it connects.
pub struct Expectation {
    pub options: RunOptions,
    /// Core runs any other provider by itself.
    pub attached: Vec<Attachment>,
    pub origin: Origin,
}

pub enum Origin {
    /// tfrelay started it, or a script that led to it.
    Wrapped {
        subject: CoreProcess,
        /// The subject's, with what tfrelay added.
        environment: Environment,
        spec: Arc<Spec>,
    },
    /// `pinned` stands in for a core that can't be seen.
    Unwrapped { pinned: Option<CoreProcess> },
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
        let seen = process.and_then(CoreProcess::running);
        let (core, spec) = match (&self.origin, seen) {
            (Origin::Unwrapped { .. }, Some(core)) => {
                let spec = self.inspect(&core, Instant::now())?;
                (core, Arc::new(spec))
            }
            (Origin::Unwrapped { pinned }, None) => {
                let core = pinned.clone().ok_or(CannotRelay::Unseen)?;
                let spec = without_command(self.inspect(&core, Instant::now())?);
                (core, Arc::new(spec))
            }
            (Origin::Wrapped { subject, spec, .. }, None) if process.is_none() => {
                (subject.clone(), spec.clone())
            }
            (Origin::Wrapped { .. }, None) if CAN_SNAPSHOT => return Err(CannotRelay::Unseen),
            (
                Origin::Wrapped {
                    subject,
                    environment,
                    spec,
                },
                seen,
            ) => {
                // On such a platform, the wrapper starts no script.
                let mut supposed = subject.clone();
                supposed.invocation.environment = environment.clone();
                let core = seen.unwrap_or_else(|| supposed.clone());
                if core.is_as(subject, environment) {
                    // Only the subject still tells where core was before `-chdir`.
                    supposed.invocation.program = core.invocation.program;
                    let spec = self.after_edits(subject, spec, &supposed)?;
                    (supposed, spec)
                } else {
                    let mut new = self.inspect(&core, spec.began)?;
                    if core.shares_directory_with(subject) && spec.workspace.files.have_changed() {
                        new.workspace.allow_for(&spec.workspace);
                    }
                    (core, Arc::new(new))
                }
            }
        };
        Ok(Adopted {
            announcement: core.announcement(&spec.workspace),
            spec,
        })
    }

    /// For a core that is as the wrapper started it, but for its files perhaps.
    fn after_edits(
        &self,
        subject: &CoreProcess,
        spec: &Arc<Spec>,
        core: &CoreProcess,
    ) -> Result<Arc<Spec>, CannotRelay> {
        if !spec.workspace.files.have_changed() {
            return Ok(spec.clone());
        }
        let mut new = self.inspect(subject, spec.began)?;
        if new.environment == spec.environment
            && to_json(&new.workspace).is_ok_and(|new| to_json(&spec.workspace).ok() == Some(new))
        {
            return Ok(spec.clone());
        }
        new.workspace.allow_for(&spec.workspace);
        // A script has written its files before core starts. Anyone else may be at it still, and
        // core may have read a version that neither inspection has.
        let [started, running] =
            [subject, core].map(|subject| file_identity(&subject.invocation.program).ok());
        if started == running {
            new.workspace.types = new.workspace.types.and(Err(WholeReason::FilesChanged));
        }
        Ok(Arc::new(new))
    }

    fn inspect(&self, core: &CoreProcess, began: Instant) -> Result<Spec, CannotRelay> {
        let mut spec = Spec::of(core, &self.options, began)?;
        // In a running core's environment, tfrelay's entries have replaced the debuggers' own.
        spec.debugged = match &self.origin {
            Origin::Wrapped { spec, .. } => spec.debugged.clone(),
            Origin::Unwrapped { .. } => Vec::new(),
        };
        spec.workspace.providers.retain(|locked| {
            let (mut attached, mut debugged) = (self.attached.iter(), spec.debugged.iter());
            attached.any(|attachment| attachment.address == locked.address)
                && !debugged.any(|debugged| locked.address.is_named(debugged.address.as_str()))
        });
        Ok(spec)
    }
}

/// Drops all that rests on the command of a pinned core, which is only a guess.
fn without_command(mut spec: Spec) -> Spec {
    spec.header.command = "unknown".into();
    spec.workspace.types = Err(WholeReason::UnseenCommand);
    spec.workspace.stages = Stages::Other;
    spec.workspace.resource_index = ResourceIndex::default();
    spec.workspace
        .forbid_reading_ahead(NoReadAheadReason::Unknown);
    for provider in &mut spec.workspace.providers {
        (provider.most_configurations, provider.sure_configurations) = (None, 0);
    }
    spec
}

/// A run's providers, in this process or in a server.
pub trait Providers {
    fn attachments(&self) -> Vec<Attachment>;

    /// Serves one connection to the provider at `index` of the attachments.
    fn serve(&self, index: usize, stream: UnixStream) -> impl Future<Output = ()> + Send;
}

impl Providers for Run {
    fn attachments(&self) -> Vec<Attachment> {
        Run::attachments(self)
    }

    fn serve(&self, index: usize, stream: UnixStream) -> impl Future<Output = ()> + Send {
        Run::serve(self, index, stream)
    }
}

/// Gives a connection to its adopted core's run, or else a diagnostic in the words of `explain`.
pub async fn hand_over(
    run: Result<Arc<impl Providers>, CannotRelay>,
    wanted: Attachment,
    stream: UnixStream,
    explain: fn(CannotRelay) -> String,
) {
    let problem = match run {
        Err(problem) => problem,
        Ok(run) => match run.attachments().iter().position(|had| *had == wanted) {
            Some(index) => return run.serve(index, stream).await,
            None => CannotRelay::OtherProvider(wanted.address),
        },
    };
    refuse(stream, wanted.protocol, &explain(problem)).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    #[cfg(target_os = "linux")]
    async fn a_wrapped_core_that_cannot_be_seen_is_not_taken_on_trust() {
        let directory = tempfile::tempdir().unwrap();
        let environment = Environment::from_iter([("HOME", directory.path())]);
        let subject =
            CoreProcess::supposed("plan", directory.path().into(), environment.clone(), 0);
        let options = RunOptions::default();
        let spec = Spec::of(&subject, &options, Instant::now()).unwrap().into();
        let expectation = Arc::new(Expectation {
            options,
            attached: Vec::new(),
            origin: Origin::Wrapped {
                subject,
                environment,
                spec,
            },
        });
        let unseen = expectation.adopt(Some(u32::MAX)).await;
        assert!(matches!(unseen, Err(CannotRelay::Unseen)));
        assert!(expectation.adopt(None).await.is_ok());
    }
}
