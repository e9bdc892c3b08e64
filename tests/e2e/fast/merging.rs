//! `--merge-reads`.

use tfrelay_tests::{Core, Project};

use super::{APPLY, PLAN};

const READS: &str = r#"
provider "sdk" { region = "home" }
provider "sdk" {
  alias  = "east"
  region = "east"
}
data "sdk_echo" "home" {
  count = 6
  input = count.index % 2
}
data "sdk_echo" "east" {
  provider = sdk.east
  count    = 3
  input    = 0
}
output "regions" { value = concat(data.sdk_echo.home[*].region, data.sdk_echo.east[*].region) }
"#;

#[test]
#[ignore = "long: many runs of core"]
fn equal_reads_of_one_configuration_are_merged_only_by_name() {
    for core in Core::current() {
        let project = Project::with(core, READS);
        for (options, reads) in [
            ("--merge-reads sdk_e*", 3),
            ("--fast", 9),
            ("--merge-reads * --no-merge-reads=sdk", 9),
        ] {
            let run = project.compare_with(options, PLAN);
            assert_eq!(run.journal.count("ReadDataSource"), reads, "{options}");
        }
    }
}

#[test]
fn an_apply_merges_while_it_plans_and_not_while_it_applies() {
    let project = Project::with(
        Core::Terraform,
        r#"
data "sdk_echo" "early" { count = 3 }
resource "sdk_thing" "a" { name = "a" }
data "sdk_echo" "late" {
  count      = 3
  depends_on = [sdk_thing.a]
}
"#,
    );
    let run = project.compare_with("--merge-reads sdk_echo", APPLY);
    assert_eq!(run.journal.count("ReadDataSource"), 1 + 3);
    project
        .tfrelay("report")
        .says("2 reads of data.sdk_echo shared the answer");
}
