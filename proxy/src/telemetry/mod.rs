//! A run's OpenTelemetry trace and metrics.

use crate::environment::Environment;
use crate::profile::{Call, End, Header, PackageCheck, ProcessStart};

/// One run's exporters and root span. Does nothing, at no cost, when no endpoint is set.
pub struct Telemetry {}

/// A span in progress. It may end on any thread; its attributes come from the profile's record.
pub struct OpenSpan {}

impl Telemetry {
    /// Reads the `OTEL_*` variables and `TRACEPARENT` from `environment` alone. Needs a Tokio
    /// runtime, and never waits for the network.
    pub fn start(environment: &Environment, header: &Header) -> Self {
        unimplemented!()
    }

    /// The `TRACEPARENT` that puts core's own spans under the run's.
    pub fn traceparent(&self) -> Option<String> {
        unimplemented!()
    }

    pub fn begin_package_check(&self) -> OpenSpan {
        unimplemented!()
    }

    pub fn end_package_check(&self, span: OpenSpan, check: &PackageCheck) {
        unimplemented!()
    }

    pub fn begin_process_start(&self) -> OpenSpan {
        unimplemented!()
    }

    pub fn end_process_start(&self, span: OpenSpan, start: &ProcessStart, failed: bool) {
        unimplemented!()
    }

    /// `path` is the gRPC path, such as `/tfplugin5.Provider/GetSchema`.
    pub fn begin_call(&self, path: &str) -> OpenSpan {
        unimplemented!()
    }

    pub fn end_call(&self, span: OpenSpan, call: &Call) {
        unimplemented!()
    }

    /// Ends the root span and sends what is left. `core_us` is the time with no call in flight.
    /// Returns the one warning that the user should see, if anything went wrong.
    pub async fn finish(&self, end: &End, core_us: u64) -> Option<String> {
        unimplemented!()
    }
}
