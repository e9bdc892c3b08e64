//! After `--unsafe`, a broken condition still stops the run before whatever it guards.

use tfrelay_tests::{Core, Project};

/// `output` is unknown until the apply, so that is when the conditions are checked.
const GUARDED: &str = r#"variable "source_of" { default = "good" }
variable "checked_of" { default = "good" }

resource "terraform_data" "source" { input = var.source_of }

resource "terraform_data" "checked" {
  for_each = toset(["x", "y"])
  input    = each.key == "y" ? var.checked_of : "good"

  lifecycle {
    # It stays.
    precondition {
      condition     = each.value == "y" || terraform_data.source.output == "good"
      error_message = "The source of ${each.key} is bad."
    }

    postcondition {
      # It moves.
      condition = contains([
        "good",
      ], self.output)
      error_message = <<-EOT
        It is ${self.output}.
      EOT
    }
  }
}

resource "terraform_data" "counted" {
  count = 1 + 1
  input = [var.checked_of, local.indirect]

  lifecycle {
    precondition {
      condition     = count.index < 2
      error_message = "Too many."
    }
  }
}

locals {
  indirect = keys(terraform_data.checked)
}

resource "terraform_data" "inline" { input = terraform_data.checked["y"].input }

resource "terraform_data" "listed" {
  input      = var.checked_of
  depends_on = [terraform_data.checked]
}
"#;

#[test]
#[ignore = "long: a proof and four applies on each core"]
fn a_broken_condition_names_its_instance_and_holds_back_what_it_guards() {
    for core in Core::current() {
        let project = Project::with(core, GUARDED);
        project.direct("fmt -check").success();
        project.direct("apply -auto-approve").success();
        let prove = format!("fix --all --unsafe --prove -- {} plan", core.name());
        project
            .tfrelay(&prove)
            .success()
            .says("the rewrite of conditions is unsafe");
        project.direct("fmt -check -diff").success();
        project.tfrelay("fix --all --unsafe --check").success();
        let text = project.read("main.tf");
        assert!(
            text.contains("# It stays.") && text.contains("# It moves."),
            "{text}"
        );
        project
            .direct("apply -auto-approve")
            .success()
            .says("3 added, 0 changed");

        let apply = "apply -no-color -auto-approve -var=checked_of=bad";
        let outcome = project.direct(&format!("{apply} -var=source_of=bad"));
        outcome
            .failure()
            .says(r#"terraform_data.checked["x"]: The source of x is bad."#);
        assert_eq!(
            outcome.stdout.matches(": Modifying...").count(),
            1,
            "{outcome}"
        );

        let outcome = project.direct(apply);
        outcome
            .failure()
            .says(r#"terraform_data.checked["y"]: It is bad."#);
        assert_eq!(
            outcome.stdout.matches(": Modifying...").count(),
            2,
            "{outcome}"
        );
    }
}

const SECRETIVE: &str = r#"variable "secret" {
  default   = "hunter2"
  sensitive = true
}
variable "least" { default = 0 }

resource "terraform_data" "a" {
  count = var.secret == "" ? 0 : 2

  lifecycle {
    precondition {
      condition     = length(var.secret) > var.least
      error_message = "Too short."
    }
    precondition {
      condition     = count.index >= var.least
      error_message = "Too low."
    }
  }
}
"#;

#[test]
#[ignore = "long: three plans on each core"]
fn a_secret_hides_no_message_but_one_that_holds_it() {
    for core in Core::current() {
        let project = Project::with(core, SECRETIVE);
        project.tfrelay("fix --all --unsafe --write").success();
        let passed = project.direct("plan -no-color");
        assert!(
            !passed.success().to_string().contains("Warning"),
            "{passed}"
        );
        let failing = "plan -no-color -var=least=9";
        let low = "terraform_data.a[0]: Too low.";
        let failed = project.direct(failing);
        failed
            .failure()
            .says("terraform_data.a[1]: Too short.")
            .says(low);

        project.write("main.tf", SECRETIVE.replace("Too short.", "${var.secret}"));
        project.tfrelay("fix --all --unsafe --write").success();
        let failed = project.direct(failing);
        assert!(!failed.failure().says(low).to_string().contains("hunter2"));
    }
}
