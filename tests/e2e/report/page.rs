//! The HTML report in headless Chromium. `tests/fixtures/page-driver.js` uses it as a reader would.

use serde_json::{Value, json};
use tfrelay_tests::{Core, Project, repository, write_large_profile};

use super::browser::Browser;
use super::{monorepo, number, report};

/// Opens the last run's page, and returns what the driver saw.
fn browse(project: &Project) -> Value {
    let driver = repository().join("tests/fixtures/page-driver.js");
    let mut browser = Browser::start(project);
    browser.open(&report(project, "--format html").stdout, 1280);
    browser.value(&format!("{{{}}}", std::fs::read_to_string(driver).unwrap()));
    serde_json::from_str(&browser.text("#seen")).unwrap()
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
        "after a back-off of ",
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

/// The most lines that a table's name or figure takes, and whether the page is wider than its window.
const LAYOUT: &str = "[Math.max(...[...document.querySelectorAll('th, td')].map((cell) => {
    const text = document.createRange();
    text.selectNodeContents(cell);
    return Math.round(text.getBoundingClientRect().height / 19);
})), document.documentElement.scrollWidth > innerWidth]";

#[track_caller]
fn assert_fits(browser: &mut Browser, page: &str) {
    for width in [400, 900] {
        browser.open(page, width);
        let layout = browser.value(LAYOUT);
        assert!(
            number(&layout[0]) <= 5.0 && layout[1] == false,
            "{width}: {layout}"
        );
    }
}

#[test]
#[ignore = "ci: Chromium"]
fn a_slow_read_that_was_made_ahead_is_found_by_keyboard_and_by_touch() {
    let key = "<b>Été</script>";
    let main = format!(
        r#"resource "sdk_thing" "first" {{ name = "first" }}
resource "sdk_thing" "t" {{
  for_each   = {{ "{key}" = "slowest", a = "a", b = "b" }}
  name       = each.value
  depends_on = [sdk_thing.first]
}}
data "sdk_echo" "last" {{ depends_on = [sdk_thing.t] }}"#
    );
    let mut project = Project::with(Core::Terraform, &main);
    project.direct("apply -auto-approve").success();
    let rules = "ReadResource@slowest:sleep=2s;ReadResource@first:sleep=1s;ReadDataSource:sleep=1s";
    project.env("FIXTURE_RULES", rules);
    project.relayed_with("--fast", "plan").success();
    let page = report(&project, "--format html").stdout;
    let address = format!("sdk_thing.t[\"{key}\"] (main.tf:2)");
    let mut browser = Browser::start(&project);
    type Way = fn(&mut Browser);
    let ways: [(u32, Way); 4] = [
        (900, |browser| {
            browser.focus("button.resource");
            browser.press_enter();
        }),
        (900, |browser| {
            browser.focus("#search");
            browser.call("Input.insertText", json!({"text": "THING <b>ete"}));
            assert_eq!(browser.text("#found"), "1 result.");
            browser.press_enter();
        }),
        (400, |browser| browser.tap("button.resource")),
        (400, |browser| {
            browser.tap("#search");
            browser.call("Input.insertText", json!({"text": "sdk_thing.t["}));
            browser.tap("#matches button");
        }),
    ];
    for (width, choose) in ways {
        browser.open(&page, width);
        let whole = browser.text("#view");
        // The canvas keeps no text, so this notes what is written on it.
        browser
            .value("written = []; timeline.getContext('2d').fillText = (it) => written.push(it)");
        choose(&mut browser);
        assert_eq!(browser.text("#details h3"), address);
        let details = browser.text("#details p");
        assert!(details.starts_with("ReadResource: ") && details.contains("made ahead, and used"));
        assert_ne!(browser.text("#view"), whole);
        // A phone has room for the address only in the heading.
        let is_labelled = browser.value(&format!("written.join().includes({address:?})"));
        assert!(is_labelled == true || width == 400);
        let seen = "[document.activeElement.id, document.querySelectorAll('b').length]";
        assert_eq!(browser.value(seen), json!(["details", 0]));
    }
}

#[test]
#[ignore = "ci: Chromium"]
fn refusals_are_never_cut_and_the_tables_fit_a_phone() {
    let (project, _servers) = crate::api::services(2, crate::api::TIGHT);
    project.relayed("plan").success();
    // Busier services and a long list of healthy requests, all before the first refusal.
    let profile = project.profile();
    let requests = profile.records("request");
    let has_call = |it: &Value| {
        profile
            .records("caller")
            .iter()
            .any(|known| known["caller"] == it["caller"])
    };
    let refused = requests
        .iter()
        .find(|it| it["throttled"] == true && has_call(it))
        .unwrap();
    let mut text = project.read(project.profile_path());
    for number in 0..1500 {
        let service = format!("Busy {}", number % 15);
        let request = json!({"provider": refused["provider"], "service": service, "operation": "Get",
                             "caller": refused["caller"], "start_us": number, "status": 200});
        text += &format!("{}\n", json!({ "request": request }));
    }
    std::fs::write(project.profile_path(), text).unwrap();

    let page = report(&project, "--format html").stdout;
    let mut browser = Browser::start(&project);
    assert_fits(&mut browser, &page);
    browser.value("written = []; timeline.getContext('2d').fillText = (it) => written.push(it)");
    let lists = "[...document.querySelectorAll('button.resource')].map((row) => {
        row.click();
        return details.textContent;
    }).find((text) => /1,5\\d\\d requests, \\d+ refused/.test(text))";
    let list = browser.value(lists);
    assert!(list.as_str().unwrap().contains(", Throttling: "), "{list}");
    assert_eq!(browser.value("written.includes('aws IAM')"), true);
    assert!(browser.text("main").contains("rate\naws IAM\t"));
    let legend = browser.text("#legend");
    assert!(legend.contains("refused request") && legend.contains("back-off"));
}

#[test]
#[ignore = "ci: Chromium"]
fn the_page_for_many_units_names_every_command() {
    let mut project = monorepo::repository(Core::Terraform);
    project.unset("FIXTURE_RULES");
    monorepo::inside(&project, "live", "tfrelay", "terragrunt run --all -- plan").success();
    let page = project.tfrelay("report live --format html").stdout;
    let mut browser = Browser::start(&project);
    assert_fits(&mut browser, &page);
    let lanes = browser.text(".lanes");
    assert!(
        lanes.contains("tools é") && lanes.matches("s, plan ").count() == 3,
        "{lanes}"
    );
    assert!(!browser.text("body").contains('`'));
}
