//! AWS's chain of credentials, and the programs that a chain names but the library doesn't run.

use std::process::Stdio;
use std::time::Duration;

use reqsign_aws_v4::{Credential, DefaultCredentialProvider};
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, ProvideCredential, Result};
use tokio::sync::watch;

/// Such programs are often slow to start, and some ask a server.
const PROCESS_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Credentials {
    chain: DefaultCredentialProvider,
    process: CredentialProcess,
}

impl Credentials {
    /// `running` counts the credential processes that are running.
    pub fn new(use_metadata_service: bool, running: watch::Sender<usize>) -> Self {
        let mut chain = DefaultCredentialProvider::builder();
        if !use_metadata_service {
            chain = chain.no_imds();
        }
        Self {
            chain: chain.build(),
            process: CredentialProcess(running),
        }
    }
}

impl ProvideCredential for Credentials {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        let context = context.clone().with_command_execute(self.process.clone());
        self.chain.provide_credential(&context).await
    }
}

/// Counts the logins that are under way, whose time isn't the store's.
#[derive(Clone, Debug)]
pub struct CredentialProcess(pub watch::Sender<usize>);

impl CredentialProcess {
    pub async fn log_in<T>(&self, login: impl Future<Output = Result<T>>) -> Result<T> {
        struct Running<'a>(&'a watch::Sender<usize>);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }
        self.0.send_modify(|count| *count += 1);
        let _running = Running(&self.0);

        let finished = tokio::time::timeout(PROCESS_TIMEOUT, login).await;
        finished.map_err(|_| Error::unexpected("the login didn't finish"))?
    }
}

impl CommandExecute for CredentialProcess {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).kill_on_drop(true);
        // Stdin is core's.
        command.stdin(Stdio::null());
        let failed = |_| Error::unexpected("the credential process didn't start");
        let running = async { command.output().await.map_err(failed) };
        let output = self.log_in(running).await?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}
