//! Holds a configured connection's call until it has a process, and configures that again if the last
//! one was evicted. See [`Residents`](crate::residents::Residents).

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tfrelay_profile::ProviderAddress;
use tfrelay_wire::{Protocol, Role, grpc};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::call::{Answer, Call, Layer, Next};
use crate::recorder::UserMessages;
use crate::residents::Tenant;
use crate::state::{ConnectionPhase, ConnectionState};

const SUMMARY: &str = "The provider could not be configured again";

/// The error has the provider's answer, or its status as a diagnostic. It is empty if it gave neither.
type Reconfigured = Shared<BoxFuture<'static, Result<(), Bytes>>>;

pub struct ResidentLayer {
    pub provider: ProviderAddress,
    pub protocol: Protocol,
    pub state: Arc<ConnectionState>,
    pub tenant: Arc<Tenant>,
    pub messages: Arc<UserMessages>,
    pub reconfigured: Mutex<Option<Reconfigured>>,
    pub next: Next,
}

impl ResidentLayer {
    async fn hold(&self, call: Call) -> Answer {
        let (_visit, began) = (self.tenant.visit(), Instant::now());
        // After a Stop, core still closes what a resident has opened.
        let ready = if self.tenant.is_resident() {
            Some(self.ready(&call).await)
        } else {
            let ready = self
                .state
                .stopped
                .run_until_cancelled(self.ready(&call))
                .await;
            call.notes.lock().waited += began.elapsed();
            ready
        };
        match ready {
            None => return Answer::stopped(),
            Some(Err(answer)) => return self.failure(&call, &answer),
            Some(Ok(())) => {}
        }
        let (method, role, began) = (call.method, call.role(), Instant::now());
        let is_first = matches!(self.state.phase(), ConnectionPhase::Configuring(_));
        let is_repeatable = role != Role::Configure || (is_first && call.message().is_some());
        let name = method.map(|it| it.name());
        self.tenant.change(|usage| {
            usage.is_kept |=
                !is_repeatable || role == Role::Stream || name == Some("ApplyResourceChange");
            usage.open_ephemerals += usize::from(name == Some("OpenEphemeralResource"));
        });
        let answer = self.next.answer(call).await;
        self.tenant.change(|usage| {
            usage.is_kept |= matches!(&answer, Answer::Response(it) if !it.body().is_whole());
            if role == Role::Configure {
                usage.start_time = began.elapsed();
            } else if name == Some("CloseEphemeralResource") {
                usage.open_ephemerals = usage.open_ephemerals.saturating_sub(1);
            }
        });
        answer
    }

    async fn ready(&self, call: &Call) -> Result<(), Bytes> {
        let reconfigured = &mut *self.reconfigured.lock().await;
        if let Some(last) = reconfigured.clone() {
            last.await?;
        }
        if self.tenant.move_in().await {
            return reconfigured.insert(self.reconfigure(call)).clone().await;
        }
        Ok(())
    }

    /// It counts as a part of `cause`, but runs to its end even if that is cancelled.
    fn reconfigure(&self, cause: &Call) -> Reconfigured {
        let configure = self.state.configuration().and_then(|it| {
            let request = grpc::request(&it.method.path(self.protocol), it.request.as_ref()?);
            Some(Call {
                number: cause.number,
                span: cause.span.clone(),
                ..Call::new(Some(it.method), request)
            })
        });
        let (visit, next) = (self.tenant.visit(), self.next.clone());
        let task = tokio::spawn(async move {
            let (_visit, configure) = (visit, configure.ok_or_else(Bytes::new)?);
            let method = configure.method;
            let answer = next.answer(configure).await;
            let status_as_diagnostic = || {
                let Answer::Response(response) = &answer else {
                    return None;
                };
                let text = grpc::status_text(response)?;
                Some(method?.error_answer("Plugin error", &text)?.into())
            };
            // Core has had the warnings of the first.
            match answer.is_error(method) {
                true => Err((answer.message().or_else(status_as_diagnostic)).unwrap_or_default()),
                false => Ok(()),
            }
        });
        task.map(|outcome| outcome.unwrap_or(Err(Bytes::new())))
            .boxed()
            .shared()
    }

    fn failure(&self, call: &Call, configure_answer: &[u8]) -> Answer {
        let provider = &self.provider;
        let detail = format!(
            "{provider} was started again because of --max-processes, and this time its configuration failed"
        );
        self.messages.fail(&detail);
        let answer = || {
            let (method, configure) = (call.method?, self.state.configuration()?.method);
            let own = method.error_answer(SUMMARY, &detail)?;
            let providers = method.answer_with(configure.diagnostics(configure_answer))?;
            Some(Answer::Message([own, providers].concat().into()))
        };
        answer().unwrap_or_else(|| Answer::failure(grpc::Code::Unavailable, &detail))
    }
}

impl Layer for ResidentLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match self.state.phase().instance() {
            Some(_) if call.role() != Role::Stop => Box::pin(self.hold(call)),
            _ => self.next.answer(call),
        }
    }
}

impl Drop for ResidentLayer {
    fn drop(&mut self) {
        self.tenant.leave();
    }
}
