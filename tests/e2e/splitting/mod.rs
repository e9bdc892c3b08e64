//! `--split-sets`: a large set that is validated and planned in pieces gives a direct run's result.

mod behaviours;
mod matrix;
mod options;
mod pairs;

use serde_json::{Value, json};
use tfrelay_tests::{Core, Profile, Project};

/// Just large enough to be cut after any few edits, since a direct run's time is quadratic.
const SIZE: usize = 150;
/// The same where the state has another order than the configuration, which doubles each piece.
const SHUFFLED_SIZE: usize = 300;
const PLAN: &str = "plan -no-color -out=saved";

/// One of the `framework_rules` types, with so many rules.
#[derive(Clone, Debug)]
struct Rules {
    type_name: &'static str,
    arguments: String,
    /// A value of `LATER` is unknown until apply.
    rules: Vec<Value>,
}

impl Rules {
    fn new(type_name: &'static str, arguments: &str) -> Self {
        Self::sized(type_name, arguments, SIZE)
    }

    fn sized(type_name: &'static str, arguments: &str, size: usize) -> Self {
        let rule = |number| json!({"key": format!("Key{:03}", number * 2), "value": "v"});
        Self {
            type_name,
            arguments: arguments.into(),
            rules: (0..size).map(rule).collect(),
        }
    }

    fn shuffled() -> Self {
        Self::sized("framework_rules_computed", "", SHUFFLED_SIZE)
    }

    fn text(&self) -> String {
        let rules = Value::from(self.rules.clone()).to_string();
        let attribute = |name| format!("      {name} = lookup(rule.value, \"{name}\", null)\n");
        let content = ["key", "level", "password", "value", "zone"].map(attribute);
        let later = "resource \"terraform_data\" \"later\" { input = \"later\" }\n";
        format!(
            "resource \"{}\" \"large\" {{\n  {}\n  dynamic \"rule\" {{\n    for_each = {}\n    content {{\n{}    }}\n  }}\n}}\n{}",
            self.type_name,
            self.arguments,
            rules.replace("\"LATER\"", "tostring(terraform_data.later.output)"),
            content.concat(),
            if rules.contains("LATER") { later } else { "" },
        )
    }

    fn project(&self, core: Core) -> Project {
        hastened(Project::with(core, &self.text()))
    }

    fn applied(&self, core: Core) -> Project {
        let project = self.project(core);
        project.direct("apply -auto-approve").success();
        project
    }

    fn save(&self, project: &Project) {
        project.write("main.tf", self.text());
    }
}

/// A direct run's provider otherwise spends most of its time on logs and garbage.
fn hastened(mut project: Project) -> Project {
    for name in ["TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK"] {
        project.env(name, "OFF");
    }
    project.env("GOGC", "1000");
    project
}

/// What became of each call of these methods that had a large set: `joined`, or why it went whole.
fn fates(profile: &Profile, methods: &[&str]) -> Vec<String> {
    let calls = [profile.records("call"), profile.records("own_call")].concat();
    let calls = calls.into_iter();
    let wanted = calls.filter(|call| methods.iter().any(|method| call["method"] == *method));
    let fate = |split: &Value| split["fallback"].as_str().unwrap_or("joined").to_owned();
    wanted
        .filter_map(|call| call.get("split").map(fate))
        .collect()
}

fn plans(profile: &Profile) -> Vec<String> {
    fates(profile, &["PlanResourceChange"])
}

#[track_caller]
fn plan_fates(project: &Project) -> Vec<String> {
    plans(&project.compare_with("--fast", PLAN).profile)
}

fn validations(profile: &Profile) -> Vec<String> {
    fates(
        profile,
        &["ValidateResourceConfig", "ValidateResourceTypeConfig"],
    )
}

fn upgrades(profile: &Profile) -> Vec<String> {
    fates(profile, &["UpgradeResourceState"])
}
