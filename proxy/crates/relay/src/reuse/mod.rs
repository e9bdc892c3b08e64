//! `--reuse-reads`, for a whole run.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tfrelay_cache::Store;
use tfrelay_profile::{Command, Selection};
use tfrelay_workspace::CommandLine;

use super::options::FastOptions;
use super::recorder::UserMessages;
use super::scope::Scope;

pub struct Reuse {
    store: Option<Arc<Store>>,
    /// Zero in a run that stores no read.
    pub(super) age: Duration,
    pub(super) is_preview: bool,
    /// The data sources that the user says have no effect.
    pub(super) merged: Selection,
    pub(super) scope: Arc<Scope>,
    /// How many, and the age of the oldest.
    reused: Mutex<(u64, Duration)>,
}

impl Reuse {
    pub fn open(
        store: Option<Arc<Store>>,
        options: &FastOptions,
        command_line: &CommandLine,
        scope: &Arc<Scope>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            age: match command_line.command {
                Command::Plan => options.reuse_reads,
                _ => Duration::ZERO,
            },
            is_preview: command_line.is_preview(),
            merged: options.merge_reads.clone(),
            scope: scope.clone(),
            reused: Mutex::default(),
        })
    }

    #[cfg(test)]
    pub fn off(scope: &Arc<Scope>) -> Arc<Self> {
        Arc::new(Self {
            store: None,
            age: Duration::ZERO,
            is_preview: false,
            merged: Selection::default(),
            scope: scope.clone(),
            reused: Mutex::default(),
        })
    }

    pub(super) fn note_reused(&self, age: Duration) {
        let (count, oldest) = &mut *self.reused.lock();
        (*count, *oldest) = (*count + 1, age.max(*oldest));
    }

    /// Call it once the providers have stopped, and before the cache is flushed.
    pub async fn finish(&self) {
        if let Some(store) = self.store.clone() {
            let _ = tokio::task::spawn_blocking(move || store.prune_reads()).await;
        }
    }

    /// Such a plan can hide drift, so no option silences this.
    pub fn tell(&self, messages: &UserMessages) {
        let (count, oldest) = *self.reused.lock();
        if count > 0 {
            let reads = if count == 1 { "read" } else { "reads" };
            let age = match oldest.as_secs() {
                seconds @ ..120 => format!("{seconds} s"),
                seconds => format!("{} min", seconds.div_ceil(60)),
            };
            messages.tell(format!("tfrelay: this plan reused {count} {reads}, the oldest from {age} ago; to read live, pass --reuse-reads 0\n"));
        }
    }
}
