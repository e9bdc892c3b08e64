//! Compares tfrelay's reading of generated files with that of the library that core uses.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::value::Literal;
use crate::{HclBody, HclFile, HclValue, References};

/// A line that `tests/fixtures/hcl` prints.
#[derive(Deserialize)]
struct Case {
    name: String,
    source: String,
    mutated: bool,
    parses: bool,
    /// None too when a block has the wrong number of labels, or the like.
    body: Option<CoreBody>,
}

#[derive(Deserialize)]
struct CoreBody {
    /// By kind, with the kind's number of labels.
    blocks: BTreeMap<String, (usize, Vec<CoreBlock>)>,
    /// Every name that was asked for.
    attributes: BTreeMap<String, Option<CoreValue>>,
    references: Vec<String>,
}

#[derive(Deserialize)]
struct CoreBlock {
    labels: Vec<String>,
    line: u32,
    body: CoreBody,
}

#[derive(Deserialize)]
struct CoreValue {
    literal: Option<(String, String)>,
    key: Option<String>,
    path: Option<Vec<String>>,
    items: Option<Vec<Self>>,
    entries: Option<Vec<(Self, Self)>>,
}

struct Comparison<'a> {
    document: &'a HclFile<'a>,
    /// The file, for messages.
    shown: &'a str,
    blocks: usize,
}

impl Comparison<'_> {
    fn body(&mut self, body: HclBody, core: &CoreBody) {
        for (kind, (labels, blocks)) in &core.blocks {
            match labels {
                0 => self.blocks::<0>(body, kind, blocks),
                1 => self.blocks::<1>(body, kind, blocks),
                _ => self.blocks::<2>(body, kind, blocks),
            }
        }
        let shown = self.shown;
        let all = BTreeMap::from_iter(body.attributes());
        for (name, core) in &core.attributes {
            assert_eq!(all.contains_key(&**name), core.is_some(), "{name} {shown}");
            if let Some(core) = core {
                self.value(body.attribute(name).unwrap(), core);
            }
        }
        // tfrelay also lists iterators, which core leaves out.
        let References(references) = References::of_body(body);
        for address in &core.references {
            assert!(references.contains(address), "{address} {shown}");
        }
    }

    fn blocks<const LABELS: usize>(&mut self, body: HclBody, kind: &str, core: &[CoreBlock]) {
        let shown = self.shown;
        let blocks = body.blocks::<LABELS>(kind);
        assert_eq!(blocks.len(), core.len(), "{kind} {shown}");
        self.blocks += blocks.len();
        for (block, core) in blocks.iter().zip(core) {
            assert_eq!(block.labels[..], core.labels, "{shown}");
            let line = self.document.line(block.place);
            let is_unknown = line == 0 && matches!(body, HclBody::Json(_));
            assert!(line == core.line || is_unknown, "line {line} {shown}");
            self.body(block.body, &core.body);
        }
    }

    fn value(&self, value: HclValue, core: &CoreValue) {
        let shown = self.shown;
        match (value.literal(), &core.literal) {
            (None, None) => {}
            (Some(Literal::Number(number)), Some((kind, text))) if kind == "number" => {
                let expected: f64 = text.parse().unwrap();
                // serde_json may round the last digit the other way.
                let is_near = (number - expected).abs() <= expected.abs() * 1e-15;
                assert!(number == expected || is_near, "{number} {shown}");
            }
            (literal, core) => {
                let literal = literal.map(|literal| match literal {
                    Literal::Null => ("null".into(), String::new()),
                    Literal::Bool(value) => ("bool".into(), value.to_string()),
                    Literal::Number(value) => ("number".into(), value.to_string()),
                    Literal::Text(text) => ("string".into(), text.into_owned()),
                });
                assert_eq!(&literal, core, "{shown}");
            }
        }
        // tfrelay also reads the addresses with computed keys that `import` blocks have.
        if core.path.is_some() {
            assert_eq!(value.path(), core.path, "{shown}");
        }
        let items = value.items();
        let length = core.items.as_ref().map(Vec::len);
        assert_eq!(items.as_ref().map(Vec::len), length, "{shown}");
        for (item, core) in items.iter().flatten().zip(core.items.iter().flatten()) {
            self.value(*item, core);
        }
        let entries = value.entries();
        let length = core.entries.as_ref().map(Vec::len);
        assert_eq!(entries.as_ref().map(Vec::len), length, "{shown}");
        let pairs = entries.iter().flatten().zip(core.entries.iter().flatten());
        for ((key, value), (core_key, core_value)) in pairs {
            if let Some(text) = key.key() {
                assert_eq!(Some(&*text), core_key.key.as_deref(), "{shown}");
            }
            self.value(*key, core_key);
            self.value(*value, core_value);
        }
    }
}

