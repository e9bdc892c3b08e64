//! What tfrelay knows about a provider from its source. Any other gets the cautious values.
//!
//! A file's name is a path in the provider's own repository. The end-to-end tests check the rows
//! against the real providers.

mod effects;

use std::borrow::Borrow;

pub use effects::{reads_with_effects, runs_code};

pub struct KnownProvider {
    /// `namespace/type`, in either public registry.
    names: &'static [&'static str],
    /// Its schema is compiled into the package, and depends at most on variables with these
    /// prefixes. With none, the schema is fetched in every run.
    ///
    /// It must hold for every version. SDKv2 shows a `Required` argument as optional whenever its
    /// `DefaultFunc` gives a value, so the variables behind those count, as do feature flags.
    pub schema_variables: Option<&'static [&'static str]>,
    /// Its client retries a throttled request, so many reads at once are safe.
    pub retries: bool,
    /// Data sources that have no effect, which may be merged.
    pub look_ups: &'static [&'static str],
    /// It has no API, so its reads cost nothing and are never reused.
    pub is_local: bool,
    pub request_log: RequestLogForm,
    /// The arguments and the variables that say whose quota it spends, beside any account that its
    /// log names. With no argument, its whole configuration does.
    pub quota_scope: (&'static [&'static str], &'static [&'static str]),
    /// The services, as its log names them, that have one quota for all regions.
    pub global_services: &'static [&'static str],
}

/// How a provider logs the requests that it makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestLogForm {
    /// `logger.go` of aws-sdk-go-base.
    Aws,
    /// `internal/common/middleware.go` of azurerm, and the retries of go-retryablehttp.
    Azure,
    /// `internal/common/client_options.go` of azuread, and the same retries.
    AzureAd,
    /// `internal/logging/logging.go` of cloudflare, from version 5.
    Cloudflare,
    /// `google/transport/retry_transport.go`, and under `TF_LOG` the dumps of SDKv2's older transport.
    Google,
    /// As `Sdk`, but only under `TF_LOG` (`kubernetes/provider.go`).
    Kubernetes,
    /// `helper/logging` of SDKv2, for the providers that use it.
    Sdk,
}

const AWS_SCOPE: (&[&str], &[&str]) = (&["region"], &["AWS_DEFAULT_REGION", "AWS_REGION"]);

/// By their `serviceId` in the AWS SDK's models. Each has one endpoint in a partition.
const AWS_GLOBAL_SERVICES: &[&str] = &[
    "Account",
    "Budgets",
    "CloudFront",
    "Cost Explorer",
    "Global Accelerator",
    "IAM",
    "NetworkManager",
    "Organizations",
    "Route 53",
    "Route 53 Domains",
    "Shield",
    "WAF",
];

const CAUTIOUS: KnownProvider = KnownProvider {
    names: &[],
    schema_variables: None,
    retries: false,
    look_ups: &[],
    is_local: false,
    request_log: RequestLogForm::Sdk,
    quota_scope: (&[], &[]),
    global_services: &[],
};

