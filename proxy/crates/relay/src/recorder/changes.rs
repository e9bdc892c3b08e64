//! How many changes an apply has made, and how long such changes took in this directory before.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use tfrelay_cache::Store;
use tfrelay_wire::ChangeAction;

#[derive(Default)]
pub struct ChangeTimes(Mutex<Times>);

/// In seconds, by action and type.
#[derive(Default)]
struct Times {
    earlier: BTreeMap<String, f64>,
    now: BTreeMap<String, Vec<f64>>,
}

impl ChangeTimes {
    /// Reads a file.
    pub fn recall(&self, store: &Store, directory: &Path) {
        let stored = store.recall(&name(directory));
        let earlier = stored.and_then(|text| serde_json::from_slice(&text).ok());
        self.0.lock().earlier = earlier.unwrap_or_default();
    }

    /// Keeps each kind's median for later runs. Writes a file.
    pub fn remember(&self, store: &Store, directory: &Path) {
        let times = &mut *self.0.lock();
        let mut usual = times.earlier.clone();
        for (kind, seconds) in &mut times.now {
            seconds.sort_by(f64::total_cmp);
            usual.insert(kind.clone(), seconds[seconds.len() / 2]);
        }
        if let (false, Ok(text)) = (times.now.is_empty(), serde_json::to_vec(&usual)) {
            store.remember(&name(directory), text.into());
        }
    }

    /// For a change that succeeded. The time is the provider's own, without any wait in tfrelay.
    pub(crate) fn note(&self, action: ChangeAction, type_name: &str, took: Duration) {
        let now = &mut self.0.lock().now;
        now.entry(kind(action, type_name))
            .or_default()
            .push(took.as_secs_f64());
    }

    pub(super) fn done(&self) -> u64 {
        self.0.lock().now.values().map(|it| it.len() as u64).sum()
    }

    /// As in `creating one took 25 s before`.
    pub(super) fn describe_earlier(&self, action: ChangeAction, type_name: &str) -> Option<String> {
        let time = match *self.0.lock().earlier.get(&kind(action, type_name))? {
            ..1.0 => "under a second".into(),
            seconds => format!("{seconds:.0} s"),
        };
        Some(format!("{} one took {time} before", doing(action)))
    }
}

fn doing(action: ChangeAction) -> &'static str {
    match action {
        ChangeAction::Create => "creating",
        ChangeAction::Update => "updating",
        ChangeAction::Delete => "deleting",
    }
}

fn kind(action: ChangeAction, type_name: &str) -> String {
    format!("{} {type_name}", doing(action))
}

fn name(directory: &Path) -> [&[u8]; 2] {
    [b"times of changes", directory.as_os_str().as_bytes()]
}