/// The files of which only one side may say that they parse.
fn is_odd(name: &str, bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else {
        return true;
    };
    // Core refuses an exponent of about ten digits.
    let digits = |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count();
    let mut exponents = text.split(['e', 'E']).skip(1);
    if exponents.any(|rest| digits(rest.trim_start_matches(['+', '-'])) > 8) {
        return true;
    }
    if !name.ends_with(".json") {
        // Core lets a lone carriage return pass only at the end of a heredoc's line, after a sign.
        return ["$\r\r\n", "%\r\r\n"].iter().any(|odd| text.contains(odd));
    }
    // Core takes a lone surrogate and a huge number. It refuses a byte order mark, a root that is
    // no body, and a quote that joins the letter before it.
    let cause = serde_json::from_str::<serde_json::Value>(text).map_err(|error| error.to_string());
    let refusals = ["surrogate", "hex escape", "number out of range"];
    cause.is_err_and(|cause| refusals.iter().any(|refusal| cause.contains(refusal)))
        || !text.trim_start().starts_with(['{', '['])
        || text.contains('\u{600}')
}

fn generator() -> PathBuf {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../scripts/tools");
    let mut command = Command::new(script);
    let output = command
        .arg("hcl")
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "scripts/tools hcl failed");
    Path::new(String::from_utf8(output.stdout).unwrap().trim_end()).join("bin/hcl-cases")
}

/// `HCL_SEED` and `HCL_FILES` turn this into a long run.
#[test]
fn finds_what_core_finds_or_steps_aside() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, count): (usize, usize) = (setting("HCL_SEED", 7), setting("HCL_FILES", 5000));
    let mut child = Command::new(generator())
        .args([seed, count].map(|number| number.to_string()))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut compared, mut blocks, mut refused, mut stricter, mut laxer) = (0, 0, 0, 0, 0);
    for line in BufReader::new(child.stdout.take().unwrap()).lines() {
        let case: Case = serde_json::from_str(&line.unwrap()).unwrap();
        let bytes = BASE64_STANDARD.decode(&case.source).unwrap();
        let shown = format!("in {}: {}", case.name, bytes.escape_ascii());
        let text = crate::decode(&bytes);
        let document = HclFile::parse(&case.name, &text);
        match (&document, case.parses) {
            (Ok(document), true) => {
                let mut comparison = Comparison {
                    document,
                    shown: &shown,
                    blocks: 0,
                };
                if let Some(body) = &case.body {
                    comparison.body(document.body(), body);
                    compared += 1;
                    blocks += comparison.blocks;
                }
            }
            (Err(_), false) => refused += 1,
            // The run is direct, which is safe, but must not happen to a sound file.
            (Err(_), true) => {
                assert!(
                    case.mutated && is_odd(&case.name, &bytes),
                    "refused {shown}"
                );
                stricter += 1;
            }
            // Core stops before it needs a provider, relayed or not.
            (Ok(_), false) => {
                assert!(is_odd(&case.name, &bytes), "accepted {shown}");
                laxer += 1;
            }
        }
    }
    assert!(child.wait().unwrap().success());
    let counts = format!(
        "{compared} files compared, with {blocks} blocks; \
        refused by both {refused}, by tfrelay alone {stricter}, by core alone {laxer}"
    );
    println!("{counts}");
    assert!(
        compared > count / 3 && blocks > count && refused > count / 10,
        "{counts}"
    );
}
