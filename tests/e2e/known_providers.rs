//! The table of known providers holds for the real providers.

use std::collections::BTreeSet;

use serde_json::Value;
use tfrelay_known_providers as table;
use tfrelay_tests::{Core, Project, run, tools};

/// What these providers read somewhere, and what CI jobs set.
const CLUTTER: &str = "
    ARM_CLIENT_ID ARM_ENVIRONMENT ARM_FIVEPOINTZERO_BETA ARM_METADATA_HOSTNAME ARM_PROVIDER_STRICT
    ARM_SUBSCRIPTION_ID ARM_TENANT_ID AWS_ACCESS_KEY_ID AWS_ACCOUNT_ID AWS_DEFAULT_REGION AWS_ENDPOINT_URL
    AWS_PROFILE AWS_REGION AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_ID AZURE_HTTP_USER_AGENT
    AZURE_TENANT_ID CI CLOUDSDK_COMPUTE_REGION CLOUDSDK_CORE_PROJECT GCLOUD_REGION GITHUB_ACTIONS
    GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CREDENTIALS GOOGLE_PROJECT GOOGLE_REGION KUBE_CONFIG_PATH KUBE_HOST
    KUBE_TOKEN RADIUS_PASSWORD RADIUS_USERNAME TERRAFORM_VAULT_USERNAME TF_ACC TF_APPEND_USER_AGENT
    TF_VAR_region TF_X_KUBERNETES_MANIFEST_RESOURCE USER USER_PROJECT_OVERRIDE VAULT_ADDR VAULT_CLIENT_CERT
    VAULT_NAMESPACE VAULT_TOKEN VCR_MODE";

fn schema(project: &Project, variables: &[String]) -> String {
    let mut command = project.direct_command("providers schema -json");
    command.envs(variables.iter().map(|name| (name, "true")));
    run(&mut command).success().stdout.clone()
}

/// The list above, and every word in the provider block's descriptions that looks like a variable.
fn clutter(schema: &str, address: &str) -> BTreeSet<String> {
    let schema: Value = serde_json::from_str(schema).unwrap();
    let block = schema["provider_schemas"][address]["provider"]["block"].to_string();
    assert!(block.contains("attributes"), "{block}");
    let words = block.split(|c: char| !c.is_ascii_uppercase() && c != '_');
    let named = words.filter(|word| word.trim_matches('_').contains('_'));
    let names = named.chain(CLUTTER.split_whitespace());
    names.map(String::from).collect()
}

/// `changing` are variables that do change this version's schema, which shows that the check can fail.
fn check(group: &str, name: &str, version: &str, changing: &[&str]) {
    tools(group);
    let mut project = Project::with(
        Core::Terraform,
        &format!(
            "terraform {{\n  required_providers {{\n    {name} = {{ version = \"{version}\" }}\n  }}\n}}\n"
        ),
    );
    project
        .unset("AWS_ACCESS_KEY_ID")
        .unset("AWS_SECRET_ACCESS_KEY");
    let address = project.core.address(name);
    let prefixes = table::KnownProvider::of(&address).schema_variables.unwrap();
    let counts = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));

    let bare = schema(&project, &[]);
    let mut others = Vec::from_iter(clutter(&bare, &address));
    others.retain(|name| !counts(name));
    assert!(
        schema(&project, &others) == bare,
        "one of {others:?} counts"
    );
    for variable in changing {
        assert!(counts(variable), "the table lacks {variable}");
        let changed = schema(&project, &[variable.to_string()]);
        assert!(changed != bare, "{variable} changes nothing");
    }
}

#[test]
#[ignore = "ci: the azurerm provider"]
fn azurerm_has_one_schema_but_for_its_flags() {
    check("azurerm", "azurerm", "4.74.0", &["ARM_FIVEPOINTZERO_BETA"]);
}

#[test]
#[ignore = "ci: the AWS provider"]
fn aws_has_one_schema() {
    check("aws", "aws", "6.46.0", &[]);
    check("old-aws", "aws", "4.67.0", &[]);
}

#[test]
#[ignore = "slow: large providers"]
fn the_others_have_one_schema() {
    for (name, version) in [
        ("azuread", "3.8.0"),
        ("google", "7.33.0"),
        ("kubernetes", "3.1.0"),
        ("vault", "5.9.0"),
    ] {
        check(name, name, version, &[]);
    }
}
