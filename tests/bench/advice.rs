//! Each finding's workload, before and after its advice.

use tfrelay_tests::{Core, Project};

use crate::case::{Case, Variant, Workload};
use crate::timing::{against, in_turns, seconds, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "direct, before",
    "direct, after",
    "relayed, before",
    "relayed, after",
];

pub fn rows() -> Vec<Row> {
    let mut wider = Workload::example("slow-refresh");
    wider.command = "plan -parallelism=40";
    let example = Workload::example;
    let pairs = [
        ("large-set", "large-set", example("large-set-advised")),
        ("instance-fan-out", "fan-out", Workload::fixed("fan-out")),
        (
            "for-each-expression",
            "for-each-expression",
            Workload::fixed("for-each-expression"),
        ),
        (
            "no-op-conditions",
            "no-op-apply",
            Workload::fixed("no-op-apply"),
        ),
        ("slow-refresh/parallelism", "slow-refresh", wider),
        (
            "slow-refresh/chain",
            "read-chain",
            example("read-chain-advised"),
        ),
        (
            "repeated-read",
            "repeated-read",
            example("repeated-read-advised"),
        ),
        ("provider-startup", "aliases", example("aliases-advised")),
        (
            "module-depends-on",
            "module-chain",
            example("module-chain-advised"),
        ),
        (
            "many-variables",
            "many-variables",
            example("many-variables-advised"),
        ),
        ("large-value", "large-value", example("large-value-advised")),
        ("large-state", "large-state", example("large-state-advised")),
        (
            "slow-function",
            "provider-function",
            example("provider-function-advised"),
        ),
    ];
    let rows = pairs.into_iter().map(|(finding, before, after)| {
        Row::new(format!("advice/{finding}"), COLUMNS, move |options| {
            let mut cases = [&example(before), &after].map(|workload| Case::new(workload, options));
            for case in cases.iter().filter(|_| finding == "large-state") {
                case.project.direct("apply -auto-approve").success();
            }
            let cells = [Variant::Direct, Variant::Warm("")].map(|variant| {
                let [before, after] = in_turns(options, [0, 1], |form| cases[form].time(variant));
                [seconds(before), against(before, after)]
            });
            // A smaller size may rightly cost too little, and advice only shortens a refresh.
            let id = finding.split('/').next().unwrap();
            assert!(
                options.scale < 1.0 || raises(&cases[0].project, id),
                "no {id}"
            );
            let is_cured = id == "slow-refresh" || !raises(&cases[1].project, id);
            assert!(is_cured, "the advised form raises {id}");
            cells.concat()
        })
    });
    let cache_miss = Row::new("advice/cache-miss", COLUMNS, cache_miss);
    let imports = Row::new("advice/repeated-import", COLUMNS, imports);
    let teams = Core::CURRENT.map(|core| {
        let name = format!("advice/teams/{}", core.name());
        Row::new(name, &COLUMNS[..2], move |options| teams(core, options))
    });
    rows.chain([cache_miss, imports]).chain(teams).collect()
}

/// The time is core's, so only direct runs are timed.
fn teams(core: Core, options: &Options) -> Vec<String> {
    let forms = [Workload::example("teams"), Workload::fixed("teams")];
    let mut cases = forms.map(|form| Case::new(&Workload { core, ..form }, options));
    let [before, after] = in_turns(options, [0, 1], |form| cases[form].time(Variant::Direct));
    vec![seconds(before), against(before, after)]
}

/// Whether the last relayed run has this finding.
fn raises(project: &Project, id: &str) -> bool {
    let report = project.tfrelay("report ../profile --format json").json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    findings.any(|finding| finding["id"] == id)
}

/// Under `--trust-cache`, a variable has a new value in every run.
fn cache_miss(options: &Options) -> Vec<String> {
    let mut workload = Workload::example("queues");
    workload.command = "validate";
    let mut case = Case::new(&workload, options);
    case.project.env("TFRELAY_TRUST_CACHE", "aws");
    case.warm_up();
    let advised = Variant::Warm("--cache-ignore-env AWS_SDK_UA_APP_ID");
    let mut stamp = 0;
    let variants = [Variant::Direct, Variant::Warm(""), advised];
    let [direct, before, after] = in_turns(options, variants, |variant| {
        stamp += 1;
        case.project.env("AWS_SDK_UA_APP_ID", stamp.to_string());
        case.time(variant)
    });
    let (direct, after) = (seconds(direct), against(before, after));
    vec![direct, "-".into(), seconds(before), after]
}

/// Ten `import` commands against one apply of `import` blocks, each time into an empty state.
fn imports(options: &Options) -> Vec<String> {
    let one_by_one = (0..10).map(|index| format!("import sdk_thing.old[{index}] old-{index}"));
    let forms = [
        ("imports", one_by_one.collect()),
        ("imports-advised", vec!["apply -auto-approve".to_owned()]),
    ];
    let forms = forms.map(|(name, commands)| {
        let mut project = Project::example(Core::Terraform, name, None);
        project.unset("FIXTURE_JOURNAL").relayed("plan").success();
        (project, commands)
    });
    let cells = [false, true].map(|relayed| {
        let [before, after] = in_turns(options, [0, 1], |form| {
            let (project, commands) = &forms[form];
            let times = commands.iter().map(|command| {
                let mut command = match relayed {
                    true => project.relayed_command("", command),
                    false => project.direct_command(command),
                };
                Some(timed(&mut command, options)?.seconds)
            });
            let total = times.sum::<Option<f64>>()?;
            let instances = &project.state()["resources"][0]["instances"];
            assert_eq!(instances.as_array().unwrap().len(), 10);
            std::fs::remove_file(project.path("terraform.tfstate")).unwrap();
            Some(total)
        });
        [seconds(before), against(before, after)]
    });
    cells.concat()
}
