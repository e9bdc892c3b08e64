//! What a run says while it waits.

use tfrelay_tests::{Core, Project, Running, Server, Terminal, free_port};

use super::{PLAN, aws};

#[test]
#[ignore = "ci: the AWS provider and moto"]
fn a_terminal_is_told_which_request_is_refused() {
    let moto = Server::moto();
    let project = aws(
        "6.46.0",
        &moto.url(),
        "",
        "resource \"aws_iam_role\" \"app\" {\n name = \"app\"\n assume_role_policy = jsonencode({ Version = \"2012-10-17\", Statement = [] })\n}",
    );
    project.relayed("apply -auto-approve").success();
    let api = Server::faraway(&moto, "-delay 1ms -quota iam=0.001/0.5");
    project.write(
        "main.tf",
        project.read("main.tf").replace(&moto.url(), &api.url()),
    );
    let terminal = Terminal::spawn(project.relayed_command("", PLAN));
    terminal.expect("tfrelay: aws_iam_role.app: ");
    terminal.expect(" s, IAM GetRole refused ");
    terminal.expect(" (Throttling)\n");
}

#[test]
#[ignore = "ci: the AWS provider"]
fn a_terminal_is_told_of_retries_in_configure() {
    let project = aws(
        "6.46.0",
        &format!("http://127.0.0.1:{}", free_port()),
        "",
        "data \"aws_region\" \"a\" {}",
    );
    let terminal = Terminal::spawn(project.relayed_command("", PLAN));
    terminal.expect("tfrelay: configuring aws: ");
    terminal.expect(" s, STS GetCallerIdentity, no answer, attempt ");
}

#[test]
fn summary_always_gives_plain_lines_and_json_gives_none() {
    let mut project = Project::with(
        Core::Tofu,
        "resource \"sdk_thing\" \"t\" {\n count = 3\n name = \"name${count.index}\"\n}",
    );
    project.direct("apply -auto-approve").success();
    project.env("FIXTURE_RULES", "ReadResource@name1:wait=go");
    let mut json =
        Running::spawn(&mut project.relayed_command("--summary always", "plan -json -lock=false"));
    json.until("its read waits", |_| {
        !project.journal().events("waiting").is_empty()
    });
    let mut plain =
        Running::spawn(&mut project.relayed_command("--summary always", "plan -lock=false"));
    plain.until("it names the read", |it| {
        it.stderr()
            .contains("s in ReadResource; 2 of 3 reads done\n")
    });
    project.write("go", "");
    assert!(
        plain
            .wait()
            .success()
            .stderr
            .starts_with("tfrelay: sdk_thing.t[1]: ")
    );
    assert_eq!(json.wait().success().stderr, "");
}

#[test]
#[ignore = "long: a terminal is told after three seconds"]
fn an_apply_counts_its_changes_and_recalls_how_long_one_took() {
    let things = |count, value| {
        format!(
            "resource \"sdk_thing\" \"t\" {{\n count = {count}\n name = \"name${{count.index}}\"\n value = \"{value}\"\n}}"
        )
    };
    let mut project = Project::with(Core::Terraform, &things(1, "old"));
    project.relayed("apply -auto-approve").success();
    project.write("main.tf", things(3, "new"));
    // The first is an update, and only a creation has been seen before.
    for (held, said) in [
        (
            "name0",
            "sdk_thing.t[0]: _ s in ApplyResourceChange; 2 changes done",
        ),
        (
            "name3",
            "sdk_thing.t[3]: _ s in ApplyResourceChange; creating one took",
        ),
    ] {
        project.env(
            "FIXTURE_RULES",
            format!("ApplyResourceChange@{held}:wait=../{held}"),
        );
        let mut apply =
            Terminal::spawn(project.relayed_command("", "apply -auto-approve -no-color"));
        said.split(" _ ").for_each(|part| apply.expect(part));
        project.write(format!("../{held}"), "");
        apply.wait().success();
        project.write("main.tf", things(4, "new"));
    }
}

#[test]
fn a_wait_for_the_lock_is_named_and_a_prompt_is_left_alone() {
    let project = Project::with(
        Core::Terraform,
        "resource \"sdk_thing\" \"t\" { name = \"a\" }",
    );
    let mut prompting = Terminal::spawn(project.relayed_command("", "apply -no-color"));
    prompting.expect("Enter a value: ");
    let mut waiting = Terminal::spawn(project.relayed_command("", "plan -lock-timeout=5m"));
    waiting.expect("tfrelay: waiting for the state lock");
    assert!(prompting.screen().ends_with("Enter a value: "));
    prompting.send("yes\n");
    prompting.wait().success();
    waiting.wait().success();
}
