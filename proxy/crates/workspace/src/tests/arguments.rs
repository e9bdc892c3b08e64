//! The command line.

use super::*;
use crate::arguments::variable_arguments;

fn invocation(arguments: &str, variables: &[(&str, &str)]) -> Invocation {
    Invocation {
        program: "/bin/core".into(),
        arguments: arguments.split_whitespace().map(Into::into).collect(),
        directory: "/start".into(),
        environment: variables.iter().copied().collect(),
    }
}

fn parse(arguments: &str) -> CommandLine {
    CommandLine::parse(&invocation(arguments, &[]))
}

#[test]
fn names_the_command_and_nothing_else() {
    for (arguments, command, relayed) in [
        ("plan", "plan", true),
        ("-chdir=x state show a.b", "state show", true),
        ("providers schema -json", "providers schema", true),
        ("providers", "providers", false),
        ("state list", "state list", false),
        ("test cleanup", "test cleanup", false),
        ("init", "init", false),
        ("hunter2", "", false),
        ("", "", false),
        ("plan -help", "plan", false),
        ("plan -var -h", "plan", false),
        ("show -- -h", "show", true),
        ("plan --version", "plan", false),
        ("-version plan", "plan", false),
        ("-no-color plan", "plan", false),
        ("-chdir= plan", "plan", false),
    ] {
        let line = parse(arguments);
        assert_eq!(
            (line.command.name(), line.is_relayed()),
            (command, relayed),
            "{arguments}"
        );
    }
}

#[test]
fn applies_chdir_once() {
    assert_eq!(parse("-chdir=a/b plan").directory, Path::new("/start/a/b"));
    assert_eq!(parse("-chdir=/a plan").directory, Path::new("/a"));
    let running = CommandLine::of_running(&invocation("-chdir=a plan", &[]));
    assert_eq!(
        (running.command.name(), &*running.directory),
        ("plan", Path::new("/start"))
    );
}

#[test]
fn reads_each_form_of_a_go_flag() {
    for flag in [
        "-parallelism=3",
        "--parallelism=3",
        "-parallelism 3",
        "-parallelism -no-color 3",
    ] {
        let line = parse(&format!(
            "apply -auto-approve {flag} -lock=false -var a=-b -- -saved"
        ));
        assert_eq!(line.parallelism, 3);
        assert_eq!(line.options.files, [Path::new("-saved")]);
        assert!(!line.options.unknown_argument);
    }
    assert_eq!(
        parse("show -plan saved").options.files,
        [Path::new("saved")]
    );
    assert!(parse("show -state").options.state.is_none());
}

#[test]
fn the_command_line_beats_the_general_variable_which_beats_the_commands_own() {
    let variables = [
        ("TF_CLI_ARGS", "-parallelism=2"),
        ("TF_CLI_ARGS_plan", "-parallelism=3"),
    ];
    let parallelism =
        |arguments, variables| CommandLine::parse(&invocation(arguments, variables)).parallelism;
    assert_eq!(parallelism("plan -parallelism=1", &variables), 1);
    assert_eq!(parallelism("plan", &variables), 2);
    assert_eq!(parallelism("plan", &variables[1..]), 3);
    assert_eq!(parallelism("apply", &variables[1..]), 10);
}

#[test]
fn splits_variables_as_core_does_and_keeps_no_value() {
    let text = r#"-var 'a=x y' -var "b=\q\"" -var #c=hunter2 -var-file=d\ e"#;
    let invocation = invocation("plan -target=a.b[\"hunter2\"]", &[("TF_CLI_ARGS", text)]);
    let expected = [
        "-var=a=x y",
        "-var=b=q\"",
        "-var=#c=hunter2",
        "-var-file=d e",
    ];
    assert_eq!(variable_arguments(&invocation), expected);
    assert!(!format!("{:?}", CommandLine::parse(&invocation)).contains("hunter2"));
}

#[test]
fn steps_aside_at_shell_syntax() {
    let mut scratch = Scratch::new("");
    for text in ["'open", "-lock=false; -state=x", "$(date)", "end\\"] {
        scratch.environment.set("TF_CLI_ARGS", text);
        assert_eq!(scratch.direct("plan"), DirectReason::EnvironmentArguments);
    }
}

#[test]
fn trims_only_what_it_understands() {
    let scratch = Scratch::new("resource \"aws_a\" \"x\" {}");
    for arguments in [
        "validate",
        "plan -out x",
        "apply",
        "destroy",
        "refresh",
        "show -json",
        "import -lock=false aws_a.x id",
    ] {
        assert_eq!(scratch.types(arguments).unwrap(), "aws_a");
    }
    for command in [
        "query",
        "state show",
        "graph",
        "console",
        "providers schema",
    ] {
        assert_eq!(
            scratch.types(command),
            Err(WholeReason::Command(tfrelay_profile::Command::named(
                command
            )))
        );
    }
    for arguments in [
        "plan -future",
        "plan -auto-approve",
        "plan extra",
        "plan -out",
    ] {
        assert_eq!(scratch.types(arguments), Err(WholeReason::UnknownArgument));
    }
    assert_eq!(scratch.types("plan -state x"), Err(WholeReason::StateFlag));
    assert_eq!(
        scratch.direct("apply -future value saved"),
        DirectReason::SavedPlan
    );
}

#[test]
fn knows_the_flags_of_newer_cores() {
    let scratch = Scratch::new("resource \"aws_a\" \"x\" {}");
    for arguments in [
        "plan -minimal-refresh",
        "apply -minimal-refresh -allow-deferral",
        "destroy -minimal-refresh",
    ] {
        assert_eq!(scratch.types(arguments).unwrap(), "aws_a", "{arguments}");
    }
    // A flag's value is not taken for a saved plan, nor a switch for a flag with a value.
    for arguments in [
        "apply -policies directory",
        "show -json -module directory",
        "console -plan -scope module.a -lock=false",
        "graph -draw-cycles -verbose -format mermaid",
        "test -repair -cloud-run source",
    ] {
        let options = parse(arguments).options;
        assert!(
            options.files.is_empty() && !options.unknown_argument,
            "{arguments}"
        );
    }
}

#[test]
fn flags_that_reach_unused_types_get_the_whole_schema() {
    let mut scratch = Scratch::new("resource \"aws_a\" \"x\" {}");
    scratch.write("a.tftest.hcl", "run \"a\" {}");
    for arguments in ["test -json", "test -verbose", "test -json -verbose=false"] {
        assert_eq!(scratch.types(arguments).unwrap(), "aws_a", "{arguments}");
    }
    assert_eq!(
        scratch.types("test -json -verbose"),
        Err(WholeReason::PrintsSchemas)
    );
    assert_eq!(
        scratch.types("plan -policies=a"),
        Err(WholeReason::Policies)
    );
    scratch.environment.set("TF_CLI_ARGS_test", "--verbose=1");
    assert_eq!(scratch.types("test -json"), Err(WholeReason::PrintsSchemas));
}

#[test]
fn a_flag_that_narrows_the_refresh_stops_reading_ahead() {
    let scratch = Scratch::new("resource \"aws_a\" \"x\" {}");
    let owners = |flag: &str| scratch.inspect(&format!("plan -{flag}")).unwrap().owners;
    assert!(owners("refresh-only").is_ok());
    for flag in [
        "minimal-refresh",
        "allow-deferral",
        "exclude=a.b",
        "exclude-file=a",
        "target-file=a",
        "invoke=a",
    ] {
        let name = flag.split('=').next().unwrap();
        assert_eq!(owners(flag), Err(NoReadAheadReason::Narrowed(name.into())));
    }
}
