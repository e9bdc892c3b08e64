//! AWS's chain of credentials, with the `credential_process` that the S3 library doesn't run.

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

#[derive(Clone, Debug)]
struct CredentialProcess(watch::Sender<usize>);

impl CommandExecute for CredentialProcess {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        struct Running<'a>(&'a watch::Sender<usize>);
        impl Drop for Running<'_> {
            fn drop(&mut self) {
                self.0.send_modify(|count| *count -= 1);
            }
        }
        self.0.send_modify(|count| *count += 1);
        let _running = Running(&self.0);

        let mut command = tokio::process::Command::new(program);
        command.args(arguments).kill_on_drop(true);
        // Stdin is core's.
        command.stdin(Stdio::null());
        match tokio::time::timeout(PROCESS_TIMEOUT, command.output()).await {
            Ok(Ok(output)) => Ok(CommandOutput {
                status: output.status.code().unwrap_or(-1),
                stdout: output.stdout,
                stderr: output.stderr,
            }),
            _ => Err(Error::unexpected("the credential process didn't finish")),
        }
    }
}