static TABLE: &[KnownProvider] = &[
    KnownProvider {
        names: &["hashicorp/aws"],
        // Before 4.0, `region` was required unless one of these was set (`aws/provider.go`).
        schema_variables: Some(&["AWS_DEFAULT_REGION", "AWS_REGION"]),
        // 25 attempts, by the AWS SDK's retryer (`aws_config.go` of aws-sdk-go-base).
        retries: true,
        request_log: RequestLogForm::Aws,
        quota_scope: AWS_SCOPE,
        global_services: AWS_GLOBAL_SERVICES,
        look_ups: &[
            "aws_availability_zones",
            "aws_caller_identity",
            "aws_canonical_user_id",
            "aws_iam_account_alias",
            "aws_iam_session_context",
            "aws_organizations_organization",
            "aws_partition",
            "aws_region",
            "aws_regions",
        ],
        ..CAUTIOUS
    },
    KnownProvider {
        names: &["hashicorp/awscc"],
        // Generated code for the framework, which reads no variable (`internal/aws`).
        schema_variables: Some(&[]),
        // The same client as aws (`internal/provider/provider.go`).
        request_log: RequestLogForm::Aws,
        quota_scope: AWS_SCOPE,
        global_services: AWS_GLOBAL_SERVICES,
        retries: true,
        ..CAUTIOUS
    },
    KnownProvider {
        names: &["hashicorp/azuread"],
        // Its required arguments have a default with or without their variables
        // (`internal/provider/provider.go`).
        schema_variables: Some(&[]),
        // 429, by `Retry-After` (`sdk/client/client.go` of go-azure-sdk).
        retries: true,
        look_ups: &["azuread_client_config"],
        request_log: RequestLogForm::AzureAd,
        // Microsoft Graph counts for each application in each tenant.
        quota_scope: (
            &["client_id", "tenant_id"],
            &["ARM_CLIENT_ID", "ARM_TENANT_ID"],
        ),
        ..CAUTIOUS
    },
    KnownProvider {
        names: &["hashicorp/azurerm"],
        // Each major version's beta has a flag (`internal/features`), and some versions require
        // `subscription_id` unless its variable is set (`internal/provider/provider.go`).
        schema_variables: Some(&["ARM_"]),
        // As azuread, and `autorest/client.go` of go-autorest for the older resources.
        retries: true,
        look_ups: &["azurerm_client_config", "azurerm_subscription"],
        request_log: RequestLogForm::Azure,
        quota_scope: (&["subscription_id"], &["ARM_SUBSCRIPTION_ID"]),
        ..CAUTIOUS
    },
    KnownProvider {
        names: &["cloudflare/cloudflare"],
        // It gives up after two (`internal/requestconfig` of cloudflare-go).
        retries: false,
        request_log: RequestLogForm::Cloudflare,
        // The quota is a user's or a token's (`internal/provider.go`).
        quota_scope: (
            &["api_token", "base_url", "email"],
            &[
                "CLOUDFLARE_API_TOKEN",
                "CLOUDFLARE_BASE_URL",
                "CLOUDFLARE_EMAIL",
            ],
        ),
        ..CAUTIOUS
    },
    KnownProvider {
        names: &["hashicorp/google", "hashicorp/google-beta"],
        // Every argument with a variable is optional (`google/provider/provider.go`).
        schema_variables: Some(&[]),
        // 429, and the 403 of a quota for a minute (`google/transport/error_retry_predicates.go`).
        retries: true,
        look_ups: &[
            "google_client_openid_userinfo",
            "google_compute_regions",
            "google_compute_zones",
            "google_project",
        ],
        request_log: RequestLogForm::Google,
        quota_scope: (
            &["billing_project", "project"],
            &[
                "CLOUDSDK_CORE_PROJECT",
                "GCLOUD_PROJECT",
                "GOOGLE_BILLING_PROJECT",
                "GOOGLE_CLOUD_PROJECT",
                "GOOGLE_PROJECT",
            ],
        ),
        ..CAUTIOUS
    },
    KnownProvider {
        names: &["hashicorp/kubernetes"],
        // Every argument with a variable is optional (`kubernetes/provider.go`). The cluster's own
        // types come later, as dynamic values (`manifest/provider/provider.go`).
        schema_variables: Some(&[]),
        // 429 with `Retry-After`, ten times (`rest/with_retry.go` of client-go).
        retries: true,
        request_log: RequestLogForm::Kubernetes,
        // What names the cluster. Its token may be new in every run.
        quota_scope: (
            &[
                "config_context",
                "config_context_cluster",
                "config_path",
                "config_paths",
                "host",
            ],
            &[
                "KUBE_CONFIG_PATH",
                "KUBE_CONFIG_PATHS",
                "KUBE_CTX",
                "KUBE_CTX_CLUSTER",
                "KUBE_HOST",
            ],
        ),
        ..CAUTIOUS
    },
    KnownProvider {
        names: &[
            "hashicorp/archive",
            "hashicorp/cloudinit",
            "hashicorp/external",
            "hashicorp/local",
            "hashicorp/null",
            "hashicorp/random",
            "hashicorp/template",
            "hashicorp/time",
            "hashicorp/tls",
        ],
        is_local: true,
        ..CAUTIOUS
    },
    KnownProvider {
        names: &["oracle/oci", "hashicorp/oci"],
        // Its types depend on a file, `~/.oci/developer-tool-configuration.json`
        // (`CheckForEnabledServices` in `internal/provider`).
        schema_variables: None,
        // 429, for ten minutes (`internal/tfresource/retry.go`).
        retries: true,
        ..CAUTIOUS
    },
    KnownProvider {
        names: &["hashicorp/vault"],
        // Older versions require `address` (`vault/provider.go`) and some arguments of the login
        // blocks (`internal/provider/auth_*.go`) unless their variables are set.
        schema_variables: Some(&["RADIUS_", "TERRAFORM_VAULT_", "VAULT_ADDR"]),
        // It gives up after two (`internal/provider/meta.go`).
        retries: false,
        ..CAUTIOUS
    },
];

impl KnownProvider {
    /// False for the cautious values.
    pub fn is_listed(&self) -> bool {
        !self.names.is_empty()
    }

    /// By the full address, so that a fork gets nothing by its name.
    pub fn of(address: &(impl Borrow<str> + ?Sized)) -> &'static Self {
        let name = match address.borrow().split('/').collect::<Vec<_>>()[..] {
            // OpenTofu builds HashiCorp's providers from the same source, under both names.
            ["registry.opentofu.org", "opentofu", kind] => format!("hashicorp/{kind}"),
            [
                "registry.terraform.io" | "registry.opentofu.org",
                owner,
                kind,
            ] => format!("{owner}/{kind}"),
            _ => return &CAUTIOUS,
        };
        let known = TABLE.iter().find(|known| known.names.contains(&&*name));
        known.unwrap_or(&CAUTIOUS)
    }
}

/// Of every known provider.
pub fn look_ups() -> impl Iterator<Item = &'static str> {
    TABLE.iter().flat_map(|known| known.look_ups).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_a_provider_in_either_registry() {
        for address in [
            "registry.terraform.io/hashicorp/aws",
            "registry.opentofu.org/hashicorp/aws",
            "registry.opentofu.org/opentofu/aws",
            "registry.terraform.io/hashicorp/google-beta",
            "registry.opentofu.org/oracle/oci",
        ] {
            assert!(KnownProvider::of(address).retries, "{address}");
        }
    }

    #[test]
    fn a_fork_gets_the_cautious_row() {
        for address in [
            "registry.terraform.io/someone/aws",
            "registry.terraform.io/opentofu/aws",
            "registry.terraform.io/hashicorp/aws-fork",
            "registry.terraform.io.example.com/hashicorp/aws",
            "example.com/hashicorp/aws",
            "hashicorp/aws",
            "aws",
        ] {
            let row = KnownProvider::of(address);
            assert!(row.schema_variables.is_none() && !row.retries, "{address}");
        }
    }
}
