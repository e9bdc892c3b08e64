//! The examples that are slow for their graph, their size, a function or many imports, and their cures.

use tfrelay_tests::{Core, Project};

use super::findings::{assert_not_raised, assert_raised};

const ALL: [&str; 6] = [
    "module-depends-on",
    "many-variables",
    "large-value",
    "large-state",
    "slow-function",
    "repeated-import",
];

/// The example raises that finding alone, and its advised form none.
fn check(core: Core, example: &str, size: Option<u64>, id: &str, texts: &[&str]) {
    let plan = |name: &str| {
        let mut project = Project::example(core, name, size);
        project
            .unset("FIXTURE_JOURNAL")
            .env("FIXTURE_RULES", "CallFunction:sleep=5ms");
        if example == "large-state" {
            project.direct("apply -auto-approve").success();
        }
        project.relayed("plan").success();
        project
    };
    let project = plan(example);
    assert_raised(&project, id, texts);
    // The large state's documents are large values too.
    let is_other = |it: &&str| *it != id && (id, *it) != ("large-state", "large-value");
    assert_not_raised(&project, &Vec::from_iter(ALL.into_iter().filter(is_other)));
    assert_not_raised(&plan(&format!("{example}-advised")), &ALL);
}

#[test]
fn module_depends_on() {
    let texts = [
        "module.layer_2 (main.tf:6)",
        "17,500 dependencies",
        "an output of module.layer_1",
    ];
    check(
        Core::Terraform,
        "module-chain",
        None,
        "module-depends-on",
        &texts,
    );
}

#[test]
fn many_variables() {
    let texts = ["../service has 60 variables and 100 calls", "with for_each"];
    check(
        Core::Terraform,
        "many-variables",
        None,
        "many-variables",
        &texts,
    );
}

#[test]
fn large_value() {
    let texts = ["local_file.copy (main.tf:9)", "in source"];
    check(Core::Terraform, "large-value", None, "large-value", &texts);
}

#[test]
fn slow_function() {
    let texts = ["100 calls of provider::framework::upper"];
    check(
        Core::Tofu,
        "provider-function",
        Some(100),
        "slow-function",
        &texts,
    );
}

#[test]
fn repeated_import() {
    let mut project = Project::example(Core::Terraform, "imports", Some(3));
    project.env("FIXTURE_RULES", "ImportResourceState:sleep=300ms");
    for index in 0..3 {
        if index > 0 {
            assert_not_raised(&project, &ALL);
        }
        project
            .relayed(&format!("import sdk_thing.old[{index}] old-{index}"))
            .success();
    }
    assert_raised(
        &project,
        "repeated-import",
        &["3 times in a row", "import block"],
    );

    let cured = Project::example(Core::Terraform, "imports-advised", Some(3));
    cured
        .relayed("apply -auto-approve -no-color")
        .success()
        .says("3 imported");
    assert_not_raised(&cured, &ALL);
}

/// Each of these takes minutes.
mod matrix {
    use super::*;

    #[test]
    #[ignore = "run by scripts/test --matrix"]
    fn large_state() {
        let texts = ["16 instances of null_resource"];
        check(
            Core::Terraform,
            "large-state",
            Some(16),
            "large-state",
            &texts,
        );
    }
}
