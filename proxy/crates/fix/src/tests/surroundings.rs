//! What a module's callers, the modules that it calls and its links rule out.

use std::fs;
use std::os::unix::fs::symlink;

use super::{ALL, SAFE, TARGET, assert_left, tree};
use crate::{Patch, SourceTree};

#[test]
fn a_reference_in_a_repeated_module_needs_unsafe() {
    let pair = format!("{TARGET}resource \"t\" \"b\" {{ for_each = t.a }}\n");
    let call =
        |name, source, more| format!("module \"{name}\" {{\nsource = \"{source}\"\n{more}\n}}\n");
    let plain = call("m", "./m", "");
    for (root, overrides, inner, is_repeated) in [
        (plain.clone(), "", "", false),
        (plain.clone(), "", "count = 2", true),
        (plain.clone(), "module \"m\" { count = 2 }", "", true),
        (call("m", "./m", "for_each = var.m"), "", "", true),
        (
            plain.clone() + &call("n", "./m/i", "count = 2"),
            "",
            "",
            true,
        ),
        (
            plain.clone() + &call("a", "./m/i", "count = 2"),
            "",
            "",
            true,
        ),
    ] {
        let (_root, tree) = tree(&[
            ("main.tf", &root),
            ("override.tf", overrides),
            ("m/main.tf", &call("i", "./i", inner)),
            ("m/i/main.tf", &pair),
        ]);
        let [safe, all] = [SAFE, ALL].map(|scope| Patch::of(&tree, scope).unwrap());
        assert_eq!([safe.files(), all.files()], [usize::from(!is_repeated), 1]);
        for (patch, words) in [(safe, "needs --unsafe"), (all, "which is unsafe")] {
            assert_eq!(patch.remarks[0].to_string().contains(words), is_repeated);
        }
    }
}

#[test]
fn a_for_each_in_a_repeated_module_needs_unsafe_if_it_names_a_block() {
    let root = "module \"m\" {\nsource = \"./m\"\ncount = 2\n}\n";
    for (argument, files) in [("t.one.id", 0), ("t.a", 0), ("var.a, local.a", 1)] {
        let user = format!("resource \"t\" \"b\" {{ for_each = f({argument}) }}\n");
        let text = format!("{TARGET}resource \"t\" \"one\" {{}}\n{user}");
        let (_root, tree) = tree(&[("main.tf", root), ("m/main.tf", &text)]);
        let made = [SAFE, ALL].map(|scope| Patch::of(&tree, scope).unwrap().files());
        assert_eq!(made, [files, 1], "{argument}");
    }
}

#[test]
fn no_local_holds_a_module_that_may_have_a_deprecated_output() {
    let root = |source| {
        format!(
            "module \"m\" {{\nsource = \"{source}\"\ncount = 2\n}}\n\
             resource \"t\" \"b\" {{\ncount = 2\nx = module.m[count.index].new\n}}\n"
        )
    };
    let (local, remote) = (root("./m"), root("a/b/c"));
    let old = "output \"old\" {\nvalue = 1\ndeprecated = \"Use new.\"\n}\n";
    let manifest = (
        ".terraform/modules/modules.json",
        r#"{"Modules": [{"Key": "m", "Dir": "m"}]}"#,
    );
    for root in [&local, &remote] {
        let files = |outputs| [("main.tf", &**root), ("m/main.tf", outputs), manifest];
        assert_left(&files(old), "module.m has a deprecated output");
        let (_root, tree) = tree(&files("output \"new\" { value = 1 }"));
        assert_eq!(Patch::of(&tree, SAFE).unwrap().files(), 1);
    }
    assert_left(&[("main.tf", &remote)], "run init first");
}

#[test]
fn a_link_out_of_the_modules_directories_stays() {
    let text = "resource \"t\" \"b\" { for_each = toset(var.b) }\n";
    for (target, files) in [("../shared/b.tf", 0), ("shared/b.tf", 0), ("b.txt", 1)] {
        let (root, _) = tree(&[("main.tf", ""), ("dev/main.tf", "")]);
        let dev = root.path().join("dev");
        fs::create_dir_all(dev.join(target).parent().unwrap()).unwrap();
        fs::write(dev.join(target), text).unwrap();
        symlink(target, dev.join("b.tf")).unwrap();
        let tree = SourceTree::read(&dev, ".terraform".as_ref()).unwrap();
        let patch = Patch::of(&tree, ALL).unwrap();
        assert_eq!(patch.files(), files, "{target}");
        let remark = patch.remarks[0].to_string();
        assert_eq!(remark.contains("other modules may share"), files == 0);
    }
}
