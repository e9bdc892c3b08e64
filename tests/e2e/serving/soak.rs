//! A server after many runs.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use tfrelay_tests::{Core, Project, run, wait_until};

use super::Relay;

const SPARES: usize = 4;

fn configuration(version: &str) -> String {
    format!(
        "terraform {{\nrequired_providers {{\nsdk = {{ version = \"{version}\" }}\n}}\n}}\ndata \"sdk_echo\" \"a\" {{}}\n\
         output \"saw\" {{ value = \"${{nonsensitive(sensitive(data.sdk_echo.a.token))}} ${{data.sdk_echo.a.release}} ${{data.sdk_echo.a.cwd}}\" }}\n"
    )
}

#[test]
#[ignore = "slow: 500 runs"]
fn five_hundred_runs_leak_no_memory_descriptor_or_credential() {
    let relay = Relay::start(&format!("--spares {SPARES}"));
    let projects = ["1.0.0", "2.0.0", "1.0.0", "2.0.0"].map(|version| {
        let mut project = Project::with(Core::Terraform, &configuration(version));
        relay.serve(&mut project);
        (project, version)
    });
    let next = AtomicUsize::new(0);
    let pid = relay.process.pid();
    let descriptors = || fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
    let idle_descriptors = descriptors();
    let run_until = |total: usize| {
        let work = || {
            while let Ok(number) = next.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |n| {
                (n < total).then_some(n + 1)
            }) {
                let ((project, version), token) =
                    (&projects[number % 4], format!("token-{}", number / 16));
                let outcome = run(project
                    .relayed_command("", "plan -no-color -lock=false")
                    .env("TFRELAY_PROFILE", project.root().join("profiles/"))
                    .env("FIXTURE_TOKEN", &token));
                outcome.success().says(&format!(
                    "\"{token} {version} {}/work\"",
                    project.root().display()
                ));
                assert_eq!(outcome.stderr, "");
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
        // A spare holds two pipes and a connection.
        wait_until("only the spares are left", || {
            relay.providers().len() <= SPARES && descriptors() <= idle_descriptors + 3 * SPARES
        });
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let kib: u64 = status
            .lines()
            .find_map(|line| {
                line.strip_prefix("RssAnon:")?
                    .trim()
                    .strip_suffix(" kB")?
                    .parse()
                    .ok()
            })
            .unwrap();
        println!(
            "after {total} runs: {kib} KiB of heap, {} descriptors",
            descriptors()
        );
        kib
    };
    let (early, late) = (run_until(100), run_until(500));
    assert!(
        late < early + 4096,
        "the heap grew from {early} to {late} KiB"
    );
}
