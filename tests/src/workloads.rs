//! The workloads that tests and benchmarks share.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use walkdir::WalkDir;

use crate::{Core, Project, repository, tools};

/// Core's `range` refuses to give more than 1,024 numbers.
const LONG_RANGE: &str =
    "flatten([for low in range(0, var.n, 1000) : range(low, min(low + 1000, var.n))])";

/// The tools that a provider's source calls for.
const GROUPS: [(&str, &str); 3] = [
    ("/aws", "aws"),
    ("/null", "small-providers"),
    ("/local", "small-providers"),
];

impl Project {
    /// A folder of `examples/`, initialised, with its variable `n` set to `size`.
    #[track_caller]
    pub fn example(core: Core, name: &str, size: Option<u64>) -> Self {
        let mut project = Self::new(core);
        let source = repository().join("examples").join(name);
        let entries = WalkDir::new(&source).into_iter().map(Result::unwrap);
        for entry in entries.filter(|entry| entry.path().extension() == Some("tf".as_ref())) {
            let mut text = fs::read_to_string(entry.path()).unwrap();
            if size > Some(1024) {
                text = text.replace("range(var.n)", LONG_RANGE);
            }
            for (provider, group) in GROUPS {
                if text.contains(provider) {
                    tools(group);
                }
            }
            if text.contains("FIXTURE_RULES") {
                project.env("FIXTURE_RULES", "ReadDataSource:sleep=250ms");
            }
            if text.contains("payload.txt") {
                project.write("payload.txt", "0123456789abcde\n".repeat(937_500));
            }
            for index in (0..size.unwrap_or(10)).filter(|_| text.contains(".store/old-")) {
                fs::write(project.thing(&format!("old-{index}")), "").unwrap();
            }
            project.write(entry.path().strip_prefix(&source).unwrap(), text);
        }
        if let Some(size) = size {
            project.write("terraform.tfvars", format!("n = {size}\n"));
        }
        project.init();
        project
    }
}

/// One resource of a fixture provider, with a set of so many blocks.
pub fn set_configuration(provider: &str, blocks: u64) -> String {
    format!(
        r#"resource "{provider}_set" "large" {{
  dynamic "item" {{
    for_each = range({blocks})
    content {{
      key   = "key${{item.value}}"
      value = "value${{item.value}}"
    }}
  }}
}}
"#
    )
}

/// Writes a made-up profile of a plan, in which each of `calls / 4` instances has an address of its
/// own, and ten calls are in flight on four processes.
pub fn write_large_profile(path: &Path, calls: u64) {
    const PROVIDER: &str = r#""provider":"registry.terraform.io/hashicorp/aws""#;
    const METHODS: [(&str, &str); 4] = [
        ("UpgradeResourceState", "refresh"),
        ("ReadResource", "refresh"),
        ("ValidateResourceTypeConfig", "validation"),
        ("PlanResourceChange", "planning"),
    ];
    let mut file = BufWriter::new(File::create(path).unwrap());
    let mut record = |kind: &str, fields: String| {
        writeln!(file, r#"{{"{kind}":{{{fields}}}}}"#).unwrap();
    };
    let header = r#""format":"tfrelay-profile","version":1,"core":"terraform","command":"plan""#;
    record("run", format!(r#"{header},"parallelism":10"#));
    record("core_start", r#""at_us":0"#.into());
    for block in 0..500 {
        let kind = format!("aws_type_{}", block % 50);
        let names = format!(r#""address":"{kind}.block_{block}","type_name":"{kind}""#);
        let place = format!(r#""file":"main.tf","line":{}"#, block * 10 + 1);
        record("block", format!("{names},{PROVIDER},{place}"));
    }
    for process in 1..=4 {
        let start = format!(r#""process":{process},"start_us":0,"duration_us":500000"#);
        record("process_start", format!("{PROVIDER},{start}"));
    }
    for call in 0..calls {
        let (instance, (method, phase)) = (call / 4, METHODS[call as usize % 4]);
        let (block, process) = (instance % 500, instance % 4 + 1);
        let kind = format!("aws_type_{}", block % 50);
        let start = 500_000 + (instance / 10 * 4 + call % 4) * 10_000 + instance % 10 * 97;
        let duration = 2_000 + call * 7_919 % 7_000;
        let fields = [
            format!(r#"{PROVIDER},"method":"{method}","phase":"{phase}","type_name":"{kind}""#),
            format!(r#""mode":"managed","connection":{process},"process":{process}"#),
            format!(r#""configured":true,"start_us":{start},"duration_us":{duration}"#),
            r#""request_bytes":900,"response_bytes":700,"status":0,"cache":"live""#.into(),
            format!(r#""address":"{kind}.block_{block}[{}]""#, instance / 500),
        ];
        let number = call + 1;
        record("call", format!(r#""number":{number},{}"#, fields.join(",")));
        if method == "ReadResource" {
            let times = format!(r#""start_us":{start},"duration_us":1500,"status":200"#);
            record(
                "request",
                format!(
                    r#"{PROVIDER},"service":"S{}","operation":"Get","caller":{number},{times}"#,
                    block % 5
                ),
            );
            record("caller", format!(r#""caller":{number},"call":{number}"#));
        }
    }
    let end = 600_000 + calls * 1_000;
    for at in (0..end).step_by(50_000) {
        let sample = format!(r#""at_us":{at},"cpu_us":{}"#, at / 3);
        record("core_sample", sample);
    }
    record("end", format!(r#""at_us":{end},"core_exit_us":{end}"#));
    file.flush().unwrap();
}
