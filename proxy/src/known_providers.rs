//! What tfrelay knows about a provider from its source. Any other gets the cautious values.

use crate::address::ProviderAddress;

const REGISTRIES: [&str; 2] = ["registry.terraform.io/", "registry.opentofu.org/"];

pub struct KnownProvider {
    /// `namespace/type`, in either public registry.
    name: &'static str,
    /// Its schema is compiled into the package, and depends at most on variables with these
    /// prefixes. With none, the schema is fetched in every run.
    pub schema_variables: Option<&'static [&'static str]>,
    /// Its client retries a throttled request, so many reads at once are safe.
    pub retries: bool,
    /// Data sources that have no effect, which may be merged.
    look_ups: &'static [&'static str],
    /// Globs of the resource types whose read has an effect, which are never read ahead.
    reads_with_effects: &'static [&'static str],
}

const CAUTIOUS: KnownProvider = KnownProvider {
    name: "",
    schema_variables: None,
    retries: false,
    look_ups: &[],
    reads_with_effects: &[],
};

static TABLE: &[KnownProvider] = &[
    KnownProvider {
        name: "hashicorp/aws",
        // Before 4.0, `region` was required unless one of these was set (`aws/provider.go`).
        schema_variables: Some(&["AWS_DEFAULT_REGION", "AWS_REGION"]),
        retries: true,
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
        name: "hashicorp/azuread",
        look_ups: &["azuread_client_config"],
        ..CAUTIOUS
    },
    KnownProvider {
        name: "hashicorp/azurerm",
        look_ups: &["azurerm_client_config", "azurerm_subscription"],
        ..CAUTIOUS
    },
    KnownProvider {
        name: "hashicorp/google",
        look_ups: &[
            "google_client_openid_userinfo",
            "google_compute_regions",
            "google_compute_zones",
            "google_project",
        ],
        ..CAUTIOUS
    },
    KnownProvider {
        name: "hashicorp/vault",
        reads_with_effects: &["vault_token", "vault_*_login"],
        ..CAUTIOUS
    },
];

impl KnownProvider {
    /// By the full address, so that a fork gets nothing by its name.
    pub fn of(address: &ProviderAddress) -> &'static Self {
        let name = REGISTRIES
            .iter()
            .find_map(|host| address.as_str().strip_prefix(host));
        let known = TABLE.iter().find(|known| Some(known.name) == name);
        known.unwrap_or(&CAUTIOUS)
    }
}

/// Of every known provider.
pub fn look_ups() -> impl Iterator<Item = &'static str> {
    TABLE.iter().flat_map(|known| known.look_ups).copied()
}

/// Of every known provider. A fork or a mirror has the same effects, so these go by the type alone.
pub fn reads_with_effects() -> impl Iterator<Item = &'static str> {
    TABLE
        .iter()
        .flat_map(|known| known.reads_with_effects)
        .copied()
}
