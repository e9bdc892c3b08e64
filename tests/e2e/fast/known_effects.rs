//! The table of the types whose read has an effect.

use tfrelay_tests::{Core, Project};

#[test]
fn an_instance_profile_is_left_to_core_and_its_role_is_not() {
    let block = |kind| format!("resource \"{kind}\" \"a\" {{\n provider = sdk\n name = \"a\"\n}}");
    let project = Project::with(Core::Terraform, &block("sdk_thing"));
    project.direct("apply -auto-approve").success();
    let state = project.read("terraform.tfstate");
    for (kind, has_effect) in [("aws_iam_instance_profile", true), ("aws_iam_role", false)] {
        let shown = project
            .write("main.tf", block(kind))
            .write("terraform.tfstate", state.replace("sdk_thing", kind))
            .tfrelay("doctor");
        let text = &shown.says("read ahead").stdout;
        assert_eq!(text.contains("has an effect"), has_effect, "{text}");
    }
}
