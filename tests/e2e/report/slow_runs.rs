//! The examples that are slow for their graph, their size, a function or many imports, and their cures.

use tfrelay_tests::{Core, Project};

use super::findings::{assert_not_raised, assert_raised, raised_at_some_size};

const ALL: [&str; 6] = [
    "module-depends-on",
    "many-variables",
    "large-value",
    "large-state",
    "slow-function",
    "repeated-import",
];

fn planned(mut project: Project) -> Project {
    project
        .unset("FIXTURE_JOURNAL")
        .env("FIXTURE_RULES", "CallFunction:sleep=5ms");
    project.relayed("plan").success();
    project
}

/// The run raised none but that finding, and the example's advised form raises none at all.
fn check_alone_and_cured(project: &Project, id: &str, advised: Project) {
    // The large state's documents are large values too.
    let is_other = |it: &&str| *it != id && (id, *it) != ("large-state", "large-value");
    assert_not_raised(project, &Vec::from_iter(ALL.into_iter().filter(is_other)));
    assert_not_raised(&planned(advised), &ALL);
}

fn check(core: Core, example: &str, size: Option<u64>, id: &str, texts: &[&str]) {
    let open = |name: &str| {
        let project = Project::example(core, name, size);
        if example == "large-state" {
            project.direct("apply -auto-approve").success();
        }
        project
    };
    let project = planned(open(example));
    assert_raised(&project, id, texts);
    check_alone_and_cured(&project, id, open(&format!("{example}-advised")));
}

/// For an example that has no size, and grows by so many more blocks in `file`.
fn check_growing(
    example: &str,
    id: &str,
    sizes: [(u64, &str); 2],
    texts: &[&str],
    (file, block): (&str, &str),
) {
    let open = |name: &str| Project::example(Core::Terraform, name, None);
    let project = raised_at_some_size(id, sizes, texts, |more| {
        let project = open(example);
        if more > 0 {
            let blocks = (0..more).map(|number| block.replace("NAME", &format!("more_{number}")));
            project.write(file, String::from_iter(blocks)).init();
        }
        planned(project)
    });
    check_alone_and_cured(&project, id, open(&format!("{example}-advised")));
}

#[test]
fn module_depends_on() {
    check_growing(
        "module-chain",
        "module-depends-on",
        [(0, "17,500 dependencies"), (50, "70,000 dependencies")],
        &["module.layer_2 (main.tf:6)", "an output of module.layer_1"],
        ("layer/more.tf", "resource \"null_resource\" \"NAME\" {}\n"),
    );
}

#[test]
fn many_variables() {
    check_growing(
        "many-variables",
        "many-variables",
        [(0, "100 calls"), (20, "300 calls")],
        &["../service has 60 variables", "with for_each"],
        ("more.tf", "module \"NAME\" { source = \"./team\" }\n"),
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
