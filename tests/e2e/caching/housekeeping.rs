//! The cache's size, its commands, and many runs at once.

use std::fs;

use tfrelay_tests::{Core, Project, Running, Signal, normalize_output, wait_until};

use super::{PLAN, THINGS, trusting};

fn entry_sizes(project: &Project) -> Vec<u64> {
    let files = fs::read_dir(project.cache_directory().join("entries-v1"))
        .into_iter()
        .flatten()
        .flatten();
    files
        .filter(|file| file.file_name().len() == 64)
        .flat_map(|file| file.metadata())
        .map(|file| file.len())
        .collect()
}

#[test]
#[ignore = "long: many runs of core"]
fn the_size_limit_holds_and_the_commands_spare_other_files() {
    let project = trusting(Core::Terraform, THINGS);
    project.relayed(PLAN).success();
    let cache = project.cache_directory();
    assert!(
        fs::read_to_string(cache.join("CACHEDIR.TAG"))
            .unwrap()
            .starts_with("Signature: 8a477f597d28d172789f06886806bc55")
    );
    let filled = entry_sizes(&project).len();
    project
        .tfrelay("cache stats")
        .success()
        .says(&format!("entries {filled}"));
    project
        .tfrelay("cache prune")
        .success()
        .says("removed 0 entries");

    project.write("more.tf", r#"resource "sdk_thing" "c" { name = "c" }"#);
    project.compare_with("--cache-size 32K", PLAN);
    let sizes = entry_sizes(&project);
    assert!(
        (1..filled).contains(&sizes.len()) && sizes.iter().sum::<u64>() <= 32 << 10,
        "{sizes:?}"
    );

    let foreign =
        ["notes", "entries-v1/notes", "profiles/notes.jsonl"].map(|name| cache.join(name));
    foreign
        .iter()
        .for_each(|path| fs::write(path, "mine").unwrap());
    project
        .tfrelay("cache clear")
        .success()
        .says("and 2 profiles");
    assert!(entry_sizes(&project).is_empty() && foreign.iter().all(|path| path.exists()));
    project.compare(PLAN);
}

#[test]
#[ignore = "long: many runs of core"]
fn sixteen_runs_share_a_cache_while_some_are_killed() {
    let many = "variable \"run\" {}\nresource \"sdk_thing\" \"many\" {\ncount = 30\nname = \"${var.run}-${count.index}\"\n}";
    let project = trusting(Core::Tofu, &format!("{THINGS}{many}"));
    let command = |run: usize| format!("plan -no-color -lock=false -var run={}", run % 2);
    let expected =
        [0, 1].map(|run| normalize_output(&project.direct(&command(run)).success().stdout));

    // The limit is low enough that runs evict what others are reading.
    let options = "--cache-plan * --cache-size 300K";
    let mut runs: Vec<_> = (0..16)
        .map(|run| Running::spawn(&mut project.relayed_command(options, &command(run))))
        .collect();
    for (entries, mut victim) in [3, 15, 30, 45].into_iter().zip(runs.split_off(12)) {
        wait_until("the runs are writing", || {
            entry_sizes(&project).len() >= entries || victim.has_exited()
        });
        if !victim.has_exited() {
            victim.signal(Signal::KILL);
        }
        victim.wait();
    }
    for (run, running) in runs.iter_mut().enumerate() {
        assert_eq!(
            normalize_output(&running.wait().success().stdout),
            expected[run % 2]
        );
    }
    let verified = project.relayed_with("--cache-plan * --verify", &command(0));
    assert_eq!(
        (normalize_output(&verified.stdout), verified.stderr.as_str()),
        (expected[0].clone(), "")
    );
    assert!(!project.profile().outcomes("verified").is_empty());
}
