//! The plans that a proof accepts.

use std::ffi::OsString;

use crate::PlanCommand;

fn refusal(arguments: &str, variable: (&str, &str)) -> String {
    let arguments = Vec::from_iter(arguments.split(' ').map(OsString::from));
    let command = PlanCommand::new("tofu".into(), &arguments, [variable].into_iter().collect());
    command.err().map(|it| it.to_string()).unwrap_or_default()
}

#[test]
fn a_plan_that_leaves_blocks_out_is_refused() {
    for (option, name) in [
        ("-target=t.a", "-target"),
        ("--target t.a", "-target"),
        ("-exclude=t.a", "-exclude"),
        ("-target-file=f", "-target-file"),
        ("-exclude-file=f", "-exclude-file"),
        ("-destroy", "-destroy"),
        ("-refresh-only", "-refresh-only"),
    ] {
        let typed = refusal(&format!("plan {option}"), ("TF_CLI_ARGS", ""));
        assert!(typed.contains(&format!("can't use {name}:")), "{typed}");
        for variable in ["TF_CLI_ARGS", "TF_CLI_ARGS_plan"] {
            let set = refusal("plan", (variable, &format!("-lock=false {option}")));
            assert!(set.contains(&format!("{name} from {variable}:")), "{set}");
        }
    }
    assert!(refusal("plan", ("TF_CLI_ARGS", "'-target=t.a[\"b c\"]'")).contains("-target"));
    let harmless = "-var 'a=b -target=c' -out=x -refresh=true";
    assert_eq!(refusal("plan -replace=t.a", ("TF_CLI_ARGS", harmless)), "");
    assert_eq!(refusal("plan", ("TF_CLI_ARGS_apply", "-target=t.a")), "");
}
