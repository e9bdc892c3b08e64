//! The flags that either core knows for the commands that tfrelay relays, and those of `init` that
//! have no bearing on which packages it installs.

use tfrelay_profile::Command::{self, Console, Graph, Import, Plan, Query, Show, Test, Validate};

pub enum Flag {
    /// Takes a value only as `-name=value`.
    Switch,
    /// Takes the next argument unless it is written `-name=value`.
    Valued,
}

/// A flag that only one core has is listed too: the other stops at it before any provider call.
pub fn known(command: Command, name: &str) -> Option<Flag> {
    let operation = command.is_operation();
    let init = command == Command::INIT;
    let locks = operation || init || matches!(command, Import | Console);
    let (flag, is_known) = match name {
        "no-color"
        | "compact-warnings"
        | "consolidate-warnings"
        | "consolidate-errors"
        | "concise"
        | "show-sensitive"
        | "json" => (Flag::Switch, true),
        "var" | "var-file" | "json-into" | "deprecation" => (Flag::Valued, true),
        "lock" | "input" => (Flag::Switch, locks),
        "refresh" | "refresh-only" | "minimal-refresh" | "destroy" => (Flag::Switch, operation),
        "allow-deferral" => (Flag::Switch, operation || command == Test),
        "policies" => (Flag::Valued, operation || command == Query),
        "lock-timeout" | "state-out" | "backup" | "target" => (Flag::Valued, locks),
        "target-file" | "exclude" | "exclude-file" | "replace" | "invoke" => {
            (Flag::Valued, operation)
        }
        "state" if command == Show => (Flag::Switch, true),
        "state" | "parallelism" => (Flag::Valued, true),
        "detailed-exitcode" => (Flag::Switch, command == Plan),
        "out" | "generate-config-out" => (Flag::Valued, matches!(command, Plan | Query)),
        "auto-approve" | "suppress-forget-errors" => (Flag::Switch, command.applies_a_plan()),
        "no-tests" | "query" => (Flag::Switch, command == Validate),
        "test-directory" => (Flag::Valued, init || matches!(command, Validate | Test)),
        "backend" | "cloud" | "get" | "reconfigure" | "migrate-state" | "force-copy" => {
            (Flag::Switch, init)
        }
        "backend-config" | "lockfile" => (Flag::Valued, init),
        "filter" | "junit-xml" | "run-parallelism" | "cloud-run" => (Flag::Valued, command == Test),
        "repair" => (Flag::Switch, command == Test),
        "verbose" => (Flag::Switch, matches!(command, Test | Graph)),
        "plan" if command == Console => (Flag::Switch, true),
        "plan" => (Flag::Valued, matches!(command, Show | Graph)),
        "config" if command == Import => (Flag::Valued, true),
        "config" => (Flag::Switch, command == Show),
        "module" => (Flag::Valued, command == Show),
        "ignore-remote-version" => (Flag::Switch, init || command == Import),
        "scope" => (Flag::Valued, command == Console),
        "draw-cycles" => (Flag::Switch, command == Graph),
        "type" | "module-depth" | "format" => (Flag::Valued, command == Graph),
        _ => return None,
    };
    is_known.then_some(flag)
}
