//! The lock file, version constraints, and providers that stay with core.

use super::*;
use crate::version::Constraint;

#[test]
fn versions_meet_constraints_as_in_core() {
    for (version, constraint, meets) in [
        ("1.2.3", "1.2.3", true),
        ("1.2.3", "1.2", false),
        ("1.2.0", "= 1.2", true),
        ("1.2.3", ">=1.2, <2, != 1.2.4", true),
        ("1.2.3", "> 1.2.3", false),
        ("1.2.3", "<= 1.2", false),
        ("1.9.0", "~> 1", true),
        ("2.0.0", "~> 1", false),
        ("1.10.0", "~> 1.2", true),
        ("1.2.9", "~> 1.2.3", true),
        ("1.3.0", "~> 1.2.3", false),
        ("1.2.2", "~> 1.2.3", false),
        ("1.0.0-beta", ">= 0.1", false),
        ("1.0.0-beta", ">= 1.0.0-beta", false),
        ("1.0.0-beta", "1.0.0-beta, >= 0.1", true),
        ("1.0.0-beta", "1.0.0-beta, ~> 1.0", false),
        ("1.0.0-rc.10", "1.0.0-rc.10, > 1.0.0-rc.9", true),
        ("1.0.0-a.1", "1.0.0-a.1, > 1.0.0-b", true),
        ("1.0.0", "> 1.0.0-beta", true),
        ("1.0.0+x", "1.0.0", false),
        ("1.0.0+x", "<= 1.0.0", true),
    ] {
        let constraints = Constraint::parse_list(constraint).unwrap();
        assert_eq!(
            Version::parse(version).unwrap().meets(&constraints),
            meets,
            "{version} {constraint}"
        );
    }
    for invalid in [
        "", "v1", "^1", "=> 1", ">=  1", "1.*", "1.2.3.4", "1 2", "1,", "1-", "1.+2",
    ] {
        assert_eq!(Constraint::parse_list(invalid), None, "{invalid}");
    }
}

#[test]
fn gives_the_locked_package() {
    let mut scratch = Scratch::new("");
    let provider = scratch.provider("plan");
    assert_eq!(
        (provider.address.as_str(), &*provider.version),
        (AWS, "6.46.0")
    );
    assert_eq!(provider.hashes, ["h1:a", "zh:b"]);

    scratch.environment.set("TF_DATA_DIR", "data");
    assert_eq!(
        scratch.direct("plan"),
        DirectReason::PackageNotInstalled(AWS.into())
    );
    std::os::unix::fs::symlink(".terraform", scratch.path("data")).unwrap();
    assert!(
        scratch
            .provider("plan")
            .package
            .starts_with(scratch.path("data"))
    );

    fs::remove_file(scratch.path(LOCK)).unwrap();
    assert!(scratch.inspect("plan").unwrap().providers.is_empty());
}

#[test]
fn rejects_the_lock_files_that_core_rejects() {
    let scratch = Scratch::new("");
    let good = fs::read_to_string(scratch.path(LOCK)).unwrap();
    for bad in [
        good.repeat(2),
        good.replace("6.46.0", "6.46"),
        good.replace("registry.terraform.io/", ""),
        good.replace("hashicorp", ".."),
        good.replace("/aws", "/AWS"),
        good.replace("hashes", "hash"),
        good.replace("h1:a", "a"),
        good.replace("\"h1:a\", \"zh:b\"", ""),
    ] {
        let reason = scratch.write(LOCK, &bad).direct("plan");
        assert!(
            matches!(reason, DirectReason::NotUnderstood { .. }),
            "{bad}"
        );
    }
}

#[test]
fn finds_a_constraint_wherever_it_stands() {
    let renamed = "required_providers {\nother = { source = \"Registry.Terraform.io:443/HashiCorp/AWS\", version = \"5\" }\n}";
    for (file, content) in [
        ("versions.tf", requiring("< 6")),
        (
            "versions.tofu",
            requiring("< 6").replace("{ version", &format!("{{ source = \"{AWS}\", version")),
        ),
        (
            "versions.tf",
            settings("required_providers { aws = \"< 6\" }"),
        ),
        ("versions.tf", settings(renamed)),
        (
            "versions.tf",
            "provider \"aws\" { version = \"< 6\" }".into(),
        ),
        (
            "versions.tf.json",
            r#"{"terraform": [{"required_providers": {"aws": {"version": "5"}}}]}"#.into(),
        ),
        ("child/versions.tf", requiring("< 6")),
        ("helper/versions.tf", requiring("< 6")),
        (
            "b.tftest.hcl",
            "provider \"aws\" { version = \"< 6\" }".into(),
        ),
    ] {
        let scratch = Scratch::new("module \"child\" {}");
        scratch
            .write("child/main.tf", "")
            .write("helper/main.tf", "");
        scratch.write(
            "tests/a.tftest.hcl",
            "run \"r\" {\nmodule { source = \"./helper\" }\n}",
        );
        scratch.install(&[("child", "child"), ("test.tests.a.r", "helper")]);
        scratch.provider("test");
        let reason = scratch.write(file, &content).direct("test");
        assert_eq!(reason, DirectReason::Constraint(AWS.into()), "{content}");
    }
}

