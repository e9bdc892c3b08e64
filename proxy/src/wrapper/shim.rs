//! What tfrelay starts may be a shim or a script, which can give core other credentials, arguments
//! or another directory. Providers must get what core got, so core is looked at when it connects.

use std::ffi::OsStr;
use std::sync::Arc;

use super::session::{Opener, Session};
use crate::platform::process::file_identity;
use crate::run::{Spec, Subject};

/// Any shell sets these on the way.
const SHELL_VARIABLES: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];

/// The session that was opened before core started, and what it took core to be.
pub struct Expectation {
    pub opener: Opener,
    pub session: Arc<Session>,
    pub spec: Spec,
    pub subject: Subject,
}

impl Expectation {
    /// The session that is right for the process `core`, or for a core that never connected.
    pub async fn settle(&self, core: Option<u32>) -> Result<Arc<Session>, String> {
        let events = &self.opener.events;
        let Some(actual) = core
            .and_then(Subject::running)
            .filter(|actual| !self.is_met_by(actual))
        else {
            let _ = events
                .send(self.subject.announcement(&self.spec.workspace))
                .await;
            return Ok(self.session.clone());
        };
        let (subject, bypass) = (actual.clone(), self.spec.options.bypass.clone());
        let attached = self.session.attachments();
        let inspected = tokio::task::spawn_blocking(move || subject.inspect(&bypass, &attached));
        let (invocation, workspace) = inspected.await.map_err(|error| error.to_string())??;
        let announcement = actual.announcement(&workspace);
        let spec = Spec {
            workspace,
            environment: invocation.environment,
            umask: actual.umask,
            ..self.spec.clone()
        };
        let (_, session) = tokio::join!(self.session.discard(), self.opener.open(&spec));
        let _ = events.send(announcement).await;
        session
    }

    fn is_met_by(&self, actual: &Subject) -> bool {
        fn variables(subject: &Subject) -> impl Iterator<Item = (&OsStr, &OsStr)> {
            let all = subject.invocation.environment.iter();
            all.filter(|(name, _)| !SHELL_VARIABLES.iter().any(|noise| name == noise))
        }
        let directories = [
            &actual.invocation.directory,
            &self.spec.workspace.command_line.directory,
        ];
        let [found, expected] = directories.map(|directory| file_identity(directory).ok());
        found == expected
            && actual.umask == self.subject.umask
            && actual.invocation.arguments == self.subject.invocation.arguments
            && variables(actual).eq(variables(&self.subject))
    }
}
