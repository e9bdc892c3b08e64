//! A `--shared-limit` whose store fails, and one that a run would have to share with itself.

use std::collections::BTreeSet;
use std::fs;

use tfrelay_tests::{Core, Project, Running, SharedStore, tfrelay_binary, wait_until};
use walkdir::WalkDir;

const PLAN: &str = "plan -no-color -lock=false";
const LIMIT: &str = "--shared-limit sdk=2";
const DATA: &str = "data \"sdk_echo\" \"each\" {\n count = 4\n input = \"e${count.index}\"\n}";

fn project() -> Project {
    let mut project = Project::with(Core::Terraform, DATA);
    project.env("TFRELAY_CACHE_SECRET", "0123456789abcdef0123456789abcdef");
    project
}

/// Three runs, with a mishap while two reads are in flight and the others wait.
fn assert_limit_survives(
    mut project: Project,
    options: impl Fn(usize) -> String,
    mishap: impl Fn(&Project),
) {
    project.env(
        "FIXTURE_RULES",
        "ReadDataSource:wait=../gate;ReadDataSource:sleep=50ms",
    );
    let start = |run| Running::spawn(&mut project.relayed_command(&options(run), PLAN));
    let runs = [0, 1, 2].map(start);
    wait_until("two reads are in flight, and all runs have more", || {
        let journal = project.journal();
        let validated = journal.count("ValidateDataResourceConfig") >= 15;
        validated && journal.events("waiting").len() >= 2
    });
    mishap(&project);
    project.write("../gate", "");
    for mut run in runs {
        assert!(!run.wait().success().stderr.contains("--shared-limit"));
    }
    assert_eq!(project.journal().most_in_flight(&["ReadDataSource"]), 2);
}

#[test]
fn a_count_survives_the_deletion_of_the_cache() {
    assert_limit_survives(
        project(),
        |_| LIMIT.into(),
        |project| {
            let cache = project.cache_directory();
            // A run that came to an empty directory first would have no way to know of the others.
            // Each has a call in line, but for one that holds both places.
            let journal = project.journal();
            let holders = BTreeSet::from_iter(journal.events("waiting").iter().map(|it| it.pid));
            wait_until("all runs are in the ledger", || {
                let files = WalkDir::new(&cache).into_iter().flatten();
                let mut texts = files.flat_map(|file| fs::read_to_string(file.path()));
                texts.any(|text| text.matches("is_in_flight").count() == 3 + holders.len())
            });
            fs::rename(&cache, project.root().join("deleted")).unwrap();
            wait_until("the runs have found each other again", || cache.exists());
        },
    );
}

#[test]
#[ignore = "ci: Redis"]
fn a_count_survives_dropped_connections() {
    let redis = SharedStore::redis();
    let options = |run| {
        format!(
            "{LIMIT} --cache-dir ../cache{run} --remote-cache {}",
            redis.url
        )
    };
    assert_limit_survives(project(), options, |_| {
        redis.redis_command(&["CLIENT", "KILL", "TYPE", "normal"]);
    });
}

fn assert_unshared(project: &Project, options: &str, why: &str) {
    project.relayed_with(options, PLAN).success().says(why);
    project
        .tfrelay(&format!("{options} doctor"))
        .failure()
        .says(why);
}

#[test]
fn a_cache_that_cannot_be_written_is_named() {
    let project = project();
    project.write("../file", "");
    let options = format!("{LIMIT} --cache-dir ../file/cache");
    assert_unshared(
        &project,
        &options,
        "--shared-limit holds only within this run",
    );
}

#[test]
#[ignore = "ci: Redis"]
fn a_redis_without_eval_is_named() {
    let (project, redis) = (project(), SharedStore::redis());
    let options = format!("{LIMIT} --remote-cache {}", redis.url);
    project.tfrelay(&format!("{options} doctor")).success();
    redis.redis_command(&["ACL", "SETUSER", "default", "-eval"]);
    assert_unshared(&project, &options, "GET, TIME and EVAL");
}

#[test]
fn a_killed_run_with_a_slow_rate_delays_no_other() {
    let project = project();
    let mut slow = Running::spawn(&mut project.relayed_command("--shared-limit sdk=1/h", PLAN));
    slow.until("one read has passed", |_| {
        project.journal().count("ReadDataSource") == 1
    });
    slow.signal_group(tfrelay_tests::Signal::KILL);
    slow.wait();
    project
        .relayed_with("--shared-limit sdk=200/m", PLAN)
        .success();
}

#[test]
fn a_program_that_a_call_starts_borrows_its_place() {
    tfrelay_tests::tools("small-providers");
    let mut project = project();
    let nested = format!(
        "data \"local_command\" \"nested\" {{\n command = \"{}\"\n \
         arguments = [\"terraform\", \"-chdir=inner\", \"plan\"]\n}}",
        tfrelay_binary().display()
    );
    project
        .write("inner/main.tf", DATA)
        .write("main.tf", nested)
        .init();
    project.direct("-chdir=inner init").success();
    project
        .env("TFRELAY_SHARED_LIMIT", "*=1")
        .relayed(PLAN)
        .success();
    assert_eq!(project.journal().count("ReadDataSource"), 4);
    assert_eq!(project.journal().most_in_flight(&["ReadDataSource"]), 1);
}
