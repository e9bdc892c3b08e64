//! Runs that share a cache: a fresh runner with a remote cache, and Terragrunt's units.

use std::os::unix::fs::symlink;

use tfrelay_tests::{Core, Project, SharedStore, repository, tfrelay_binary, tool, tools};

use crate::case::Workload;
use crate::timing::{against, repeated, seconds, timed};
use crate::{Bench, Row};

const REMOTE: &[&str] = &["direct", "empty local cache, warm remote cache"];
const TERRAGRUNT: &[&str] = &["units", "direct", "warm"];

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("remote/redis", REMOTE, |bench| {
            fresh_runner(bench, SharedStore::redis)
        }),
        Row::new("remote/s3", REMOTE, |bench| {
            fresh_runner(bench, SharedStore::s3)
        }),
        Row::new("terragrunt", TERRAGRUNT, terragrunt),
    ]
}

fn fresh_runner(bench: &mut Bench, store: fn() -> SharedStore) -> Vec<String> {
    let case = bench.case(&Workload::example("queues"));
    let store = store();
    let direct = case.direct();
    let options = format!("--remote-cache {}", store.url);
    let secret = "a secret for a store that lasts one benchmark";
    case.project.env("TFRELAY_CACHE_SECRET", secret);
    case.run_cold(&options);
    let fresh = case.repeated(|case| {
        let time = case.run_cold(&options);
        let profile = case.project.profile();
        assert!(!profile.outcomes("remote_hit").is_empty(), "no remote hit");
        time
    });
    case.project.unset("TFRELAY_CACHE_SECRET");
    case.forget();
    vec![seconds(direct), against(direct, fresh)]
}

/// `run --all plan` over copies of `examples/queues`, with and without the drop-in link.
fn terragrunt(bench: &mut Bench) -> Vec<String> {
    let (options, units) = (&bench.options, bench.options.scaled(10));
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
    let warm = repeated(options, || plan(&link));
    let direct = repeated(options, || plan(&core));
    vec![units.to_string(), seconds(direct), against(direct, warm)]
}
