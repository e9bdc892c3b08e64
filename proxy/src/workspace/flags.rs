//! The flags that either core knows for the commands that tfrelay relays.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    /// Takes a value only as `-name=value`.
    Switch,
    /// Takes the next argument unless it is written `-name=value`.
    Valued,
}

/// A flag that only one core has is listed too: the other stops at it before any provider call.
pub fn known(command: &str, name: &str) -> Option<Flag> {
    let operation = matches!(command, "plan" | "apply" | "destroy" | "refresh");
    let applies = matches!(command, "apply" | "destroy");
    let (flag, is_known) = match name {
        "no-color"
        | "compact-warnings"
        | "consolidate-warnings"
        | "consolidate-errors"
        | "concise"
        | "show-sensitive"
        | "json" => (Flag::Switch, true),
        "var" | "var-file" | "json-into" | "deprecation" => (Flag::Valued, true),
        "lock" | "input" => (Flag::Switch, operation || command == "import"),
        "refresh" | "refresh-only" | "destroy" => (Flag::Switch, operation),
        "lock-timeout" | "state-out" | "backup" => (Flag::Valued, operation || command == "import"),
        "target" | "target-file" | "exclude" | "exclude-file" | "replace" | "invoke" => {
            (Flag::Valued, operation)
        }
        "state" if command == "show" => (Flag::Switch, true),
        "state" | "parallelism" => (Flag::Valued, true),
        "detailed-exitcode" => (Flag::Switch, command == "plan"),
        "out" | "generate-config-out" => (Flag::Valued, matches!(command, "plan" | "query")),
        "auto-approve" | "suppress-forget-errors" => (Flag::Switch, applies),
        "no-tests" | "query" => (Flag::Switch, command == "validate"),
        "test-directory" => (Flag::Valued, matches!(command, "validate" | "test")),
        "filter" | "junit-xml" | "run-parallelism" => (Flag::Valued, command == "test"),
        "verbose" => (Flag::Switch, command == "test"),
        "plan" => (Flag::Valued, matches!(command, "show" | "graph")),
        "config" if command == "import" => (Flag::Valued, true),
        "config" => (Flag::Switch, command == "show"),
        "type" | "module-depth" => (Flag::Valued, command == "graph"),
        _ => return None,
    };
    is_known.then_some(flag)
}
