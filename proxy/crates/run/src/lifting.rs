//! Whether a run gains from a lifted `-parallelism`.

use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::Selection;
use tfrelay_relay::Event;
use tfrelay_workspace::{LockedProvider, NoLiftReason};

use super::{CoreProcess, Spec};

/// Why an apply goes at core's pace, although `--fast-apply` is on.
#[derive(Debug, thiserror::Error)]
pub enum NoFastApplyReason {
    #[error(transparent)]
    Workspace(#[from] NoLiftReason),
    #[error("--no-api-requests hides the API's refusals")]
    Unseen,
    #[error("it covers no provider that is known to retry a refused request")]
    Cautious,
}

impl NoFastApplyReason {
    pub fn warning(&self) -> Event {
        // A file's name is the user's text.
        let reason = self.to_string().replace(char::is_control, " ");
        Event::Warning(format!("tfrelay: --fast-apply is not used: {reason}\n"))
    }
}

impl Spec {
    /// Adds it to the arguments of a core that is about to start, where that is safe and may pay.
    pub fn lift_parallelism(&mut self, core: &mut CoreProcess) -> Result<(), NoFastApplyReason> {
        let (fast, providers) = (&self.options.fast, &self.workspace.providers);
        if core.command_line.command.applies_a_plan() {
            if !fast.fast_apply.is_empty() {
                if self.options.no_api_requests {
                    return Err(NoFastApplyReason::Unseen);
                }
                self.may_pay(&fast.fast_apply)?;
                self.workspace.lift_parallelism(&mut core.invocation)?;
            }
        } else if (!fast.read_ahead.is_empty() && self.may_pay(&fast.read_ahead).is_ok())
            // Calls that wait for a process would fill core's slots, while those with one stood idle.
            || providers.iter().any(|it| self.most_processes(it).is_some())
        {
            // A plan gains in other ways too, and so has nothing to explain.
            let _ = self.workspace.lift_parallelism(&mut core.invocation);
        }
        core.command_line.is_lifted = self.workspace.command_line.is_lifted;
        Ok(())
    }

    /// Not with only providers that stay within `-parallelism` anyway. But calls that wait for a limit
    /// would fill core's slots, and so hold up all others.
    fn may_pay(&self, chosen: &Selection) -> Result<(), NoFastApplyReason> {
        let may_widen = |provider: &LockedProvider| {
            // A provider without blocks has only objects to delete.
            let named = provider.named_types.iter().map(|(_, name)| name.as_str());
            let applies = self.workspace.command_line.command.applies_a_plan();
            let mut types = named.chain(applies.then_some(""));
            KnownProvider::of(&provider.address).retries
                && types.any(|name| chosen.holds(&provider.address, name))
        };
        let fast = &self.options.fast;
        if !(fast.limits.is_empty() && fast.shared_limits.is_empty()) {
            Ok(())
        } else if self.options.no_api_requests {
            Err(NoFastApplyReason::Unseen)
        } else if self.workspace.providers.iter().any(may_widen) {
            Ok(())
        } else {
            Err(NoFastApplyReason::Cautious)
        }
    }

    /// Whether changes wait for their services' quotas, and not for core's slots.
    pub(super) fn applies_fast(&self) -> bool {
        let line = &self.workspace.command_line;
        line.is_lifted && line.command.applies_a_plan()
    }
}
