//! Attributes whose `=` weren't lined up don't become neighbours.

use super::fixed;

const HEREDOC: &str = "  a = <<EOT\nx\nEOT\n";

#[test]
fn a_for_each_that_shrinks_to_one_line_is_set_apart() {
    for (before, after, gap) in [
        (HEREDOC, "  /* c */ b = 1\n", "\n"),
        ("  a = 1 /* c\n  d */\n", "  /* c\n  d */ b = 1\n", "\n"),
        ("  b = 1 # c\n", HEREDOC, "\n"),
        ("  a = 1\n  # c = d\n", "\n  b = 1\n", ""),
    ] {
        let text = format!("resource \"t\" \"a\" {{\n{before}  for_each = f(\n  )\n{after}}}\n");
        let wanted = format!("{before}{gap}  for_each = local.t_a_for_each\n{gap}{after}}}");
        for newline in ["\n", "\r\n"] {
            let text = fixed(&text.replace('\n', newline));
            assert!(text.contains(&wanted.replace('\n', newline)), "{text}");
        }
    }
    let aligned = fixed("resource \"t\" \"a\" {\n  for_each = f( /*\n*/ )\n  b        = 1\n}\n");
    assert!(aligned.contains("t_a_for_each\n  b "), "{aligned}");
}

#[test]
fn a_blank_line_takes_the_place_of_conditions_between_attributes() {
    let condition = "precondition {\ncondition = var.ok\nerror_message = \"No.\"\n}\n";
    let lifecycle = format!("lifecycle {{\n{condition}}}\n");
    let text = fixed(&format!(
        "resource \"t\" \"a\" {{\n{HEREDOC}{lifecycle}count = 2\n}}\n"
    ));
    assert!(text.contains("EOT\n\ncount = 2"), "{text}");
    let lifecycle = format!("lifecycle {{\na = 1\n{condition}{condition}bb = 2\n}}\n");
    let text = fixed(&format!(
        "resource \"t\" \"a\" {{\ncount = 2\n{lifecycle}}}\n"
    ));
    assert!(text.contains("a = 1\n\nbb = 2"), "{text}");
}
