//! A destroy evaluates no `for_each`, so it must not stumble over the local that now holds one.

use tfrelay_tests::{Core, Project};

const CHAIN: &str = r#"resource "terraform_data" "a" {
  for_each = toset(["x", "y"])
  input    = each.key
}

resource "terraform_data" "b" {
  for_each = { for key in ["x", "y"] : key => terraform_data.a[key].input }
  input    = terraform_data.a[each.key].id

  provisioner "local-exec" {
    when    = destroy
    command = "true ${each.key}"
  }
}

output "b" { value = keys(terraform_data.b) }
"#;

#[test]
#[ignore = "long: four cores"]
fn a_stack_that_lacks_an_instance_is_destroyed_as_before() {
    for core in Core::all() {
        let project = Project::with(core, CHAIN);
        project.direct("apply -auto-approve").success();
        project
            .direct(r#"state rm terraform_data.a["x"]"#)
            .success();
        let state = project.read("terraform.tfstate");
        let outcomes = || {
            ["destroy", "destroy -refresh=false"].map(|command| {
                project.write("terraform.tfstate", &state);
                let outcome = project.direct(&format!("{command} -auto-approve"));
                (
                    outcome.code,
                    outcome.stdout.matches("Destruction complete").count(),
                )
            })
        };
        let before = outcomes();
        assert_eq!(before[1], (0, 3), "{core:?}");
        project
            .tfrelay("fix --all --write")
            .success()
            .says("b_for_each");
        assert_eq!(outcomes(), before, "{core:?}");
    }
}
