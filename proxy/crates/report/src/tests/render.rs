//! Names stay text in every format.

use super::{Record, Report, Run};
use crate::{Format, Output};

fn naming(name: &str) -> Report {
    let mut run = Run::of(name);
    run.block("p_thing.a", |block| block.file = name.into());
    let read = run.call("ReadResource", 0, 2000);
    read.address = Some(format!("p_thing.a[\"{name}\"]"));
    let other = run.call(name, 0, 10);
    (other.type_name, other.provider) = (name.into(), name.into());
    run.0.push(Record::Note {
        subject: name.into(),
        text: name.into(),
    });
    run.end(2100, 10)
}

fn renderings(report: &Report, format: Format) -> [String; 2] {
    let against = report.render_against(report, &[], format.into()).0;
    [report.render(format.into()), against]
}

#[test]
fn text_has_no_control_characters_and_fits_80_columns() {
    let report = naming(&format!(
        "\x1b[2J\r\n\u{9b}\u{202e}{}",
        "長い名前".repeat(40)
    ));
    let [alone, against] = renderings(&report, Format::Text);
    assert!(alone.contains(r"\u{1b}[2J\r\n\u{9b}\u{202e}"));
    for text in [alone, against, report.summary(false)] {
        assert!(text.ends_with('\n'));
        for line in text.split('\n') {
            assert!(!line.contains(char::is_control), "{line:?}");
            assert!(textwrap::core::display_width(line) <= 80, "{line}");
        }
    }
}

#[test]
fn colour_is_used_only_on_request() {
    let report = naming("plain");
    let coloured = |format: Format| Output {
        colour: true,
        ..format.into()
    };
    assert!(report.render(coloured(Format::Text)).contains("\x1b[1m"));
    assert!(!report.render(coloured(Format::Markdown)).contains('\x1b'));
}

#[test]
fn markdown_escapes_markup() {
    let report = naming("- <b>|[a](b)`_c_ d_e @team http://x");
    let escaped = r"- \<b\>\|\[a\](b)\`\_c\_ d_e @&#8288;team http:&#8288;//x";
    for text in renderings(&report, Format::Markdown) {
        assert!(text.contains(escaped), "{text}");
        assert!(!text.contains("<b>") && !text.contains("\n- "), "{text}");
    }
}

#[test]
fn markdown_carries_a_diff_in_its_fence_and_within_a_comment() {
    let render = |diff: &str| {
        naming("plain").render(Output {
            diff: Some(diff),
            ..Format::Markdown.into()
        })
    };
    let text = render("-a\r\n ````\n+\t<b>\x1b\n");
    let fenced = "\n`````diff\n-a\n ````\n+\t<b>\\u{1b}\n`````\n";
    assert!(text.ends_with(fenced), "{text}");
    assert!(!render("").contains("Suggested"));
    for long in ["+é\n".repeat(50_000), "`".repeat(70_000)] {
        let text = render(&long);
        assert!(text.len() < 61_000 && text.ends_with("prints the whole diff.\n"));
    }
}

#[test]
fn html_escapes_markup() {
    for page in renderings(&naming("</script><!--<img src=x>"), Format::Html) {
        assert!(!page.contains("<img") && !page.contains("<!--"));
        assert_eq!(page.matches("</script>").count(), 2);
    }
}

#[test]
fn a_direct_run_renders_in_every_format() {
    let mut run = Run::of("plan");
    let reason = "the lock file is missing".to_owned();
    run.0[1] = Record::Direct {
        reason: reason.clone(),
    };
    let (direct, relayed) = (super::open(&run.bytes()).unwrap(), naming("plan"));
    for format in [Format::Text, Format::Json, Format::Markdown, Format::Html] {
        let against = relayed.render_against(&direct, &[], format.into()).0;
        for text in [direct.render(format.into()), against] {
            assert!(text.replace('\n', " ").contains(&reason), "{text}");
        }
    }
}
