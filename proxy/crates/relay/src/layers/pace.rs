//! Holds a read back until the services that it uses have quota for it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tfrelay_wire::{Method, Role};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::call::{Answer, Call, Layer, Next};
use crate::pacing::InstancePacer;

pub struct PaceLayer {
    pub pacer: Arc<InstancePacer>,
    pub stopped: CancellationToken,
    /// From then on a read may be a part of a change, and those never wait.
    pub applying: CancellationToken,
    pub next: Next,
}

impl PaceLayer {
    async fn hold(&self, method: &Method, mut call: Call) -> Answer {
        let (began, wanted) = (Instant::now(), call.wanted.as_ref());
        let admitted = self.pacer.admit(method.name(), &call.type_name, wanted);
        let released = self.applying.run_until_cancelled(admitted);
        if self.stopped.run_until_cancelled(released).await.is_none() {
            return Answer::stopped();
        }
        call.place = None;
        {
            let (mut notes, waited) = (call.notes.lock(), began.elapsed());
            (notes.limited, notes.paced) = (notes.limited + waited, notes.paced + waited);
        }
        self.next.answer(call).await
    }
}

impl Layer for PaceLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match (call.role(), call.method) {
            (Role::Read | Role::ReadData, Some(method)) => {
                return Box::pin(self.hold(method, call));
            }
            (Role::Configure, Some(method)) => {
                let request = call.message().unwrap_or_default();
                self.pacer.configure(method, &request);
            }
            _ => {}
        }
        self.next.answer(call)
    }
}
