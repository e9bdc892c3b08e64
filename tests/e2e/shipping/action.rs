//! The GitHub Action's cache keys.

use tfrelay_tests::{Core, Project, repository, run};

/// The key under which a job saves, and then the prefixes that it restores, as `action.yml` has them.
fn keys(directory: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let project = Project::new(Core::Terraform);
    project
        .write(format!("{directory}/main.tf"), "")
        .write("../baseline/other.jsonl", "");
    let mut step = project.command(repository().join("deploy/ci/action-keys.sh"), "");
    step.current_dir(project.path(directory))
        .env("GITHUB_WORKSPACE", project.path(""))
        .env("GITHUB_OUTPUT", project.path("../output"))
        .env("PLAN_BASELINE", project.path("../baseline"))
        .envs([
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
            ("GITHUB_JOB", "plan"),
            ("GITHUB_RUN_ID", "1"),
            ("GITHUB_RUN_ATTEMPT", "1"),
            ("PLAN_TOOL", "terraform"),
            ("PLAN_ARGUMENTS", ""),
            ("PLAN_SCOPE", "null"),
        ]);
    run(step.envs(variables.iter().copied())).success();
    assert!(!project.path("../baseline").exists());
    let outputs = project.read("../output");
    let action = std::fs::read_to_string(repository().join("action.yml")).unwrap();
    let used = action.split("steps.keys.outputs.").skip(1).map(|rest| {
        let name = format!("{}=", rest.split(' ').next().unwrap());
        outputs
            .lines()
            .find_map(|line| line.strip_prefix(&name))
            .unwrap()
            .into()
    });
    used.collect()
}

/// Which of a job's keys is the first to match what another has saved. actions/cache goes by prefix.
fn first_match(job: &[String], saved: &[String]) -> Option<usize> {
    job.iter().position(|key| saved[0].starts_with(key))
}

#[test]
fn no_job_restores_the_baseline_of_another_directory_or_matrix_entry() {
    let jobs = [
        keys(".", &[]),
        keys("envs/prod", &[]),
        keys("envs/prod-eu", &[]),
        keys("envs/prod/eu", &[]),
        keys(&"a, é/".repeat(100), &[]),
        keys("envs/prod", &[("PLAN_SCOPE", "{\n  \"region\": \"eu\"\n}")]),
        keys("envs/prod", &[("PLAN_SCOPE", "{\n  \"region\": \"us\"\n}")]),
        keys("envs/prod", &[("PLAN_TOOL", "tofu")]),
        keys("envs/prod", &[("TF_WORKSPACE", "blue")]),
        keys("envs/prod", &[("RUNNER_ARCH", "ARM64")]),
    ];
    for (at, job) in jobs.iter().enumerate() {
        assert!(job.iter().all(|key| key.len() <= 512 && !key.contains(',')));
        for (other, saved) in jobs.iter().enumerate() {
            assert_eq!(
                first_match(job, saved).is_some(),
                at == other,
                "{at} {other}"
            );
        }
    }
}

#[test]
fn a_later_job_prefers_the_same_plan_and_makes_do_with_other_arguments() {
    let saved = keys("envs/prod", &[]);
    let later = keys("./envs/prod/", &[("GITHUB_RUN_ID", "2")]);
    assert_eq!(first_match(&later, &saved), Some(1));
    for other in [("PLAN_ARGUMENTS", "-lock=false"), ("GITHUB_JOB", "review")] {
        assert_eq!(first_match(&keys("envs/prod", &[other]), &saved), Some(2));
    }
}
