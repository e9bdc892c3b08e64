//! The resource types whose read has an effect, by their providers' sources.
//!
//! No read of azurerm's or google's is known to have one.

/// Each is in `internal/service`, by its name.
const AWS: &[&str] = &[
    // Removes a role that no longer exists from the profile.
    "aws_iam_instance_profile",
];

/// Each is in `vault/resource_*.go`, by its name.
const VAULT: &[&str] = &[
    // The one for AWS logs in again, and the one for AppRole renews its token.
    "vault_*_login",
    // Makes a new key.
    "vault_pki_secret_backend_acme_eab",
    // Renews the token.
    "vault_token",
];

/// Globs of the types, which are never read ahead. A fork or a mirror has the same effects, so
/// these go by the type alone.
pub fn reads_with_effects() -> impl Iterator<Item = &'static str> {
    [AWS, VAULT].into_iter().flatten().copied()
}

/// Whether a data source runs a program, or calls whatever address the user gives it. Nothing says how
/// many of those may run at once, so no more do than in a direct run.
pub fn runs_code(type_name: &str) -> bool {
    ["aws_lambda_invocation", "external", "http", "local_command"].contains(&type_name)
}
