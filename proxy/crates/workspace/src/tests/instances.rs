//! The bounds on configured instances.

use super::*;

const RESOURCE: &str = "resource \"aws_a\" \"x\" {}\n";
const DEFAULT: &str = "provider \"aws\" {}\n";

fn aliased(alias: &str) -> String {
    format!(
        "provider \"aws\" {{ alias = \"{alias}\" }}\ndata \"aws_a\" \"{alias}\" {{ provider = aws.{alias} }}\n"
    )
}

fn bounds(scratch: &Scratch, arguments: &str) -> (usize, Option<usize>) {
    let provider = scratch.provider(arguments);
    (provider.sure_configurations, provider.most_configurations)
}

#[test]
fn counts_the_blocks_in_use_and_leaves_room_for_the_implied_default() {
    let aliases: String = (0..10).map(|index| aliased(&format!("a{index}"))).collect();
    for (main, expected) in [
        (RESOURCE.to_owned(), (1, Some(1))),
        (format!("{DEFAULT}{RESOURCE}"), (1, Some(1))),
        (DEFAULT.to_owned(), (0, Some(1))),
        (aliases.clone(), (10, Some(11))),
        (format!("{DEFAULT}{RESOURCE}{aliases}"), (11, Some(11))),
        (
            "provider \"aws\" {\nalias = \"a\"\nfor_each = var.a\n}".to_owned(),
            (0, None),
        ),
    ] {
        assert_eq!(bounds(&Scratch::new(&main), "plan"), expected, "{main}");
    }
    let scratch = Scratch::new(&aliases);
    assert_eq!(bounds(&scratch, "plan -target=data.aws_a.a1[0]").0, 1);
    for arguments in ["validate", "show", "graph", "console", "plan -exclude=a.b"] {
        assert_eq!(bounds(&scratch, arguments).0, 0, "{arguments}");
    }
}

#[test]
fn a_block_whose_for_each_may_be_empty_is_not_counted_beside_others() {
    let keyed = "provider \"aws\" {\nalias = \"k\"\nfor_each = var.k\n}\n\
        resource \"aws_a\" \"k\" {\nfor_each = var.k\nprovider = aws.k[each.key]\n}\n";
    for main in [keyed.to_owned(), format!("{keyed}{RESOURCE}")] {
        assert_eq!(bounds(&Scratch::new(&main), "plan"), (1, None), "{main}");
    }
}

#[test]
fn follows_providers_through_module_calls() {
    let calls = "module \"inherits\" {}\nmodule \"given\" { providers = { aws = aws.a } }\n\
        module \"own\" {}\nmodule \"own_again\" {}\n";
    let scratch = Scratch::new(&format!("{}{calls}", aliased("a")));
    scratch
        .write("plain/main.tf", RESOURCE)
        .write("own/main.tf", format!("{DEFAULT}{RESOURCE}"));
    scratch.install(&[
        ("inherits", "plain"),
        ("given", "plain"),
        ("own", "own"),
        ("own_again", "own"),
    ]);
    assert_eq!(bounds(&scratch, "plan"), (4, Some(4)));
    assert_eq!(bounds(&scratch, "plan -target=module.own").0, 1);
    assert_eq!(
        bounds(&scratch, "plan -target=module.given -target=data.aws_a.a").0,
        1
    );
}

#[test]
fn a_tests_bound_holds_only_while_instances_end_in_order() {
    let runs = "run \"a\" {}\nrun \"b\" {}\n";
    let helper = "run \"h\" {\nmodule { source = \"./helper\" }\n}\n";
    let unrelated = "run \"u\" {\nmodule { source = \"./unrelated\" }\n}\n";
    let keyed = "run \"k\" { state_key = \"k\" }\n";
    for (root, test, expected) in [
        (DEFAULT.to_owned(), format!("{runs}{helper}"), (1, Some(1))),
        (
            DEFAULT.to_owned(),
            format!("{DEFAULT}{runs}{helper}{unrelated}"),
            (1, Some(1)),
        ),
        (aliased("a"), runs.to_owned(), (1, Some(2))),
        (
            String::new(),
            format!("mock_provider \"aws\" {{}}\n{runs}"),
            (0, Some(1)),
        ),
        // The file's instance outlasts those of the alias.
        (aliased("a"), format!("{DEFAULT}{runs}"), (1, None)),
        (String::new(), format!("{runs}{helper}{keyed}"), (1, None)),
        (
            String::new(),
            format!("test {{ parallel = true }}\n{runs}"),
            (1, None),
        ),
        (
            String::new(),
            "run \"a\" { parallel = true }".to_owned(),
            (1, None),
        ),
        (
            String::new(),
            "run \"a\" { parallel = false }".to_owned(),
            (1, Some(1)),
        ),
    ] {
        let scratch = Scratch::new(&format!("{RESOURCE}{root}"));
        scratch
            .write("helper/main.tf", format!("{DEFAULT}{RESOURCE}"))
            .write("unrelated/main.tf", "");
        scratch.install(&[("test.t.h", "helper"), ("test.t.u", "unrelated")]);
        assert_eq!(
            bounds(scratch.write("t.tftest.hcl", &test), "test"),
            expected,
            "{test}"
        );
    }
}

#[test]
fn a_provider_may_be_named_by_a_keyword() {
    let call = "module \"child\" { providers = { aws = aws.a, aws.b = aws } }\n";
    for keyword in ["null", "true", "false"] {
        let named = |text: &str| text.replace("aws", keyword);
        let scratch = Scratch::new(&named(&format!("{}{call}", aliased("a"))));
        scratch
            .write("child/main.tf", named(RESOURCE))
            .lock(&named(AWS), "3.0.0");
        assert_eq!(
            bounds(scratch.install(&[("child", "child")]), "plan"),
            (1, Some(2))
        );
    }
}

#[test]
fn only_a_destroy_of_everything_is_known_to_plan_twice() {
    for (arguments, expected) in [
        ("destroy", (true, false)),
        ("apply -destroy", (true, false)),
        ("apply", (false, false)),
        ("apply -refresh=false", (false, false)),
        ("destroy -target=aws_a.x", (false, false)),
        ("destroy -refresh=false", (false, true)),
    ] {
        let line = CommandLine::parse(&Scratch::new(RESOURCE).invocation(arguments));
        let found = (line.plans_twice(), line.plans_only_the_state());
        assert_eq!(found, expected, "{arguments}");
    }
}
