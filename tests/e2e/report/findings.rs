//! A real run of each example records the pattern of its finding, and its advised form doesn't. The
//! times are rewritten; the benchmarks check the same findings on real ones.

use tfrelay_tests::{Core, Project, set_configuration};

use super::{json, list, report, texts};

/// Asserts that the last run raised the finding, and that its fields hold these texts.
#[track_caller]
pub fn assert_raised(project: &Project, id: &str, texts: &[&str]) {
    let run = json(project);
    let finding = list(&run["findings"]).iter().find(|f| f["id"] == id);
    let finding = finding.unwrap_or_else(|| panic!("no {id} in {}", report(project, "")));
    let fields = ["subject", "evidence", "advice"].map(|name| finding[name].as_str().unwrap());
    for text in texts {
        assert!(fields.join("\n").contains(text), "no {text:?}: {finding:#}");
    }
}

#[track_caller]
pub fn assert_not_raised(project: &Project, id: &str) {
    let findings = &json(project)["findings"];
    assert!(!texts(findings, "id").contains(&id), "{findings:#}");
}

/// Both forms of an example get the same times, so only the pattern tells them apart.
#[track_caller]
fn check(example: &str, size: Option<u64>, id: &str, texts: &[&str], run: impl Fn(&Project)) {
    let [slow, advised] = [example, &format!("{example}-advised")].map(|name| {
        let mut project = Project::example(Core::Terraform, name, size);
        run(project.unset("FIXTURE_RULES").unset("FIXTURE_JOURNAL"));
        project
    });
    assert_raised(&slow, id, texts);
    assert_not_raised(&advised, id);
}

/// A plan in which core computes for so long before each call, and some methods are slow.
fn plan<'a>(core_ms: u64, slow: &'a [(&str, u64)]) -> impl Fn(&Project) + 'a {
    move |project| {
        project.relayed("plan").success();
        project.retime(core_ms, slow);
    }
}

/// A plan in which every instance costs core far more than an ordinary one.
fn costly_plan(files: &[(&str, String)]) -> Project {
    let mut project = Project::new(Core::Terraform);
    for (name, text) in files {
        project.write(name, text);
    }
    project.unset("FIXTURE_JOURNAL").init();
    plan(20, &[])(&project);
    project
}

#[test]
#[ignore = "long: hundreds of instances"]
fn instance_fan_out_between_blocks_and_between_modules() {
    let main = |first: &str, second: &str| {
        format!(
            r#"resource "sdk_thing" "first" {{
  count = 100
  name  = "a${{count.index}}"
}}
resource "sdk_set" "second" {{
  count      = 100
  name       = {first}[count.index].name
  depends_on = [module.first]
}}
module "first" {{
  source = "./first"
  count  = 100
}}
module "second" {{
  source = "./second"
  count  = 100
  name   = {second}[count.index].name
}}
locals {{
  things  = sdk_thing.first
  modules = module.first
}}"#
        )
    };
    let first = "data \"sdk_echo\" \"it\" {}\noutput \"name\" { value = \"a\" }";
    let second = "variable \"name\" {}\nresource \"sdk_bundle\" \"it\" { name = var.name }";
    let plan = |main| {
        let modules = [("first/main.tf", first), ("second/main.tf", second)];
        let [first, second] = modules.map(|(name, text)| (name, text.to_owned()));
        costly_plan(&[("main.tf", main), first, second])
    };
    let texts = [
        "sdk_set.second (main.tf:5) refers to sdk_thing.first (main.tf:1), and",
        "module.second (main.tf:14) refers to module.first (main.tf:10), and",
        "tfrelay fix",
    ];
    let slow = plan(main("sdk_thing.first", "module.first"));
    assert_raised(&slow, "instance-fan-out", &texts);
    let cured = plan(main("local.things", "local.modules"));
    assert_not_raised(&cured, "instance-fan-out");
}

#[test]
#[ignore = "long: hundreds of instances"]
fn for_each_expression_is_blamed_only_for_its_own_instances() {
    let plan = |many: &str| {
        let main = format!(
            r#"resource "sdk_thing" "many" {{
  {many}
  name = "a"
}}
resource "sdk_thing" "few" {{
  for_each = toset(["a", "b", "c", "d", "e"])
  name     = each.key
}}"#
        );
        costly_plan(&[("main.tf", main)])
    };
    let id = "for-each-expression";
    let computed = plan(r#"for_each = toset([for i in range(100) : "k${i}"])"#);
    assert_raised(&computed, id, &["of sdk_thing.many (main.tf:1) computes"]);
    assert_not_raised(&plan("count = 100"), id);
}

