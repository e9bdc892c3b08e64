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
