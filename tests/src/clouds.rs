//! The mock of Azure and Google, and the projects that use it.

use crate::{Arguments, Project, Server, tool};

impl Project {
    /// Starts the `clouds` fixture with these flags, and points `examples/azure` and
    /// `examples/google` at it. As the proxy for HTTPS, it refuses all that would leave the machine.
    pub fn use_clouds(&mut self, flags: impl Arguments) -> Server {
        let certificate = self.root().join("certificate.pem");
        let mut command = self.command(tool("clouds", "clouds"), flags);
        let server = Server::announced(command.arg("-certificate").arg(&certificate));
        let said = server.process.stdout();
        let azure = said
            .lines()
            .find_map(|line| line.strip_prefix("Azure on https://"));
        self.env("TF_VAR_azure_host", azure.unwrap())
            .env("SSL_CERT_FILE", certificate)
            .env("ARM_PROVIDER_ENHANCED_VALIDATION", "false")
            .env("TF_VAR_google_url", server.url())
            .env("GCE_METADATA_HOST", format!("127.0.0.1:{}", server.port))
            .env("HTTPS_PROXY", server.url());
        server
    }
}
