//! Which source wins, and the reference in the docs.

use super::*;
use crate::cli::settings::{file_keys, key_of};

/// Words with `TFRELAY_` are variables, those with `--` are flags, and `;` ends a line of the file.
fn read(file: &str, words: &str) -> anyhow::Result<GlobalOptions> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join(".tfrelay.toml");
    std::fs::write(path, file.replace(';', "\n"))?;
    let (variables, flags): (Vec<_>, Vec<_>) = words
        .split_whitespace()
        .partition(|word| word.starts_with("TFRELAY_"));
    let environment = variables.iter().flat_map(|it| it.split_once('=')).collect();
    let definition = GlobalOptions::definition().no_binary_name(true);
    let matches = definition.try_get_matches_from(flags)?;
    GlobalOptions::read(&matches, &environment)?.with_file(directory.path())
}

/// Those of the types `a`, `b` and `c` that it holds.
fn held(selection: &Selection) -> String {
    let holds = |name: &&str| selection.holds(&"host/owner/p".into(), name);
    let held: String = ["a", "b", "c"].into_iter().filter(holds).collect();
    assert_eq!(selection.is_empty(), held.is_empty());
    held
}

#[test]
fn the_stronger_source_wins_between_a_shortcut_and_its_twin() {
    for (file, words, expected) in [
        ("", "", ""),
        ("", "--fast", "abc"),
        ("", "--KEY a,b --no-KEY=b", "a"),
        ("KEY = ['a', 'b']; no-KEY = 'b'", "", "a"),
        ("no-KEY = 'b'; KEY = ['a', 'b']", "", "a"),
        ("KEY = ['a']", "--KEY b", "b"),
        ("no-KEY = ['a', 'b']", "--fast", "c"),
        ("no-KEY = ['a', 'b']", "--KEY a", "a"),
        ("no-KEY = ['p']", "TFRELAY_VAR=a", "a"),
        ("no-KEY = ['a']", "--KEY *", "abc"),
        ("no-KEY = ['a']", "TFRELAY_VAR=1", "bc"),
        ("no-KEY = ['a']", "--fast TFRELAY_NO_VAR=0", "abc"),
        ("fast = true; no-KEY = ['[ab]']", "--KEY a", "ac"),
        ("fast = true; no-KEY = true", "--KEY a", "a"),
        ("fast = true; KEY = false", "--KEY a", "a"),
        ("fast = true; KEY = false", "TFRELAY_VAR=true", "abc"),
        ("KEY = false", "--fast", ""),
        ("KEY = true", "TFRELAY_VAR=0", ""),
        ("KEY = true", "--no-KEY", ""),
        ("", "TFRELAY_NO_VAR=a --KEY a", "a"),
        ("", "TFRELAY_VAR=a,b --no-KEY=a", "b"),
        ("fast = true", "TFRELAY_FAST=0", ""),
        ("no-fast = true", "TFRELAY_FAST=1", "abc"),
        ("fast = true; KEY = ['a']", "--no-fast", ""),
        ("fast = true", "--no-fast --KEY a", "a"),
        ("KEY = true", "--no-cache", ""),
    ] {
        for key in ["split-sets", "trust-cache"] {
            let variable = key.replace('-', "_").to_uppercase();
            let fill = |text: &str| text.replace("KEY", key).replace("VAR", &variable);
            let options = read(&fill(file), &fill(words)).unwrap().for_run();
            let selection = match key {
                "split-sets" => options.fast.split_sets,
                _ => options.cache.trusted,
            };
            assert_eq!(held(&selection), expected, "{key}: {file} with {words}");
        }
    }
}

#[test]
fn switches_follow_the_same_rule() {
    let fast = |file, words| read(file, words).unwrap().for_run().fast;
    for (file, expected) in [("true", "abc"), ("['*']", "abc"), ("['a']", "bc")] {
        let options = read(&format!("no-read-ahead = {file}"), "--read-ahead");
        assert_eq!(held(&options.unwrap().for_run().fast.read_ahead), expected);
    }
    assert!(fast("no-relay-provisioners = true", "--relay-provisioners").relay_provisioners);
    assert!(!fast("relay-provisioners = true", "--no-relay-provisioners").relay_provisioners);
    assert!(!fast("relay-provisioners = false", "--fast").relay_provisioners);
    let merged = fast("merge-reads = true", "").merge_reads;
    assert!(merged.holds(&"p".into(), "aws_region") && !merged.holds(&"p".into(), "http"));
}

#[test]
fn a_hostile_glob_is_refused_in_few_words() {
    for key in ["bypass", "cache-exclude", "no-read-ahead", "limit"] {
        let refusal = |glob: &str| read(&format!("{key} = [\"{glob}=1\"]"), "").err();
        for (glob, cure) in [
            ("?".repeat(200_000), "32 KiB"),
            ("?".repeat(300), "256 characters"),
            (r"a\u001b[2J\n::error::b".into(), "control character"),
        ] {
            let error = refusal(&glob).unwrap().to_string();
            assert!(error.contains(cure) && error.len() < 200, "{error}");
        }
    }
}

#[test]
fn the_longest_list_still_excludes() {
    let globs = vec!["?*".repeat(127); 128].join(",");
    let options = read(&format!("no-split-sets = '{globs},a'"), "--fast").unwrap();
    assert_eq!(held(&options.for_run().fast.split_sets), "bc");
}

#[test]
fn the_docs_list_every_option() {
    let definition = GlobalOptions::definition();
    let mut built = definition.clone();
    built.build();
    let mut table = String::from("| option | in the file | meaning |\n|---|---|---|\n");
    for option in built.get_arguments().filter(|it| key_of(it) != "help") {
        let is_list = option.get_value_delimiter().is_some();
        let in_file = match file_keys(&definition).any(|key| key == key_of(option)) {
            false => "",
            true if !option.get_action().takes_values() => "switch",
            true if !is_list => "number",
            true if is_shortcut(option) => "list or switch",
            true => "list",
        };
        let mut notes = String::from(if is_list { " Repeatable." } else { "" });
        if let ([default], true) = (
            option.get_default_values(),
            option.get_action().takes_values(),
        ) {
            notes += &format!(" Default: `{}`.", default.display());
        }
        let usage = option.to_string().replace(['<', '>'], "");
        let meaning = option.get_help().unwrap();
        table += &format!("| `{usage}` | {in_file} | {meaning}.{notes} |\n");
    }
    let docs = include_str!("../../../../docs/reference.md");
    let is_current = docs.contains(&format!("\n{table}\n"));
    assert!(is_current, "docs/reference.md needs this table:\n{table}");
}
