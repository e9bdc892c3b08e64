//! Large sets with `--fast`, and where the time that is left goes.

use std::fs;

use serde_json::Value;
use tfrelay_tests::{Core, Profile, Project, Server, Zone, set_configuration};

use crate::case::{as_framework, comparable};
use crate::timing::{against, in_turns, seconds, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "direct",
    "relayed",
    "--fast",
    "SDKv2, direct",
    "of --fast: core",
    "the read",
    "other provider work",
    "tfrelay",
];
const EDITED: &[&str] = &[
    "pieces",
    "planned by the provider",
    "first run",
    "after the edit",
];
const PLAN: &str = "plan -no-color";

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for core in Core::CURRENT {
        let name = format!("sets/large-set/{}", core.name());
        rows.push(Row::new(name, COLUMNS, move |options| {
            example(core, 200, true, options)
        }));
    }
    for size in [1000, 2000] {
        let measure = move |options: &Options| example(Core::Terraform, size, false, options);
        rows.push(Row::new(format!("sets/large-set-{size}"), COLUMNS, measure));
    }
    for (suffix, has_state) in [("", false), ("-with-state", true)] {
        let measure = move |options: &Options| fixture(has_state, options);
        rows.push(Row::new(
            format!("sets/framework-999{suffix}"),
            COLUMNS,
            measure,
        ));
    }
    rows.push(Row::new("sets/fallback", COLUMNS, fallback));
    for (name, added) in [("unchanged", 0), ("one-added", 1)] {
        let measure = move |options: &Options| deployed(added, options);
        rows.push(Row::new(
            format!("sets/route53-150/{name}"),
            COLUMNS,
            measure,
        ));
    }
    for (name, has_state) in [("no-state", false), ("with-state", true)] {
        let measure = move |options: &Options| after_an_edit(has_state, options);
        rows.push(Row::new(
            format!("sets/cached-edit/{name}"),
            EDITED,
            measure,
        ));
    }
    rows
}

#[derive(Clone, Copy)]
enum Variant {
    Fast,
    Direct,
    Relayed,
    Sdk,
}

struct Workload<'a> {
    project: &'a Project,
    /// Fills the empty cache with the schema, and with nothing about the large set.
    warm_up: Option<&'a str>,
    has_direct_run: bool,
    sdk: Option<&'a Project>,
}

impl Workload<'_> {
    fn measure(&self, options: &Options) -> Vec<String> {
        let (project, mut first_output, mut shares) = (self.project, None, Vec::new());
        let mut checked = |mut command| {
            let run = timed(&mut command, options)?;
            let output = comparable(&run.stdout);
            assert!(
                output == *first_output.get_or_insert_with(|| output.clone()),
                "the output differs"
            );
            Some(run.seconds)
        };
        let variants = [
            Variant::Fast,
            Variant::Direct,
            Variant::Relayed,
            Variant::Sdk,
        ];
        let [fast, direct, relayed, sdk] = in_turns(options, variants, |variant| match variant {
            Variant::Fast => {
                self.reset_cache();
                let time = checked(project.relayed_command("--fast", PLAN))?;
                shares = shares_of(&project.profile(), time);
                Some(time)
            }
            Variant::Direct | Variant::Relayed if !self.has_direct_run => None,
            Variant::Direct => checked(project.direct_command(PLAN)),
            Variant::Relayed => {
                self.reset_cache();
                checked(project.relayed_command("", PLAN))
            }
            Variant::Sdk => Some(timed(&mut self.sdk?.direct_command(PLAN), options)?.seconds),
        });
        let times = match self.has_direct_run {
            true => [
                seconds(direct),
                against(direct, relayed),
                against(direct, fast),
            ],
            false => ["-".into(), "-".into(), seconds(fast)],
        };
        let sdk = self.sdk.map_or("-".into(), |_| seconds(sdk));
        times.into_iter().chain([sdk]).chain(shares).collect()
    }

    fn reset_cache(&self) {
        let (project, cache) = (self.project, self.project.cache_directory());
        if cache.exists() {
            fs::remove_dir_all(cache).unwrap();
        }
        if let Some(small) = self.warm_up {
            let large = project.read("main.tf");
            project
                .write("main.tf", small)
                .relayed("validate")
                .success();
            project.write("main.tf", large);
        }
    }
}

fn example(core: Core, size: u64, has_direct_run: bool, options: &Options) -> Vec<String> {
    let project = Project::example(core, "large-set", Some(options.scaled(size)));
    let large = project.read("main.tf");
    let workload = Workload {
        project: &project,
        warm_up: large.split("resource \"").next(),
        has_direct_run,
        sdk: None,
    };
    workload.measure(options)
}