#[test]
fn an_override_replaces_a_constraint() {
    let scratch = Scratch::new(&requiring("< 6"));
    scratch
        .write("a_override.tf", requiring("~> 6.0"))
        .provider("plan");
    scratch.write("override.tf", requiring("5"));
    assert_eq!(scratch.direct("plan"), DirectReason::Constraint(AWS.into()));
}

#[test]
fn a_source_without_a_host_counts_for_either_registry() {
    let address = "registry.opentofu.org/hashicorp/aws";
    let scratch = Scratch::new(&requiring("< 6"));
    assert_eq!(
        scratch.lock(address, "6.0.0").direct("plan"),
        DirectReason::Constraint(address.into())
    );
    scratch
        .lock("example.com/hashicorp/aws", "6.0.0")
        .provider("plan");
}

#[test]
fn a_required_prerelease_must_be_asked_for() {
    let scratch = Scratch::new("resource \"aws_a\" \"x\" {}");
    assert_eq!(
        scratch.lock(AWS, "7.0.0-beta1").direct("plan"),
        DirectReason::Constraint(AWS.into())
    );
    scratch
        .write("versions.tf", requiring("7.0.0-beta1"))
        .provider("plan");
}

#[test]
fn leaves_providers_in_development_to_core() {
    let native = "provider_installation {\n dev_overrides { # \"\n \"hashicorp/aws\" = \"/a}\\\"\"\n }\n direct {}\n}";
    let json =
        r#"{"provider_installation": [{"dev_overrides": [{"a/b": "/"}, {"hashicorp/aws": "/"}]}]}"#;
    for (variable, file, content, left) in [
        ("", "home/.terraformrc", native, true),
        ("", "home/.tofurc", native, true),
        ("", "home/.terraform.d/a.tfrc.json", json, true),
        ("", "xdg/opentofu/tofurc", native, true),
        ("", "xdg/opentofu/a.tfrc", native, true),
        ("TF_CLI_CONFIG_FILE", "own", native, true),
        ("TERRAFORM_CONFIG", "own", native, true),
        ("TF_CLI_CONFIG_FILE", "home/.terraformrc", native, false),
        ("", "home/.terraformrc", &format!("/* {native} */"), false),
        (
            "",
            "home/.terraformrc",
            "dev_overrides {}\nother { aws = 1 }",
            false,
        ),
    ] {
        let mut scratch = Scratch::new("");
        scratch
            .environment
            .set("XDG_CONFIG_HOME", scratch.path("xdg"));
        scratch.environment.set(variable, "own");
        let workspace = scratch.write(file, content).inspect("plan").unwrap();
        assert_eq!(
            workspace.left_to_core.contains_key(AWS),
            left,
            "{file}: {content}"
        );
        assert_eq!(workspace.providers.is_empty(), left);
    }
}

#[test]
fn leaves_bypassed_reattached_and_state_store_providers_unchecked() {
    let mut scratch = Scratch::new(&requiring("< 6"));
    let invocation = scratch.invocation("plan");
    let bypassing = |name: &str| {
        let choices = Choices {
            bypass: &[name.into()],
            relay_provisioners: false,
        };
        inspect(&invocation, CommandLine::parse(&invocation), choices)
    };
    for name in ["aws", "HashiCorp/aws", AWS] {
        assert_eq!(
            bypassing(name).unwrap().left_to_core[AWS],
            "--bypass names it"
        );
    }
    for name in ["ws", "other/aws", "hashicorp", ""] {
        assert!(bypassing(name).is_err(), "{name}");
    }

    scratch.environment.set("TF_REATTACH_PROVIDERS", "[");
    assert_eq!(scratch.direct("plan"), DirectReason::ReattachVariable);
    scratch
        .environment
        .set("TF_REATTACH_PROVIDERS", r#"{"aws": {}}"#);
    assert!(
        scratch
            .inspect("plan")
            .unwrap()
            .left_to_core
            .contains_key(AWS)
    );

    scratch.environment.remove("TF_REATTACH_PROVIDERS");
    scratch.write(
        "store.tf",
        settings("state_store \"aws_s3\" {\nprovider \"aws\" {}\n}"),
    );
    let workspace = scratch.inspect("plan").unwrap();
    assert_eq!(workspace.left_to_core[AWS], "it is the state store");
    assert_eq!(workspace.types, Err(WholeReason::StateStore));
}
