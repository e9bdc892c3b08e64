//! Reports on made-up profiles, whose right answers are known exactly.

mod chores;
mod fast;
mod findings;
mod inside_core;
mod look_alikes;
mod many;
mod measure;
mod quotas;
mod reads;
mod render;
mod tables;

use tfrelay_profile::{self as profile, Block, Call, End, Header, Mode, Phase, Record, Settings};

use super::{ProfileError, Report};

const PROVIDER: &str = "registry.terraform.io/hashicorp/p";
const AWS: &str = "registry.terraform.io/hashicorp/aws";
const AZURE: &str = "registry.terraform.io/hashicorp/azurerm";

/// Builds a profile. Its arguments are milliseconds.
struct Run(Vec<Record>);

impl Run {
    fn of(command: &str) -> Self {
        let header = Header {
            format: profile::FORMAT.into(),
            version: profile::VERSION,
            core: "terraform".into(),
            command: command.into(),
            parallelism: 10,
            ..Header::default()
        };
        Self(vec![
            Record::Run(header.into()),
            Record::CoreStart { at_us: 0 },
        ])
    }

    fn header(&mut self) -> &mut Header {
        match &mut self.0[0] {
            Record::Run(header) => header,
            _ => unreachable!(),
        }
    }

    fn settings(&mut self) -> &mut Settings {
        self.header().settings.get_or_insert_default()
    }

    fn block(&mut self, address: &str, adjust: impl FnOnce(&mut Block)) -> &mut Self {
        let mut block = Block {
            address: address.into(),
            type_name: "p_thing".into(),
            provider: PROVIDER.into(),
            file: "main.tf".into(),
            line: self.0.len() as u32,
            ..Block::default()
        };
        adjust(&mut block);
        self.0.push(Record::Block(block));
        self
    }

    fn call(&mut self, method: &str, start: u64, duration: u64) -> &mut Call {
        let phase = match method {
            "GetSchema" => Phase::Schema,
            "ValidateResourceConfig" => Phase::Validation,
            "Configure" => Phase::Configuration,
            "PlanResourceChange" => Phase::Planning,
            "ApplyResourceChange" => Phase::Applying,
            _ => Phase::Refresh,
        };
        self.0.push(Record::Call(Call {
            provider: PROVIDER.into(),
            method: method.into(),
            phase,
            type_name: "p_thing".into(),
            mode: Some(Mode::Managed),
            connection: 1,
            configured: true,
            start_us: start * 1000,
            duration_us: duration * 1000,
            ..Call::default()
        }));
        match self.0.last_mut() {
            Some(Record::Call(call)) => call,
            _ => unreachable!(),
        }
    }

    /// A call of three seconds with a set of 200, in a process that used so much CPU time.
    fn large_set(&mut self, method: &str, cpu: u64) -> &mut Call {
        self.0.push(Record::ProcessEnd(profile::ProcessEnd {
            process: 1,
            cpu_us: cpu * 1000,
            ..Default::default()
        }));
        let call = self.call(method, 0, 3000);
        call.process = Some(1);
        call.largest_set = Some(profile::SetSize {
            attribute: "item".into(),
            elements: 200,
        });
        call
    }

    /// Ends a run in which core used this percentage of a CPU throughout.
    fn end(&mut self, wall: u64, percent: u64) -> Report {
        let at_us = wall * 1000;
        for at_us in (50_000..=at_us).step_by(50_000) {
            let cpu_us = at_us * percent / 100;
            self.0.push(Record::CoreSample { at_us, cpu_us });
        }
        self.0.push(Record::End(End {
            at_us,
            core_exit_us: at_us,
            ..End::default()
        }));
        open(&self.bytes()).unwrap()
    }

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.0
            .iter()
            .for_each(|record| record.append_to(&mut bytes));
        bytes
    }
}

impl Report {
    fn ids(&self) -> Vec<&'static str> {
        self.analysis
            .findings
            .iter()
            .map(|it| it.id.into())
            .collect()
    }

    /// The subject, evidence and advice of the first finding, which is of this kind.
    #[track_caller]
    fn first(&self, id: &str) -> String {
        assert_eq!(self.ids().first(), Some(&id), "{:?}", self.ids());
        let it = &self.analysis.findings[0];
        format!("{}: {} {}", it.subject, it.evidence, it.advice)
    }
}

#[track_caller]
fn assert_says(text: &str, said: &[&str], unsaid: &[&str]) {
    said.iter()
        .for_each(|it| assert!(text.contains(it), "no {it:?} in: {text}"));
    unsaid
        .iter()
        .for_each(|it| assert!(!text.contains(it), "{it:?} in: {text}"));
}

fn open(bytes: &[u8]) -> Result<Report, ProfileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Report::open(file.path())
}

#[test]
fn a_profile_opens_wherever_it_is_cut() {
    let mut run = Run::of("plan");
    run.call("ReadResource", 10, 20);
    run.end(100, 50);
    let bytes = run.bytes();
    let header = bytes.iter().position(|&byte| byte == b'\n').unwrap();
    for length in 0..header {
        assert!(matches!(
            open(&bytes[..length]),
            Err(ProfileError::CutShort(_))
        ));
    }
    for length in header..bytes.len() - 1 {
        let analysis = open(&bytes[..length]).unwrap().analysis;
        assert!(analysis.interrupted);
        assert_eq!(analysis.damaged_lines, 0);
    }
}

#[test]
fn skips_unknown_records_and_counts_damaged_ones() {
    let mut run = Run::of("plan");
    run.call("ReadResource", 10, 20);
    run.call("ReadResource", 10, 20).duration_us = u64::MAX;
    let text = String::from_utf8(run.bytes()).unwrap() + "{\"future\":{}}\n\n{\"call\n";
    for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
        let analysis = open(text.as_bytes()).unwrap().analysis;
        assert_eq!((analysis.cache.calls, analysis.damaged_lines), (1, 2));
    }
}

#[test]
fn no_field_of_a_recorded_profile_is_lost() {
    fn is_within(old: &serde_json::Value, new: &serde_json::Value) -> bool {
        match old.as_object() {
            Some(fields) => fields.iter().all(|(name, it)| is_within(it, &new[name])),
            None => old == new,
        }
    }
    for name in ["profile-v1.jsonl", "profile-v1-fast.jsonl"] {
        let path = format!(
            "{}/../../../tests/fixtures/{name}",
            env!("CARGO_MANIFEST_DIR")
        );
        for line in std::fs::read_to_string(&path).unwrap().lines() {
            let read = serde_json::to_value(serde_json::from_str::<Record>(line).unwrap());
            assert!(is_within(&line.parse().unwrap(), &read.unwrap()), "{line}");
        }
        assert!(!Report::open(path.as_ref()).unwrap().analysis.interrupted);
    }
}

#[test]
fn refuses_an_endless_line() {
    let mut bytes = Run::of("plan").bytes();
    bytes.resize(5 << 20, b'x');
    assert!(matches!(open(&bytes), Err(ProfileError::LongLine(_))));
}
