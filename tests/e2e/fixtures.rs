//! The fixtures and the harness do what the other tests rely on. No relay takes part.

use std::fs;

use tfrelay_tests::{Core, HttpBackend, Project, Terminal};

const THINGS: &str = r#"
resource "framework_thing" "a" { name = "a" }
resource "sdk_thing" "b" { name = "b" }
"#;

#[test]
fn things_are_stored_and_drift() {
    let project = Project::new(Core::Tofu);
    let backend = HttpBackend::start(&project);
    project.write("main.tf", THINGS).init();
    let mut terminal = Terminal::spawn(project.direct_command("apply"));
    terminal.expect("Enter a value");
    assert!(backend.is_locked());
    terminal.send("yes\n");
    terminal.wait().success().says("2 added");
    assert_eq!(project.journal().count("ApplyResourceChange"), 2);

    project.direct("plan -detailed-exitcode").success();
    fs::write(project.thing("a"), "drifted").unwrap();
    fs::remove_file(project.thing("b")).unwrap();
    project
        .direct("plan -no-color")
        .says("1 to add, 1 to change");
    project.assert_nothing_left();
}
