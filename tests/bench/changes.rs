//! Commands that write the state of `queues`, deployed on moto.

use tfrelay_tests::{Core, Project, Server};

use crate::timing::{against, in_turns, seconds, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "apply of a saved plan: direct",
    "relayed",
    "apply: direct",
    "--fast",
    "import: direct",
    "relayed",
];
const MORE: &str = r#"resource "aws_cloudwatch_log_group" "old" { name = "old" }
resource "terraform_data" "once" {
  provisioner "local-exec" { command = "true" }
}"#;

pub fn rows() -> Vec<Row> {
    let row = |core: Core| {
        Row::new(
            format!("changes/{}", core.name()),
            COLUMNS,
            move |options| measure(core, options),
        )
    };
    Core::CURRENT.map(row).into()
}

/// Both applies change nothing, in a configuration that has a `local-exec` provisioner.
fn measure(core: Core, options: &Options) -> Vec<String> {
    let mut project = Project::example(core, "queues", Some(options.scaled(20)));
    let moto = Server::moto();
    project.use_aws_endpoint(&moto).write("more.tf", MORE);
    for step in [
        "apply -auto-approve -parallelism=100",
        "apply -auto-approve",
        "plan -out=saved",
    ] {
        project.relayed_with("--fast", step).success();
    }
    let compare = |relay: &str, arguments: &str, says: &str| {
        let before = project.snapshot();
        let [direct, relayed] = in_turns(options, [false, true], |is_relayed| {
            project.restore(&before);
            let mut command = match is_relayed {
                true => project.relayed_command(relay, arguments),
                false => project.direct_command(arguments),
            };
            let run = timed(&mut command, options)?;
            assert!(run.stdout.contains(says) && (!is_relayed || project.profile().was_trimmed()));
            Some(run.seconds)
        });
        [seconds(direct), against(direct, relayed)]
    };
    let saved = compare("", "apply saved", "0 added, 0 changed");
    let whole = compare("--fast", "apply -auto-approve", "0 added, 0 changed");
    project
        .direct("state rm aws_cloudwatch_log_group.old")
        .success();
    let import = compare(
        "",
        "import aws_cloudwatch_log_group.old old",
        "Import successful",
    );
    [saved, whole, import].concat()
}