#[test]
#[ignore = "ci: the null provider"]
fn no_op_conditions() {
    let project = Project::example(Core::Terraform, "no-op-apply", Some(101));
    project.relayed("apply -auto-approve").success();
    project.retime(20, &[]);
    assert_not_raised(&project, "no-op-conditions");
    assert_raised(
        &project,
        "many-changes",
        &["203 changes", "try tfrelay fix"],
    );
    project.relayed("plan -out=saved").success();
    project.relayed("apply saved").success();
    project.retime(20, &[]);
    let texts = [
        "100 unchanged",
        "null_resource.checked (main.tf:11)",
        "fix --unsafe",
    ];
    assert_raised(&project, "no-op-conditions", &texts);
}

#[test]
#[ignore = "ci: the null provider"]
fn module_depends_on() {
    let texts = [
        "17,500 dependencies",
        "module.layer_2 (main.tf:6)",
        "an output of module.layer_1",
    ];
    check(
        "module-chain",
        None,
        "module-depends-on",
        &texts,
        |project| {
            project.relayed("validate").success();
            project.retime(100, &[]);
        },
    );
}

#[test]
#[ignore = "ci: the null provider"]
fn many_variables() {
    let texts = ["../service has 60 variables and 100 calls", "with for_each"];
    check(
        "many-variables",
        None,
        "many-variables",
        &texts,
        |project| {
            project.relayed("validate").success();
            project.retime(100, &[]);
        },
    );
}

#[test]
#[ignore = "ci: the local provider"]
fn large_value() {
    let texts = ["local_file.copy (main.tf:9)", "in source"];
    check("large-value", None, "large-value", &texts, |project| {
        plan(200, &[])(project.write("payload.txt", "x".repeat(2 << 20)))
    });
}

#[test]
fn slow_function() {
    let texts = ["100 calls of provider::framework::upper"];
    let run = plan(0, &[("CallFunction", 50)]);
    check("provider-function", Some(20), "slow-function", &texts, run);
}

#[test]
fn repeated_read() {
    let texts = [
        "20 times",
        "module.service.data.sdk_echo.account (service/main.tf:3)",
    ];
    let run = plan(0, &[("ReadDataSource", 200)]);
    check("repeated-read", Some(20), "repeated-read", &texts, run);
}

#[test]
fn a_chain_of_reads() {
    let mut project = Project::example(Core::Tofu, "read-chain", None);
    plan(0, &[("ReadDataSource", 500)])(project.unset("FIXTURE_RULES"));
    assert_raised(&project, "slow-refresh", &["A chain of dependencies"]);
}

#[test]
fn large_set() {
    for elements in [60, 10] {
        let configuration = set_configuration("framework", elements);
        let mut project = Project::with(Core::Terraform, &configuration);
        // Only a slow call's request is searched for sets.
        project.env("FIXTURE_RULES", "PlanResourceChange:sleep=300ms");
        plan(0, &[("PlanResourceChange", 3000)])(&project);
        // The sleep stands in for computing, so its process gets that time too.
        assert_not_raised(&project, "large-set");
        let ends = (1..=4).map(|process| {
            format!("\n{{\"process_end\":{{\"process\":{process},\"cpu_us\":3000000}}}}\n")
        });
        let path = project.profile_path();
        std::fs::write(&path, project.read(&path) + &ends.collect::<String>()).unwrap();
        let texts = [
            "framework_set.item",
            "framework_set.large (main.tf:1)",
            "60 elements",
            "Pass --fast",
        ];
        match elements {
            60 => assert_raised(&project, "large-set", &texts),
            _ => assert_not_raised(&project, "large-set"),
        }
    }
}

#[test]
fn provider_startup() {
    for aliases in [6, 2] {
        let configuration = (0..aliases).map(|number| {
            format!(
                "provider \"sdk\" {{ alias = \"a{number}\" }}\n\
                 data \"sdk_echo\" \"a{number}\" {{ provider = sdk.a{number} }}\n"
            )
        });
        let project = Project::with(Core::Terraform, &configuration.collect::<String>());
        plan(0, &[("Configure", 500)])(&project);
        match aliases {
            6 => assert_raised(&project, "provider-startup", &["hashicorp/sdk", "6 times"]),
            _ => assert_not_raised(&project, "provider-startup"),
        }
    }
}

#[test]
fn repeated_import() {
    let mut project = Project::example(Core::Terraform, "imports", Some(3));
    project.env("FIXTURE_RULES", "ImportResourceState:sleep=300ms");
    for index in 0..3 {
        if index > 0 {
            assert_not_raised(&project, "repeated-import");
        }
        let import = format!("import sdk_thing.old[{index}] old-{index}");
        project.relayed(&import).success();
    }
    assert_raised(&project, "repeated-import", &["3 times in a row"]);

    let cured = Project::example(Core::Terraform, "imports-advised", Some(3));
    cured
        .relayed("apply -auto-approve")
        .success()
        .says("3 imported");
    assert_not_raised(&cured, "repeated-import");
}
