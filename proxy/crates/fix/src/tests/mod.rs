//! Each rewrite's text, and each reason to leave a match alone.

mod layout;
mod proof;
mod surroundings;

use std::fs;

use tempfile::TempDir;

use crate::{FixError, InstanceCounts, Patch, Scope, SourceTree};

const ALL: Scope = Scope {
    counts: None,
    with_unsafe: true,
};
const SAFE: Scope = Scope {
    with_unsafe: false,
    ..ALL
};
const TARGET: &str = "resource \"t\" \"a\" { count = 2 }\n";

fn tree(files: &[(&str, &str)]) -> (TempDir, SourceTree) {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let tree = SourceTree::read(root.path(), ".terraform".as_ref()).unwrap();
    (root, tree)
}

/// The new `main.tf` without the comments that were added, after checking that it is final.
fn fixed(text: &str) -> String {
    let (root, first) = tree(&[("main.tf", text)]);
    Patch::of(&first, ALL).unwrap().write().unwrap();
    let text = fs::read_to_string(root.path().join("main.tf")).unwrap();
    assert_eq!(
        Patch::of(&tree(&[("main.tf", &text)]).1, ALL)
            .unwrap()
            .diff(),
        ""
    );
    text.split_inclusive('\n')
        .filter(|line| !line.contains("# For speed"))
        .collect()
}

#[track_caller]
fn assert_left(files: &[(&str, &str)], reason: &str) {
    let (_root, tree) = tree(files);
    let patch = Patch::of(&tree, ALL).unwrap();
    assert_eq!(patch.diff(), "");
    let remarks = String::from_iter(patch.remarks.iter().map(ToString::to_string));
    assert!(
        remarks.contains(reason) && remarks.is_empty() == reason.is_empty(),
        "{files:?}: {remarks}"
    );
}

#[test]
fn a_reference_goes_through_a_local_with_a_free_name() {
    let before = r#"resource "t" "a" { count = 2 } # two
locals { t_a = 1 }
module "b" {
  count = length(t.a)
  x     = t.a[count.index].id # one
  y     = "t.a"               # text
}
"#;
    let after = r#"resource "t" "a" { count = 2 } # two

locals {
  t_a_2 = t.a
}
locals { t_a = 1 }
module "b" {
  count = length(t.a)
  x     = local.t_a_2[count.index].id # one
  y     = "t.a"                       # text
}
"#;
    assert_eq!(fixed(before), after);
    let more = format!("{after}resource \"t\" \"c\" {{ for_each = t.a }}");
    assert_eq!(
        fixed(&more),
        more.replace("for_each = t.a", "for_each = local.t_a_2")
    );
}

#[test]
fn a_computed_for_each_moves_whole_and_a_set_becomes_a_map() {
    let before = "resource \"t\" \"a\" {\n  for_each = toset([\n    \"x\", # one\n  ])\n  b = 1\n}";
    let after = "resource \"t\" \"a\" {\n  for_each = local.t_a_for_each\n\n  b = 1\n}\n\n\
        locals {\n  t_a_for_each = { for key in toset([\n    \"x\", # one\n  ]) : key => key }\n}\n";
    assert_eq!(fixed(before), after);
    let either = fixed("data \"t\" \"a\" { for_each = toset(var.a) == var.b ? f() : {} }");
    assert!(
        either.contains("for_each = toset(var.a) == var.b ? f() : {}\n}"),
        "{either}"
    );
}

