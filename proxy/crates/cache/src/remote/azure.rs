//! Azure's credentials: the library's own `AZURE_*`, then whatever the azurerm backend would use.

use bytes::Bytes;
use reqsign_azure_storage::{
    AzureCliCredentialProvider, ClientSecretCredentialProvider, Credential,
    DefaultCredentialProvider, ImdsCredentialProvider, WorkloadIdentityCredentialProvider,
};
use reqsign_core::{Context, Error, ProvideCredential, Result, StaticEnv};
use tokio::sync::watch;
use url::Url;

use super::credentials::CredentialProcess;

#[derive(Debug)]
pub struct AzureCredentials {
    account: String,
    process: CredentialProcess,
}

impl AzureCredentials {
    /// `running` counts the logins that are under way.
    pub fn new(account: &str, running: watch::Sender<usize>) -> Self {
        Self {
            account: account.into(),
            process: CredentialProcess(running),
        }
    }
}

impl ProvideCredential for AzureCredentials {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        // CI systems give a secret that isn't defined as an empty variable.
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let value = value.into_string().ok().filter(|it| !it.is_empty())?;
            Some((name.into_string().ok()?, value))
        });
        let mut environment = StaticEnv {
            home_dir: None,
            envs: variables.collect(),
        };
        (environment.envs).insert("AZURE_STORAGE_ACCOUNT_NAME".into(), self.account.clone());
        let context = context.clone().with_env(environment);
        let context = &context.with_command_execute(self.process.clone());

        // These come first, so that the cache can have other credentials than the state.
        let own = DefaultCredentialProvider::builder()
            .no_azure_cli()
            .no_imds();
        let own = own.build();
        if let Some(credential) = self.process.log_in(own.provide_credential(context)).await? {
            return Ok(Some(credential));
        }
        if let Some(key) = context.env_var("ARM_ACCESS_KEY") {
            return Ok(Some(Credential::with_shared_key(&self.account, &key)));
        }
        if let Some(token) = context.env_var("ARM_SAS_TOKEN") {
            let token = token.trim_start_matches('?');
            return Ok(Some(Credential::with_sas_token(token)));
        }
        if let Some(credential) = self.process.log_in(service_principal(context)).await? {
            return Ok(Some(credential));
        }
        // `azure/login` sets no variable: it logs the CLI in.
        let managed = flag(context, "ARM_USE_MSI");
        if managed != Some(true) && flag(context, "ARM_USE_CLI") != Some(false) {
            let cli = AzureCliCredentialProvider::new();
            if let Ok(Some(credential)) = cli.provide_credential(context).await {
                return Ok(Some(credential));
            }
        }
        match managed {
            Some(false) => Ok(None),
            _ => managed_identity(context).await,
        }
    }
}

/// In the order of go-azure-sdk's `sdk/auth/auth.go`, where a failure also ends the search.
async fn service_principal(context: &Context) -> Result<Option<Credential>> {
    let client = value_or_file(context, "ARM_CLIENT_ID").await?;
    let (Some(tenant), Some(client)) = (context.env_var("ARM_TENANT_ID"), client) else {
        return Ok(None);
    };
    if let Some(secret) = value_or_file(context, "ARM_CLIENT_SECRET").await? {
        let provider = ClientSecretCredentialProvider::new()
            .with_authority_host(authority(context)?)
            .with_tenant_id(tenant)
            .with_client_id(client)
            .with_client_secret(secret);
        return provider.provide_credential(context).await;
    }
    if flag(context, "ARM_USE_OIDC") != Some(true) {
        return Ok(None);
    }
    let token = match value_or_file(context, "ARM_OIDC_TOKEN").await? {
        None => job_token(context).await?,
        given => given,
    };
    let Some(token) = token else { return Ok(None) };
    let provider = WorkloadIdentityCredentialProvider::new()
        .with_authority_host(authority(context)?)
        .with_tenant_id(tenant)
        .with_client_id(client)
        .with_subject_token(token);
    provider.provide_credential(context).await
}

