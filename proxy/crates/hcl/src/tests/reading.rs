//! The places where a parser is most easily wrong.

use crate::SyntaxError;
use crate::value::Literal;
use crate::{HclFile, References};

/// The labels of the `seen` blocks.
fn seen(text: &str) -> String {
    let document = HclFile::parse("main.tf", text).unwrap();
    let blocks = document.body().blocks::<1>("seen");
    blocks.iter().map(|block| block.labels[0]).collect()
}

#[test]
fn a_heredoc_ends_where_core_ends_it() {
    for opening in ["<<EOT", "<<-EOT"] {
        for (inside, ends) in [
            ("EOT", true),
            ("  EOT", true),
            ("text\n\u{a0}EOT", true),
            ("text\n\u{c}EOT\u{3000}\t", true),
            ("$\nEOT", true),
            ("\\\nEOT", true),
            ("$${\nEOT", true),
            ("\u{200b}EOT", false),
            ("EOT # no", false),
            ("${1}EOT", false),
            ("${<<EOT\nEOT\n}", false),
        ] {
            let text =
                format!("a = {opening}\n{inside}\nseen x {{}}\nb = <<EOT\nEOT\nseen y {{}}\n");
            let expected = if ends { "xy" } else { "y" };
            assert_eq!(seen(&text), expected, "{text}");
            assert_eq!(seen(&text.replace('\n', "\r\n")), expected, "{text}");
        }
    }
}

#[test]
fn a_comment_ends_where_core_ends_it() {
    assert_eq!(seen("# \rseen x {}\nseen y {}"), "y");
    assert_eq!(seen("/*/\nseen x {}\n/* */ seen y {} // */"), "y");
}

#[test]
fn strings_are_composed_and_labels_are_not() {
    let text = r#"seen "e\u0301$${" { a = "e\u0301$${" }"#;
    let document = HclFile::parse("main.tf", text).unwrap();
    let block = &document.body().blocks("seen")[0];
    assert_eq!(block.labels, ["e\u{301}${"]);
    let value = block.body.attribute("a").unwrap();
    assert_eq!(value.literal(), Some(Literal::Text("\u{e9}${".into())));
}

#[test]
fn an_error_names_its_line() {
    for (text, line) in [("@", 1), ("a = 1\nb =\nc = 1\n", 2), ("\n\na = \"b\n\"", 3)] {
        let file = "main.tf".to_owned();
        let error = HclFile::parse(&file, text).err();
        assert_eq!(error, Some(SyntaxError { file, line }), "{text}");
    }
}

/// No clock is read: at this length a quadratic reader would run for minutes.
#[test]
fn long_files_of_every_shape_are_read_whole() {
    const LENGTH: usize = 50_000;
    for (file, opening, item, closing) in [
        ("a.tf", "a = {\n", "k# = v.n#\n", "}"),
        ("a.tf", "", "k# = v.n#\n", ""),
        ("a.tf", "", "b \"#\" { k = v.n# }\n", ""),
        ("a.tf", "a = [", "v.n#,", "]"),
        ("a.tf", "a = ", "v.n# + ", "1"),
        ("a.tf", "a = ", "v.n# ? 1 : ", "1"),
        ("a.tf", "a = b", "[v.n#]", ""),
        ("a.tf", "a = \"", "\\n$ ${v.n#}", "\""),
        ("a.tf", "a = <<-E\n", " %{if v.n#}\n%{endif}\n", "E\n"),
        ("a.tf.json", "{", "\"k#\": \"${v.n#}\",", "\"z\": 1}"),
    ] {
        let mut text = opening.to_owned();
        for index in 0..LENGTH {
            text.push_str(&item.replace('#', &index.to_string()));
        }
        text.push_str(closing);
        let document = HclFile::parse(file, &text).unwrap();
        assert_eq!(
            References::of_body(document.body()).0.len(),
            LENGTH,
            "{item}"
        );
    }
}
