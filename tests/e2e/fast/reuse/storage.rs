//! Where stored reads are, and when they go.

use std::time::{Duration, SystemTime};

use tfrelay_tests::{Core, Project, Running, SharedStore, Signal};

use super::{APPLY, LOOK, REUSE, assert_reuses, drifted, stored, things};

#[test]
fn an_interrupted_plan_keeps_the_reads_that_it_finished() {
    let mut project = Project::with(Core::Terraform, &things(Core::Terraform, &["a", "b"]));
    project.direct(APPLY).success();
    project.env("FIXTURE_RULES", "ReadResource@name1:wait=go");
    let mut running = Running::spawn(&mut project.relayed_command(REUSE, LOOK));
    running.until("two reads are done", |_| stored(&project).len() == 2);
    running.signal(Signal::INT);
    running.wait().failure();
    project
        .write("go", "")
        .relayed_with(REUSE, LOOK)
        .success()
        .says("this plan reused");
}

#[test]
#[ignore = "ci: Redis"]
fn answers_are_sealed_stay_here_keep_their_age_and_go() {
    let (mut project, redis) = (drifted(Core::Terraform), SharedStore::redis());
    let content = |project: &Project| {
        Vec::from_iter(
            stored(project)
                .iter()
                .map(|path| std::fs::read(path).unwrap()),
        )
    };
    let before = content(&project);
    assert!(before.len() == 4 && !String::from_utf8_lossy(&before.concat()).contains("canary"));
    assert_reuses(&project, REUSE, true);
    let unchanged = content(&project)
        .into_iter()
        .filter(|it| before.contains(it));
    assert_eq!(unchanged.count(), 2);

    let expired = std::fs::File::open(&stored(&project)[0]).unwrap();
    expired
        .set_modified(SystemTime::now() - Duration::from_secs(1))
        .unwrap();
    project.relayed("validate").success();
    assert_eq!(stored(&project).len(), 3);
    project.tfrelay("cache clear").success();
    assert!(stored(&project).is_empty());

    project.env("TFRELAY_CACHE_SECRET", "0123456789abcdef0123456789abcdef");
    project
        .relayed_with(&format!("{REUSE} --remote-cache {}", redis.url), LOOK)
        .success();
    let shared = redis.names().concat();
    let mut here = stored(&project);
    here.retain(|path| !shared.contains(path.file_name().unwrap().to_str().unwrap()));
    assert_eq!(here.len(), 4);
}

#[test]
fn stored_reads_keep_to_the_caches_size() {
    let project = drifted(Core::Terraform);
    project.tfrelay("cache prune").success();
    assert_eq!(stored(&project).len(), 4);
    // Each takes a block of 4 KiB.
    project.tfrelay("--cache-size 8KiB cache prune").success();
    assert!(stored(&project).len() <= 2);
    project
        .relayed_with(&format!("{REUSE} --cache-size 8KiB"), LOOK)
        .success();
    assert!(stored(&project).len() <= 2);
}
