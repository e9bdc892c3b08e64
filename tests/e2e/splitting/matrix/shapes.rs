//! Sets of every kind and depth, several in one resource.

use std::collections::BTreeSet;

use tfrelay_tests::{Comparison, Core, Project};

use crate::splitting::{PLAN, hastened, plans, upgrades, validations};

/// A direct run's time on a set within a set grows with the cube of this.
const SIZE: usize = 66;

fn configuration(keys: &str) -> String {
    let group = |name: &str| {
        format!(
            r#"{name} {{ name = "small" }}
  {name} {{
    name = "large"
    dynamic "member" {{
      for_each = local.pairs
      content {{
        key   = member.value.key
        value = member.value.value
      }}
    }}
  }}"#
        )
    };
    format!(
        r#"
locals {{
  keys  = {keys}
  pairs = [for key in local.keys : {{ key = "key${{key}}", value = "v" }}]
}}
resource "framework_shapes" "all" {{
  words   = [for key in local.keys : "word${{key}}"]
  numbers = [for key in local.keys : key + 0.10000000000000000000000001]
  pairs   = local.pairs
  by_name = {{ "private name" = {{ pairs = local.pairs }} }}
  {}
  {}
}}
"#,
        group("in_list"),
        group("in_set")
    )
}

#[track_caller]
fn assert_all_were_cut(planned: &Comparison) {
    assert_eq!(plans(&planned.profile), ["joined"]);
    assert_eq!(validations(&planned.profile), ["joined", "joined"]);
    let sets = &planned.profile.calls("PlanResourceChange")[0]["split"]["sets"];
    let sets = sets.as_array().unwrap().iter();
    let names: BTreeSet<_> = sets.map(|set| set["attribute"].as_str().unwrap()).collect();
    let expected = [
        "by_name.pairs",
        "in_list.member",
        "in_set.member",
        "numbers",
        "pairs",
        "words",
    ];
    assert_eq!(names, expected.into());
}

#[test]
#[ignore = "run by scripts/test --matrix"]
fn every_kind_of_set_is_cut_at_any_depth() {
    let project = hastened(Project::with(
        Core::Terraform,
        &configuration(&format!("range({SIZE})")),
    ));
    assert_all_were_cut(&project.compare_with("--fast", PLAN));
    project.relayed_with("--fast", "apply saved").success();

    let edited = format!("concat(range(1, {SIZE}), [500])");
    project.write("main.tf", configuration(&edited));
    let planned = project.compare_with("--fast", PLAN);
    assert_all_were_cut(&planned);
    assert_eq!(upgrades(&planned.profile), ["joined"]);
}
