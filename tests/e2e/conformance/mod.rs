//! The conformance matrix: each scenario, direct and relayed, on each core that has its features.
//! `docs/maintainers/testing.md` describes it.

mod addresses;
mod aws;
mod features;
mod files;
mod generated;
mod life_cycle;
mod model;
mod remote_state;
mod steps;
mod test_command;

pub use self::aws::call as call_aws;
pub use self::model::Dice;

/// Makes a test named `FILE::SCENARIO::CORE` of each cell, with `--fast` or without.
macro_rules! cells {
    (#[$mark:meta] fast: $fast:literal; $($file:ident { $($scenario:ident: $($core:ident)+;)+ })+) => {
        $(mod $file {
            $(mod $scenario {
                $(#[test]
                #[$mark]
                fn $core() {
                    tfrelay_tests::ALL_FAST.set($fast);
                    crate::conformance::$file::$scenario(cells!(@core $core));
                })+
            })+
        })+
    };
    (@core terraform) => { tfrelay_tests::Core::Terraform };
    (@core tofu) => { tfrelay_tests::Core::Tofu };
    (@core old_terraform) => { tfrelay_tests::Core::OldTerraform };
    (@core old_tofu) => { tfrelay_tests::Core::OldTofu };
}

mod quick {
    cells! {
        #[cfg(test)]
        fast: false;
        features { ephemeral_and_write_only: tofu; actions_and_queries: terraform; provider_for_each: tofu; }
        files { dialects: tofu; nested_core: old_terraform; }
        test_command { mocks_and_helpers: terraform; }
    }
}

mod long {
    cells! {
        #[ignore = "long: many runs of core"]
        fast: false;
        life_cycle { saved_plans: old_terraform; narrowed: tofu; }
        addresses { moved_and_removed: terraform; imported: old_tofu; }
        features { encryption: tofu; }
        files { modules_overrides_and_json: terraform; }
        remote_state { http_changes_under_lock: terraform; }
        generated { one_seed: tofu; }
    }
}

/// With the quick and the long cells, every scenario on some core.
mod ci {
    cells! {
        #[ignore = "ci: a part of the matrix"]
        fast: false;
        life_cycle { whole_schema_commands: terraform; old_providers: tofu; }
        addresses { checks: tofu; }
        features { functions: old_tofu; }
        files { constraints: terraform; }
        remote_state { http: old_terraform; s3: terraform; local_changes_under_lock: old_tofu; }
        test_command { parallel_runs: terraform; }
        aws { old_provider: old_terraform; }
    }

    mod fast {
        cells! {
            #[ignore = "ci: a part of the matrix"]
            fast: true;
            life_cycle { workspaces: old_tofu; }
            remote_state { http_with_variables: tofu; s3_changes_under_lock: tofu; }
            test_command { lasting_providers: tofu; }
            aws { current_provider: tofu; }
        }
    }
}

macro_rules! matrix {
    ($fast:literal) => {
        cells! {
            #[ignore = "run by scripts/test --matrix"]
            fast: $fast;
            life_cycle {
                saved_plans: terraform tofu old_terraform old_tofu;
                narrowed: terraform tofu old_terraform old_tofu;
                whole_schema_commands: terraform tofu old_terraform old_tofu;
                workspaces: terraform tofu old_terraform old_tofu;
                old_providers: terraform tofu old_terraform old_tofu;
            }
            addresses {
                moved_and_removed: terraform tofu old_terraform old_tofu;
                imported: terraform tofu old_terraform old_tofu;
                checks: terraform tofu old_terraform old_tofu;
            }
            features {
                functions: terraform tofu old_tofu;
                ephemeral_and_write_only: terraform tofu;
                actions_and_queries: terraform;
                provider_for_each: tofu old_tofu;
                encryption: tofu old_tofu;
            }
            files {
                modules_overrides_and_json: terraform tofu old_terraform old_tofu;
                dialects: terraform tofu old_terraform old_tofu;
                constraints: terraform tofu old_terraform old_tofu;
                nested_core: terraform tofu old_terraform old_tofu;
            }
            remote_state {
                http: terraform tofu old_terraform old_tofu;
                http_with_variables: tofu old_tofu;
                s3: terraform tofu old_terraform old_tofu;
                local_changes_under_lock: terraform tofu old_terraform old_tofu;
                http_changes_under_lock: terraform tofu old_terraform old_tofu;
                s3_changes_under_lock: terraform tofu old_terraform old_tofu;
            }
            test_command {
                mocks_and_helpers: terraform tofu old_tofu;
                lasting_providers: terraform tofu old_tofu;
                parallel_runs: terraform;
            }
            aws {
                current_provider: terraform tofu old_terraform old_tofu;
                old_provider: terraform tofu old_terraform old_tofu;
            }
            generated { many_seeds: terraform tofu old_terraform old_tofu; }
        }
    };
}

mod matrix {
    matrix!(false);

    mod fast {
        matrix!(true);
    }
}