#[test]
fn a_reference_stays_where_a_local_would_differ() {
    for (body, reason) in [
        ("x = t.a[0].id", "names one instance"),
        ("x = t.a.0.id", "names one instance"),
        ("x = t.a.key.id", "names one instance"),
        ("x = t.b[count.index]", "refers to itself"),
        ("x = [for local in [1] : t.a[local]]", "named local"),
        (
            "x = \"%{for local in [1]}${t.a[local]}%{endfor}\"",
            "named local",
        ),
        ("dynamic \"local\" {\ncontent { x = t.a }\n}", "named local"),
        (
            "dynamic \"d\" {\niterator = local\ncontent { x = t.a }\n}",
            "named local",
        ),
        ("x = { (length(t.a)) = 1 }", "an object's key"),
        ("x = t /* why */ .a", "has a comment"),
        (
            "lifecycle { replace_triggered_by = [t.a[count.index]] }",
            "lifecycle",
        ),
        ("provisioner \"p\" { x = t.a }", "provisioner"),
        ("connection { x = t.a }", "provisioner"),
        ("depends_on = [t.a]", ""),
        ("x = [for t in var.ts : t.a]", ""),
        ("dynamic \"t\" {\ncontent { x = t.a }\n}", ""),
    ] {
        let text = format!("{TARGET}resource \"t\" \"b\" {{\ncount = 2\n{body}\n}}\n");
        assert_left(&[("main.tf", &text)], reason);
    }
    for (block, reason) in [
        ("data \"t\" \"b\" { for_each = t.a }", "a data block"),
        ("data \"t\" \"b\" { for_each = f(t.a) }", "a data block"),
        (
            "resource \"t\" \"b\" { for_each = f(t.b) }",
            "refers to itself",
        ),
        ("resource \"t\" \"b\" { for_each = f(uuid()) }", "uuid()"),
        (
            "resource \"t\" \"b\" { for_each = core::fileset(1, 2) }",
            "fileset()",
        ),
        (
            "resource \"t\" \"b\" { for_each = provider::p::f() }",
            "provider::p::f()",
        ),
        ("resource \"t\" \"b\" { x = t.a }", ""),
        ("module \"b\" { for_each = f(t.a) }", ""),
        ("moved { to = t.a }\nimport { to = t.a[each.key] }", ""),
    ] {
        assert_left(&[("main.tf", &format!("{TARGET}{block}"))], reason);
    }
}

#[test]
fn blocks_that_other_files_bear_on_stay() {
    let user = "resource \"t\" \"b\" { for_each = t.a }\n";
    let both = &format!("{TARGET}{user}");
    let json = r#"{"resource": {"t": {"b": {"for_each": "${t.a}"}}}}"#;
    assert_left(
        &[("a.tf", both), ("a_override.tf", user)],
        "an override file",
    );
    assert_left(
        &[("a.tf", both), ("a.tofu", TARGET)],
        "t.a is declared twice",
    );
    assert_left(&[("a.tf", TARGET), ("b.tf.json", json)], "b.tf.json:1: ");
}

#[test]
fn conditions_stay_if_a_dependent_could_not_wait() {
    let checked = "resource \"t\" \"a\" {\ncount = 2\nlifecycle {\npostcondition {\n\
                   condition = self.ok\nerror_message = \"No.\"\n}\n}\n}\nlocals { l = t.a }\n";
    for dependent in ["data \"t\" \"b\"", "module \"b\"", "provider \"b\""] {
        let text = format!("{checked}{dependent} {{ x = local.l }}");
        assert_left(&[("main.tf", &text)], "b depends on it");
    }
    let text = fixed(&format!("{checked}output \"b\" {{ value = local.l }}\n"));
    assert!(
        text.starts_with("resource \"t\" \"a\" {\ncount = 2\n}\n")
            && text.contains("if !nonsensitive(sensitive(item.ok))\n")
    );
    assert!(
        text.ends_with("  depends_on = [terraform_data.t_a_postconditions]\n}\n"),
        "{text}"
    );
    assert_eq!(
        Patch::of(&tree(&[("main.tf", checked)]).1, SAFE)
            .unwrap()
            .files(),
        0
    );
}

#[test]
fn nothing_is_written_if_any_file_changed_meanwhile() {
    let user = "resource \"t\" \"b\" { for_each = t.a }\n";
    let (root, tree) = tree(&[("a.tf", TARGET), ("b.tf", user), ("c.tf", "")]);
    let patch = Patch::of(&tree, ALL).unwrap();
    fs::write(root.path().join("c.tf"), "locals { t_a = 1 }").unwrap();
    assert!(matches!(patch.write(), Err(FixError::Changed(_))));
    assert_eq!(
        fs::read_to_string(root.path().join("a.tf")).unwrap(),
        TARGET
    );
    assert_eq!(root.path().read_dir().unwrap().count(), 3);
}

#[test]
fn instances_are_counted_within_one_instance_of_their_module() {
    let mut counts = InstanceCounts::default();
    let addresses = [
        r#"module.m["\"]["].t.a[0]"#,
        "module.m[\"y\"].t.a[0]",
        "module.m[\"z\"].t.a[0]",
        "module.m[\"y\"].t.a[1]",
    ];
    counts.add_instances(addresses.into_iter());
    assert_eq!([counts.of("module.m"), counts.of("module.m.t.a")], [3, 2]);
}
