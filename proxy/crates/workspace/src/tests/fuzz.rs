//! Seeded properties, and input that is too large, too deep or damaged.

use proptest::prelude::*;

use super::*;
use crate::arguments::variable_arguments;
use crate::version::Constraint;

/// Replaces short stretches of a valid file with bits of syntax.
fn damaged(original: String) -> impl Strategy<Value = Vec<u8>> {
    let edit = (
        0..original.len(),
        0..4_usize,
        r#"[{}\[\]"$%=.,:#/*\\\n é0a<-]{0,3}"#,
    );
    prop::collection::vec(edit, 1..4).prop_map(move |edits| {
        let mut bytes = original.clone().into_bytes();
        for (start, length, text) in edits {
            bytes.splice(
                start.min(bytes.len())..bytes.len().min(start + length),
                text.bytes(),
            );
        }
        bytes
    })
}

fn damaged_file() -> impl Strategy<Value = (&'static str, Vec<u8>)> {
    let native = requiring(">= 1.0.0-a.1, < 7")
        + "moved {\nfrom = a.b[0]\nto = module.c.d.e\n}\n"
        + "resource \"a\" \"b\" {\nprovider = aws.x\nc = <<-E\n ${a.b}%{ if c }d%{ endif }\nE\n}\n";
    let files = [
        ("main.tf", native),
        (
            "main.tf.json",
            configuration::EVERY_BLOCK_IN_JSON.to_owned(),
        ),
        (
            "a.tftest.hcl",
            "run \"a\" {\nproviders = { aws.a = aws.b }\n}\n".to_owned(),
        ),
        (
            LOCK,
            format!("provider \"{AWS}\" {{\nversion = \"6.46.0\"\nhashes = [\"h1:a\"]\n}}\n"),
        ),
        (
            "home/.terraformrc",
            "dev_overrides {\n\"a/b\" = \"c\" // d\n}\n".to_owned(),
        ),
    ];
    prop::strategy::Union::new(files.map(|(name, text)| (Just(name), damaged(text))))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_file_is_read_or_refused((name, bytes) in damaged_file()) {
        let outcome = Scratch::new("").write(name, bytes).inspect("validate");
        prop_assert_ne!(outcome.err(), Some(DirectReason::Failed));
    }

    #[test]
    fn a_damaged_state_is_never_empty(bytes in damaged(state::state_of("a"))) {
        if let Ok(summary) = StateSummary::read(&bytes[..], true) {
            prop_assert_eq!(summary.types.len(), 1);
        }
    }

    #[test]
    fn quoted_variables_come_back_whole(values in prop::collection::vec("a[ -~é\n]{0,12}", 0..4)) {
        let arguments: Vec<_> = values.iter().map(|value| format!("-var={value}")).collect();
        let invocation = Invocation {
            program: "/bin/core".into(),
            arguments: vec!["plan".into()],
            directory: "/".into(),
            environment: [("TF_CLI_ARGS", shell_words::join(&arguments))].into_iter().collect(),
        };
        prop_assert_eq!(variable_arguments(&invocation), arguments);
    }

    #[test]
    fn released_versions_compare_as_numbers(left in [0..12_u8, 0..3, 0..3], right in [0..12_u8, 0..3, 0..3]) {
        let text = |numbers: [u8; 3]| numbers.map(|number| number.to_string()).join(".");
        for (operator, expected) in [
            ("", left == right),
            ("!=", left != right),
            ("<", left < right),
            (">= ", left >= right),
            ("~>", left >= right && left[..2] == right[..2]),
        ] {
            let constraints = Constraint::parse_list(&format!("{operator}{}", text(right))).unwrap();
            prop_assert_eq!(Version::parse(&text(left)).unwrap().meets(&constraints), expected);
        }
    }
}

/// A parser that backtracked over each of 30 levels would never finish.
#[test]
fn nesting_is_read_up_to_a_limit_and_refused_past_it() {
    for (open, close) in [
        ("[", "]"),
        ("(", ")"),
        ("{a=", "}"),
        ("{(", ")=1}"),
        ("f(", ")"),
        ("a[", "]"),
        ("a?", ":b"),
        ("[for a in ", ":a]"),
        ("\"${", "}\""),
        ("\"%{if a}${", "}%{endif}\""),
        ("<<E\n${", "}\nE\n"),
    ] {
        let nested = |levels: usize, core: &str| {
            let value = format!("{}{core}{}", open.repeat(levels), close.repeat(levels));
            Scratch::new(&format!("resource \"aws_a\" \"x\" {{\na = {value}\n}}\n"))
        };
        assert_eq!(nested(30, "a.b").types("plan").unwrap(), "aws_a", "{open}");
        for scratch in [nested(30, "@"), nested(100_000, "a.b")] {
            assert!(
                matches!(scratch.direct("plan"), DirectReason::Syntax { .. }),
                "{open}"
            );
        }
    }
    let scratch = Scratch::new(&"a {\n".repeat(100_000));
    assert!(matches!(
        scratch.direct("plan"),
        DirectReason::Syntax { .. }
    ));
    scratch
        .write("main.tf", "")
        .write("a.tf.json", "[".repeat(100_000));
    assert!(matches!(
        scratch.direct("plan"),
        DirectReason::Syntax { .. }
    ));
}

#[test]
fn refuses_huge_files_endless_modules_and_pipes() {
    let scratch = Scratch::new("module \"m\" {}\nmodule \"n\" {}");
    let keys: Vec<_> = (1..200).map(|depth| vec!["m"; depth].join(".")).collect();
    scratch.install(
        &keys
            .iter()
            .map(|key| (key.as_str(), "."))
            .collect::<Vec<_>>(),
    );
    assert!(matches!(
        scratch.direct("plan"),
        DirectReason::OverLimit { .. }
    ));

    fs::File::create(scratch.path("main.tf"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    assert_eq!(
        scratch.direct("plan").to_string(),
        "main.tf is over tfrelay's limit of 16 MiB"
    );

    let made = std::process::Command::new("mkfifo")
        .arg(scratch.path("a.tf"))
        .status();
    assert!(made.unwrap().success());
    assert_eq!(
        scratch.direct("plan").to_string(),
        "a.tf can't be read: not a regular file"
    );
}
