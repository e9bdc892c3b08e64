//! Spans are exact, since edits are spliced in at them.

use crate::{HclFile, Span};

const TEXT: &str = "b \"é\" { # one\r\n  x = [for k, v in k.all : p::f(v.a[0], c.d[k].e) if !k] /* two */\r\n  \
                    y = { g = 1, (h) = \"%{for i in j}${i}%{endfor}${i}\" }\r\n} // three\r\n";

#[test]
fn an_outline_has_each_part_at_its_place() {
    let file = HclFile::parse_for_editing("main.tf", TEXT).unwrap();
    let (outline, all, text) = (file.outline(), 0..TEXT.len(), |it: &Span| &TEXT[it.clone()]);
    let block = file.body().blocks::<1>("b")[0].native.unwrap();
    assert_eq!(block.span, all);
    let x = text(&block.section.attributes[0].span);
    assert_eq!(x, "[for k, v in k.all : p::f(v.a[0], c.d[k].e) if !k]");

    let traversals = outline.traversals(&all).iter().map(|it| {
        let is_bound = outline.binds(&all, it.root(), it.start);
        let marks = [
            (is_bound, "*"),
            (it.has_constant_key, "[]"),
            (it.is_in_key, "="),
        ];
        let marks = marks.iter().filter(|(is_set, _)| *is_set).map(|it| it.1);
        format!(
            "{}{}",
            text(&it.span(it.names.len())),
            String::from_iter(marks)
        )
    });
    assert_eq!(
        Vec::from_iter(traversals).join(" "),
        "k.all v.a*[] c.d k* k* h= j i* i"
    );
    let call = &outline.calls(&all)[0];
    assert_eq!(
        (call.name, text(&call.span)),
        ("p::f", "p::f(v.a[0], c.d[k].e)")
    );
    assert_eq!(text(&outline.operators(&all)[0].span), "!");
    let comments = Vec::from_iter(outline.comments(&all).iter().map(text));
    assert_eq!(comments, ["# one", "/* two */", "// three"]);
}
