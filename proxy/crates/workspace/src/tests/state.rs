//! Finding and reading the state.

use std::time::Duration;

use serde_json::{Value, json};

use super::*;

pub fn state_of(type_name: &str) -> String {
    let instances = json!([{"attributes": {"id": "one"}}]);
    let resource =
        json!({"mode": "managed", "type": type_name, "name": "x", "instances": instances});
    json!({"version": 4, "resources": [resource]}).to_string()
}

impl Scratch {
    fn initialise(&self, backend: &str, config: Value) -> &Self {
        let record = json!({"version": 3, "backend": {"type": backend, "config": config}});
        self.write(
            "backend.tf",
            settings(&format!("backend \"{backend}\" {{}}")),
        );
        self.write(".terraform/terraform.tfstate", record.to_string())
    }

    /// Core is the shell here, so `core state pull` runs the script named `state`.
    fn core_runs(&self, script: &str) {
        let _ = std::os::unix::fs::symlink("/bin/sh", self.path("core"));
        self.write("state", script);
    }

    async fn state_types(&self, arguments: &str) -> Result<String, WholeReason> {
        let source = self.inspect(arguments).unwrap().state;
        let summary = source
            .read(&self.invocation(arguments), Duration::from_secs(300), false)
            .await?;
        Ok(Vec::from_iter(summary.types).join(" "))
    }
}

#[tokio::test]
async fn finds_the_local_state_of_each_workspace() {
    let mut scratch = Scratch::new("");
    assert_eq!(scratch.state_types("plan").await.unwrap(), "");
    assert_eq!(
        scratch
            .write("terraform.tfstate", "")
            .state_types("plan")
            .await
            .unwrap(),
        ""
    );
    for (file, type_name) in [
        ("terraform.tfstate", "a"),
        ("terraform.tfstate.d/blue/terraform.tfstate", "b"),
        ("spaces/blue/terraform.tfstate", "c"),
        ("elsewhere", "d"),
    ] {
        scratch.write(file, state_of(type_name));
    }
    assert_eq!(scratch.state_types("plan").await.unwrap(), "a");
    assert_eq!(scratch.state_types("validate").await.unwrap(), "");
    assert_eq!(
        scratch.state_types("plan -state=elsewhere").await.unwrap(),
        "d"
    );
    assert_eq!(scratch.state_types("show elsewhere").await.unwrap(), "d");
    scratch.write(".terraform/environment", "blue\n");
    assert_eq!(scratch.state_types("plan").await.unwrap(), "b");
    scratch.initialise(
        "local",
        json!({"path": "elsewhere", "workspace_dir": "spaces"}),
    );
    assert_eq!(scratch.state_types("plan").await.unwrap(), "c");
    scratch.environment.set("TF_WORKSPACE", "default");
    assert_eq!(scratch.state_types("plan").await.unwrap(), "d");
    scratch.save_plan("", "", [&state_of("e"), &state_of("f")]);
    assert_eq!(scratch.state_types("apply saved").await.unwrap(), "e f");
}

