//! The types whose reads have changed something, as one connection's log shows it. The table of reads
//! with effects can't be complete, and such a read's answer may never come again.

use std::collections::HashSet;
use std::time::Duration;

use parking_lot::Mutex;

use crate::api::ApiEvent;

/// A provider logs a request before it answers the call, but its log is read separately.
const LOG_LAG: Duration = Duration::from_millis(100);

/// The empty name stands for any type, where the log doesn't tell which.
#[derive(Default)]
pub struct WritingTypes(Mutex<HashSet<String>>);

impl WritingTypes {
    pub fn note(&self, event: ApiEvent) {
        if let ApiEvent::Sent(attempt) = event
            && let (true, ("" | "ReadResource", type_name)) = (attempt.writes, attempt.call)
        {
            self.0.lock().insert(type_name.into());
        }
    }

    pub fn holds(&self, type_name: &str) -> bool {
        let types = self.0.lock();
        types.contains(type_name) || types.contains("")
    }

    /// For a read that has just been answered.
    pub async fn may_have_written(&self, type_name: &str) -> bool {
        tokio::time::sleep(LOG_LAG).await;
        self.holds(type_name)
    }
}
