//! Runs that share a cache: a fresh runner with a remote cache, and Terragrunt's units.

use std::os::unix::fs::symlink;

use tfrelay_tests::{Core, Project, SharedStore, repository, tfrelay_binary, tool, tools};

use crate::case::{Case, Variant, Workload};
use crate::timing::{against, in_turns, seconds, timed};
use crate::{Options, Row};

const REMOTE: &[&str] = &["direct", "empty local cache, warm remote cache"];
const TERRAGRUNT: &[&str] = &["units", "direct", "warm"];

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("remote/redis", REMOTE, |options| {
            fresh_runner(options, SharedStore::redis)
        }),
        Row::new("remote/s3", REMOTE, |options| {
            fresh_runner(options, SharedStore::s3)
        }),
        Row::new("terragrunt", TERRAGRUNT, terragrunt),
    ]
}

fn fresh_runner(options: &Options, store: fn() -> SharedStore) -> Vec<String> {
    let mut case = Case::new(&Workload::example("queues"), options);
    let store = store();
    let remote = format!("--remote-cache {}", store.url);
    let secret = "a secret for a store that lasts one benchmark";
    case.project.env("TFRELAY_CACHE_SECRET", secret);
    case.time(Variant::Cold(&remote));
    let [direct, fresh] = case.compare([Variant::Direct, Variant::Cold(&remote)]);
    let profile = case.project.profile();
    assert!(!profile.outcomes("remote_hit").is_empty(), "no remote hit");
    vec![seconds(direct), against(direct, fresh)]
}

/// `run --all plan` over copies of `examples/queues`, with and without the drop-in link.
fn terragrunt(options: &Options) -> Vec<String> {
    let units = options.scaled(10);
    tools("aws");
    let project = Project::new(Core::Terraform);
    let queues = std::fs::read(repository().join("examples/queues/main.tf")).unwrap();
    for unit in 0..units {
        project.write(format!("unit{unit}/main.tf"), &queues);
        project.write(format!("unit{unit}/terragrunt.hcl"), "");
    }
    let link = project.root().join("home/terraform");
    symlink(tfrelay_binary(), &link).unwrap();
    let core = project.root().join("bin/terraform");
    let mut first = None;
    let mut plan = |path| {
        let arguments = "run --all --non-interactive --no-color --tf-forward-stdout -- plan";
        let mut command = project.command(tool("terragrunt", "terragrunt"), arguments);
        let run = timed(command.env("TG_TF_PATH", path), options)?;
        // The units' lines interleave, and the first run has those of `init` too.
        let planned = run.stdout.lines().filter(|line| line.contains(" + "));
        let mut planned: Vec<_> = planned.map(String::from).collect();
        planned.sort();
        assert_eq!(run.stdout.matches("20 to add").count() as u64, units);
        assert!(*first.get_or_insert_with(|| planned.clone()) == planned);
        Some(run.seconds)
    };
    // This run initialises the units and fills the cache.
    plan(&link);
    assert!(project.cache_directory().exists(), "nothing was relayed");
    let [direct, warm] = in_turns(options, [&core, &link], plan);
    vec![units.to_string(), seconds(direct), against(direct, warm)]
}
