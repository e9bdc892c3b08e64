//! The HTML report in headless Chromium. `tests/fixtures/page-driver.js` uses it as a reader would.

use serde_json::Value;
use tfrelay_tests::{Core, Project, repository, run, tool, write_large_profile};

use super::{number, report};

/// Opens the last run's page, and returns what the driver saw.
fn browse(project: &Project) -> Value {
    let driver = repository().join("tests/fixtures/page-driver.js");
    let driver = std::fs::read_to_string(driver).unwrap();
    let page = report(project, "--format html").stdout;
    let page = page.replace(
        "</body>",
        &format!("<script type=module>{driver}</script></body>"),
    );
    project.write("page.html", page);
    let arguments = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update \
                     --no-proxy-server --user-data-dir=browser --window-size=1280,900 --dump-dom";
    let mut command = project.command(tool("chromium", "chromium"), arguments);
    command.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    if rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    let outcome = run(command.arg(project.path("page.html")));
    let seen = outcome.success().stdout.split("<pre id=\"seen\">").nth(1);
    let seen = seen.unwrap_or_else(|| panic!("the page's script failed: {outcome}"));
    let seen = seen.split("</pre>").next().unwrap();
    serde_json::from_str(seen).unwrap()
}

#[track_caller]
fn assert_usable(seen: &Value, calls: usize) {
    assert_eq!(seen["whole"], calls, "{seen:#}");
    assert_eq!(seen["reset"], calls);
    assert!(number(&seen["zoomed"]) < calls as f64, "{seen:#}");
    assert!(number(&seen["colours"]) > 5.0, "the timeline is blank");
    for action in ["wheel", "drag", "key"] {
        assert_eq!(seen["moves"][action], true, "{action} does nothing");
    }
    assert_eq!(seen["requests"], 0);
    assert_eq!(seen["overflows"], false);
}

#[test]
#[ignore = "ci: Chromium"]
fn shows_a_real_run_and_keeps_markup_as_text() {
    let key = "</script><img src=x onerror=alert(1)>";
    let configuration = format!(
        "resource \"sdk_thing\" \"t\" {{\n for_each = toset([\"{key}\"])\n name = \"a\"\n}}"
    );
    let mut project = Project::with(Core::Terraform, &configuration);
    project.direct("apply -auto-approve").success();
    project.env("FIXTURE_RULES", "ReadResource:sleep=2s");
    project.relayed("plan").success();
    let seen = browse(&project);
    assert_usable(&seen, project.profile().records("call").len());
    assert_eq!(seen["images"], 0);
    for (place, text) in [
        ("findings", "slow-refresh"),
        ("findings", key),
        ("tooltips", "ReadResource"),
        ("tooltips", key),
    ] {
        assert!(seen[place].as_str().unwrap().contains(text), "{seen:#}");
    }
}

#[test]
#[ignore = "ci: Chromium"]
fn a_call_opens_into_its_requests_and_a_service_has_a_chart() {
    let (project, _servers) = crate::api::services(2, crate::api::TIGHT);
    project.relayed("plan").success();
    let seen = browse(&project);
    assert_usable(&seen, project.profile().records("call").len());
    for text in [
        "aws IAM\n",
        "of them refused",
        ", Throttling: ",
        "back-off: ",
    ] {
        assert!(
            seen["tooltips"].as_str().unwrap().contains(text),
            "{text}: {seen:#}"
        );
    }
}

#[test]
#[ignore = "ci: Chromium"]
fn stays_usable_at_100_000_calls() {
    let project = Project::new(Core::Terraform);
    write_large_profile(&project.profile_path(), 100_000);
    let seen = browse(&project);
    assert_usable(&seen, 100_000);
    assert!(seen["tooltips"].as_str().unwrap().contains("(main.tf:"));
    // The work of a frame and the size of the document don't grow with the calls.
    assert!(number(&seen["rectangles"]) < 25_000.0, "{seen:#}");
    assert!(number(&seen["elements"]) < 1000.0, "{seen:#}");
}