/// Asks GitHub Actions or Azure Pipelines for the job's OIDC token.
async fn job_token(context: &Context) -> Result<Option<String>> {
    let first = |names: &[&str]| names.iter().find_map(|name| context.env_var(name));
    let url = first(&[
        "ARM_OIDC_REQUEST_URL",
        "ACTIONS_ID_TOKEN_REQUEST_URL",
        "SYSTEM_OIDCREQUESTURI",
    ]);
    let bearer = first(&[
        "ARM_OIDC_REQUEST_TOKEN",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
        "SYSTEM_ACCESSTOKEN",
    ]);
    let connection = first(&[
        "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
        "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
    ]);
    let (Some(url), Some(bearer)) = (url, bearer) else {
        return Ok(None);
    };
    let failed = || Error::credential_invalid("the job got no OIDC token");
    let mut url = Url::parse(&url).map_err(|_| failed())?;
    let mut parameters = vec![("audience", "api://AzureADTokenExchange")];
    let (method, field) = match &connection {
        Some(id) => {
            parameters.extend([("api-version", "7.1"), ("serviceConnectionId", id)]);
            ("POST", "oidcToken")
        }
        None => ("GET", "value"),
    };
    parameters.retain(|(wanted, _)| url.query_pairs().all(|(name, _)| name != *wanted));
    url.query_pairs_mut().extend_pairs(parameters);
    let request = http::Request::builder()
        .method(method)
        .uri(url.as_str())
        .header("authorization", format!("Bearer {bearer}"))
        .header("content-type", "application/json")
        .header("content-length", "0")
        .body(Bytes::new());
    let response = context.http_send(request.map_err(|_| failed())?).await?;
    let answer: serde_json::Value = serde_json::from_slice(response.body()).unwrap_or_default();
    Ok(Some(answer[field].as_str().ok_or_else(failed)?.into()))
}

async fn managed_identity(context: &Context) -> Result<Option<Credential>> {
    let mut environment = StaticEnv {
        home_dir: None,
        envs: context.env_vars(),
    };
    let mut provider = ImdsCredentialProvider::new();
    if flag(context, "ARM_USE_MSI") == Some(true) {
        if let Some(client) = value_or_file(context, "ARM_CLIENT_ID").await? {
            environment
                .envs
                .entry("AZURE_CLIENT_ID".into())
                .or_insert(client);
        }
        if let Some(endpoint) = context.env_var("ARM_MSI_ENDPOINT") {
            provider = provider.with_endpoint(endpoint);
        }
    }
    let context = context.clone().with_env(environment);
    provider.provide_credential(&context).await
}

/// One cloud's secret must not be sent to another, so an unknown cloud is an error.
fn authority(context: &Context) -> Result<String> {
    if let Some(host) = context.env_var("AZURE_AUTHORITY_HOST") {
        return Ok(host);
    }
    let cloud = context
        .env_var("ARM_ENVIRONMENT")
        .map(|it| it.to_lowercase());
    let host = match (cloud.as_deref(), context.env_var("ARM_METADATA_HOSTNAME")) {
        (None | Some("public" | "global"), None) => "login.microsoftonline.com",
        (Some("usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod"), None) => {
            "login.microsoftonline.us"
        }
        (Some("china"), None) => "login.chinacloudapi.cn",
        _ => {
            return Err(Error::config_invalid(
                "this cloud needs AZURE_AUTHORITY_HOST",
            ));
        }
    };
    Ok(format!("https://{host}"))
}

async fn value_or_file(context: &Context, name: &str) -> Result<Option<String>> {
    let text = match (
        context.env_var(name),
        context.env_var(&format!("{name}_FILE_PATH")),
    ) {
        (None, Some(path)) => Some(context.file_read_as_string(&path).await?),
        (value, _) => value,
    };
    Ok(text.map(|it| it.trim_start_matches('\u{feff}').trim().into()))
}

/// As Go's `strconv.ParseBool` reads it.
fn flag(context: &Context, name: &str) -> Option<bool> {
    match &*context.env_var(name)?.to_lowercase() {
        "1" | "t" | "true" => Some(true),
        "0" | "f" | "false" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_only_to_its_own_cloud() {
        let host = |name: &str, value: &str| {
            let environment = StaticEnv {
                home_dir: None,
                envs: [(name.into(), value.into())].into(),
            };
            authority(&Context::new().with_env(environment)).ok()
        };
        for (cloud, end) in [
            ("public", ".com"),
            ("USGovernment", ".us"),
            ("china", ".cn"),
        ] {
            assert!(host("ARM_ENVIRONMENT", cloud).unwrap().ends_with(end));
        }
        assert_eq!(host("ARM_ENVIRONMENT", "stack"), None);
        assert_eq!(host("ARM_METADATA_HOSTNAME", "stack.example.com"), None);
    }
}