/// The framework's project and SDKv2's.
pub fn fixtures(blocks: u64, has_state: bool) -> [Project; 2] {
    let [framework, sdk] = ["framework", "sdk"].map(|provider| {
        let mut project = Project::with(Core::Terraform, &set_configuration(provider, blocks));
        project.unset("FIXTURE_JOURNAL");
        project
    });
    if has_state {
        // Applying with the framework would take minutes, and the SDK's state has the same shape.
        sdk.direct("apply -auto-approve").success();
        framework.write(
            "terraform.tfstate",
            as_framework(&sdk.read("terraform.tfstate")),
        );
    }
    [framework, sdk]
}

pub fn change_one(configuration: &str) -> String {
    configuration.replace(
        "value${item.value}",
        "value${item.value == 5 ? -5 : item.value}",
    )
}

fn fixture(has_state: bool, options: &Options) -> Vec<String> {
    let blocks = options.scaled(999);
    let projects = fixtures(blocks, has_state);
    for project in projects.iter().filter(|_| has_state) {
        let one_removed_and_one_added = format!("range(1, {})", blocks + 1);
        let edited = change_one(&project.read("main.tf"));
        project.write(
            "main.tf",
            edited.replace(&format!("range({blocks})"), &one_removed_and_one_added),
        );
    }
    let workload = Workload {
        project: &projects[0],
        warm_up: None,
        has_direct_run: true,
        sdk: Some(&projects[1]),
    };
    workload.measure(options)
}

/// The worst case: an attribute counts the elements, so the pieces' plans are thrown away.
fn fallback(options: &Options) -> Vec<String> {
    let main = set_configuration("framework", options.scaled(300))
        .replace("framework_set", "framework_rules")
        .replace("dynamic \"item\"", "habit = \"count\"\n  dynamic \"rule\"")
        .replace("item.", "rule.");
    let mut project = Project::with(Core::Terraform, &main);
    project.unset("FIXTURE_JOURNAL");
    let workload = Workload {
        project: &project,
        warm_up: None,
        has_direct_run: true,
        sdk: None,
    };
    let cells = workload.measure(options);
    project.relayed_with("--fast", PLAN).success();
    project.tfrelay("report").says("the pieces disagreed");
    cells
}

fn deployed(added: u64, options: &Options) -> Vec<String> {
    let (moto, size) = (Server::moto(), options.scaled(150));
    let zone = Zone::create(&moto);
    let records = |size| zone.configuration(&format!("range({size})"));
    let project = Project::on_moto(Core::Terraform, &moto, &records(size));
    timed(
        &mut project.relayed_command("--fast", "apply -auto-approve"),
        options,
    )
    .unwrap();
    project.write("main.tf", records(size + added));
    let workload = Workload {
        project: &project,
        warm_up: Some(""),
        has_direct_run: true,
        sdk: None,
    };
    workload.measure(options)
}

/// Without a refresh, which no cache shortens.
fn after_an_edit(has_state: bool, options: &Options) -> Vec<String> {
    let [project, _] = fixtures(options.scaled(999), has_state);
    let run = || {
        let mut command = project.relayed_command("--fast --cache-plan *", "plan -refresh=false");
        seconds(timed(&mut command, options).map(|run| run.seconds))
    };
    let first = run();
    project.write("main.tf", change_one(&project.read("main.tf")));
    let edited = run();
    let profile = project.profile();
    let mut pieces = profile.records("own_call");
    pieces.retain(|call| call["method"] == "PlanResourceChange");
    let planned = pieces.iter().filter(|call| call["cache"] != "hit").count();
    vec![pieces.len().to_string(), planned.to_string(), first, edited]
}

/// Of the last run. Each moment goes to one share: the read, else other calls that a provider is
/// working on, else tfrelay if core is waiting or isn't running, else core.
fn shares_of(profile: &Profile, total: f64) -> Vec<String> {
    let calls = [profile.records("call"), profile.records("own_call")].concat();
    let during =
        |wanted: &dyn Fn(&Value) -> bool| covered(calls.iter().filter(|call| wanted(call)));
    let is_read = |call: &Value| call["method"] == "ReadResource";
    let read = during(&is_read);
    let provider = during(&|call| is_read(call) || call.get("process").is_some());
    let at = |kind: &str, field: &str| profile.records(kind)[0][field].as_f64().unwrap() / 1e6;
    let core = at("end", "core_exit_us") - at("core_start", "at_us") - during(&|_| true);
    let shares = [core, read, provider - read, total - core - provider];
    shares.map(|share| seconds(Some(share))).into()
}

/// The seconds in which any of the calls was in flight.
fn covered<'a>(calls: impl Iterator<Item = &'a &'a Value>) -> f64 {
    let span =
        |call: &&Value| ["start_us", "duration_us"].map(|field| call[field].as_u64().unwrap());
    let mut spans: Vec<_> = calls.map(span).collect();
    spans.sort_unstable();
    let (mut total, mut reached) = (0, 0);
    for [start, duration] in spans {
        total += (start + duration).saturating_sub(reached.max(start));
        reached = reached.max(start + duration);
    }
    total as f64 / 1e6
}