#[test]
fn never_takes_an_unreadable_state_for_an_empty_one() {
    let read = |text: &str| StateSummary::read(text.as_bytes(), false).unwrap_err();
    assert_eq!(
        read(r#"{"serial": 1, "encrypted_data": "AAAA"}"#),
        WholeReason::Encrypted
    );
    let whole = state_of("a");
    for text in [
        "",
        "{}",
        r#"{"version": 4}"#,
        &whole.replace(":4", ":5"),
        &whole[..40],
        &whole.repeat(2),
    ] {
        assert_eq!(read(text), WholeReason::StateUnreadable, "{text}");
    }
}

#[test]
fn gives_an_address_only_when_it_is_certain() {
    let instance = |key: Value, id: Value| json!({"index_key": key, "attributes": {"id": id}});
    let instances = json!([
        instance(json!(0), json!("hunter2")),
        instance(json!("k\"ey"), json!("keyed")),
        instance(json!(1), json!("twice")),
        instance(json!(2), json!("twice")),
        instance(json!(3), json!(7)),
        instance(json!(4), json!("")),
        instance(json!(5), json!("replaced")),
        {"index_key": 5, "deposed": "00ff", "attributes": {"id": "replaced"}},
        {"index_key": 6, "deposed": "00ff", "attributes": {"id": "old"}},
        {"index_key": 7, "attributes": null},
    ]);
    let state = json!({"version": 4, "resources": [
        {"module": "module.m[1]", "mode": "managed", "type": "a", "name": "x", "instances": instances},
        {"mode": "data", "type": "a", "name": "y", "instances": [{"attributes": {"id": "hunter2"}}]},
    ]});
    let summary = StateSummary::read(state.to_string().as_bytes(), false).unwrap();
    assert_eq!(summary.address("a", "hunter2"), Some("module.m[1].a.x[0]"));
    assert_eq!(
        summary.address("a", "keyed"),
        Some(r#"module.m[1].a.x["k\"ey"]"#)
    );
    for id in ["twice", "7", "", "replaced", "old", "absent"] {
        assert_eq!(summary.address("a", id), None, "{id}");
    }
    assert_eq!(summary.address("b", "keyed"), None);
    assert!(!serde_json::to_string(&summary).unwrap().contains("hunter2"));
}

#[test]
fn pulls_only_from_backends_that_allow_it() {
    let mut scratch = Scratch::new("");
    scratch.initialise("consul", json!({}));
    assert_eq!(
        scratch.types("plan"),
        Err(WholeReason::Backend("consul".into()))
    );
    assert_eq!(
        scratch.inspect("plan").unwrap().owners,
        Err(NoReadAheadReason::State(WholeReason::Backend(
            "consul".into()
        )))
    );
    assert_eq!(scratch.types("validate").unwrap(), "");
    scratch.initialise("remote", json!({}));
    assert_eq!(scratch.types("apply"), Err(WholeReason::CloudBackend));
    assert!(
        scratch
            .initialise("s3", json!({}))
            .inspect("plan")
            .unwrap()
            .state
            .is_remote()
    );
    scratch.environment.set("TF_ENCRYPTION", "state {}");
    assert_eq!(scratch.types("plan"), Err(WholeReason::Encrypted));
    scratch.write("backend.tf", "");
    assert_eq!(
        scratch.types("plan"),
        Err(WholeReason::BackendNotInitialised)
    );
}

#[tokio::test]
async fn a_pull_gets_the_runs_variables_but_not_its_arguments_or_logging() {
    let mut scratch = Scratch::new("");
    for name in [
        "TF_CLI_ARGS",
        "TF_CLI_ARGS_state_pull",
        "TF_LOG",
        "TF_LOG_PATH",
        "TF_VAR_a",
        "AWS_PROFILE",
    ] {
        scratch.environment.set(name, "-json");
    }
    scratch
        .initialise("http", json!({}))
        .write("remote", state_of("a"));
    scratch.core_runs("export -p >seen; /bin/cat remote");
    assert_eq!(scratch.state_types("plan -var b=c").await.unwrap(), "a");
    let seen = || fs::read_to_string(scratch.path("seen")).unwrap();
    assert!(seen().contains("TF_VAR_a") && seen().contains("AWS_PROFILE"));
    assert!(!seen().contains("TF_CLI_ARGS") && !seen().contains("TF_LOG"));

    scratch.write(
        "backend.tf",
        settings("backend \"http\" { address = var.b }"),
    );
    scratch.state_types("plan -var b=c").await.unwrap();
    assert!(seen().contains("-var=b=c"));

    for (script, reason) in [
        ("true", WholeReason::PullPrintedNoState),
        ("echo Warning", WholeReason::PullPrintedNoState),
        ("/bin/cat remote; exit 1", WholeReason::PullFailed),
    ] {
        scratch.core_runs(script);
        assert_eq!(scratch.state_types("plan").await, Err(reason), "{script}");
    }
}

#[tokio::test]
async fn a_pull_that_fails_is_repeated_once_with_the_runs_variables() {
    let scratch = Scratch::new("");
    scratch
        .initialise("http", json!({}))
        .write("remote", state_of("a"))
        .write(".terraform/environment", "blue")
        .core_runs(
            r#"echo "$TF_WORKSPACE:$TF_CLI_ARGS_state_pull" >>seen
            [ -n "$TF_CLI_ARGS_state_pull" ] && /bin/cat remote"#,
        );
    let with = scratch.state_types("plan -var-file f -var b=c").await;
    assert_eq!(with.unwrap(), "a");
    let without = scratch.state_types("plan").await;
    assert_eq!(without, Err(WholeReason::PullFailed));
    assert_eq!(
        fs::read_to_string(scratch.path("seen")).unwrap(),
        "blue:\nblue:'-var-file=f' '-var=b=c'\nblue:\n"
    );
}

#[test]
fn providers_get_what_the_s3_backend_exports() {
    let mut scratch = Scratch::new("");
    scratch.environment.set("AWS_METADATA_URL", "old");
    let exported = |program: &str, command, backend, config: &Value| {
        let mut core = scratch
            .initialise(backend, config.clone())
            .invocation(command);
        core.program = program.into();
        let found = providers_environment(&core, &CommandLine::parse(&core));
        ["DISABLED", "SERVICE_ENDPOINT"]
            .map(|name| {
                found
                    .get(&format!("AWS_EC2_METADATA_{name}"))
                    .unwrap_or("-")
            })
            .join(" ")
    };
    let old = |skip: Value| json!({"skip_metadata_api_check": skip});
    let new = |skip: Value| json!({"skip_metadata_api_check": skip, "use_path_style": null});
    for (program, config, expected) in [
        ("terraform", new(json!(true)), "true -"),
        ("terraform", new(json!(false)), "false -"),
        ("terraform", new(json!(null)), "- -"),
        ("terraform", old(json!(true)), "true -"),
        ("terraform", old(json!(false)), "- -"),
        ("tofu", new(json!(true)), "true old"),
        ("tofu", json!({"ec2_metadata_service_endpoint": "a"}), "- -"),
    ] {
        assert_eq!(
            exported(program, "plan", "s3", &config),
            expected,
            "{config}"
        );
        assert_eq!(exported(program, "validate", "s3", &config), "- -");
        assert_eq!(exported(program, "plan", "http", &config), "- -");
    }
}

/// The runtime ends only when the pipe's reader does, which takes the death of the shim's child.
#[tokio::test]
async fn a_pull_that_hangs_is_ended_with_its_children() {
    let scratch = Scratch::new("");
    scratch
        .initialise("http", json!({}))
        .core_runs("/bin/sleep 3600; true");
    let source = scratch.inspect("plan").unwrap().state;
    let outcome = source
        .read(
            &scratch.invocation("plan"),
            Duration::from_millis(200),
            false,
        )
        .await;
    assert_eq!(outcome.unwrap_err(), WholeReason::PullTimedOut);
}
