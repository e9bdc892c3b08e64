//! Whether a run gains from a lifted `-parallelism`.

use tfrelay_known_providers::KnownProvider;
use tfrelay_workspace::LockedProvider;

use super::{CoreProcess, Spec};

impl Spec {
    /// Adds it to the arguments of a core that is about to start, where that is safe and may pay. With
    /// only providers that stay within `-parallelism` anyway, it would gain nothing.
    pub fn lift_parallelism(&mut self, core: &mut CoreProcess) {
        let (fast, sees_requests) = (&self.options.fast, !self.options.no_api_requests);
        let may_widen = |provider: &LockedProvider| {
            let mut types = provider.named_types.iter();
            KnownProvider::of(&provider.address).retries
                && types.any(|(_, name)| fast.read_ahead.holds(&provider.address, name))
        };
        let has_limits = !(fast.limits.is_empty() && fast.shared_limits.is_empty());
        let may_pay =
            has_limits || (sees_requests && self.workspace.providers.iter().any(may_widen));
        if may_pay && !fast.read_ahead.is_empty() {
            self.workspace.lift_parallelism(&mut core.invocation);
            core.command_line.is_lifted = self.workspace.command_line.is_lifted;
        }
    }
}
