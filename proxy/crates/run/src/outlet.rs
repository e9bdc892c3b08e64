//! Carries out a run's events where the user is: the profile, the log and standard error.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tfrelay_profile::{Header, Record, StateRead};
use tfrelay_relay::{Event, KnownCore, StateResult};
use tfrelay_workspace::WholeReason;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::CannotRelay;
use super::profiles::NamedProfile;
use super::progress::Progress;

/// A longer write to a pipe may be interleaved with core's.
const ATOMIC_WRITE: usize = libc::PIPE_BUF;

#[derive(Default)]
pub struct Outlet {
    pub kept_profile: Option<File>,
    /// From `--profile`.
    pub named_profile: Option<File>,
    pub standard_error: Option<File>,
    /// From `TF_LOG_PATH`.
    pub log: Option<File>,
    pub progress: Option<Progress>,
    /// A program may be reading standard error, so only failures go there.
    pub quiet: bool,
}

impl Outlet {
    /// Returns where it goes, if anywhere.
    pub fn write_profile_to(&mut self, named: NamedProfile) -> Option<PathBuf> {
        if let Some(notice) = named.notice {
            self.write(Event::Warning(format!("tfrelay: {notice}\n")));
        }
        let (path, file) = named.file?;
        self.named_profile = Some(file);
        Some(path)
    }

    /// Writes the profile of a run that goes direct.
    pub fn record_direct(&mut self, reason: &CannotRelay) {
        let reason = reason.to_string();
        self.record([Record::Direct { reason }]);
    }

    pub fn record_header(&mut self, header: &Header) {
        self.record([Record::Run(header.clone().into())]);
    }

    fn record(&mut self, records: impl IntoIterator<Item = Record>) {
        let mut lines = Vec::new();
        for record in records {
            record.append_to(&mut lines);
        }
        self.write(Event::Profile(lines));
    }

    /// Runs until every sender is gone.
    pub fn start(mut self, began: Instant) -> (mpsc::Sender<Event>, JoinHandle<Self>) {
        let (sender, mut events) = mpsc::channel(8);
        let writer = tokio::task::spawn_blocking(move || {
            let mut core = None;
            let (mut reads, ended) = (JoinSet::new(), CancellationToken::new());
            while let Some(event) = events.blocking_recv() {
                match event {
                    Event::Core(mut known) => {
                        self.record(std::mem::take(&mut known.records));
                        self.log = known.log.take();
                        core = Some(Arc::<KnownCore>::from(known));
                    }
                    Event::ReadState(deadline, reply) => {
                        let Some(core) = core.clone() else { continue };
                        reads.spawn(read_state(core, deadline, reply, began, ended.clone()));
                    }
                    event => self.write(event),
                }
                if let Some(Ok(record)) = reads.try_join_next() {
                    self.record(record);
                }
            }
            // Ends a `state pull` that core didn't wait for.
            ended.cancel();
            let records = tokio::runtime::Handle::current().block_on(reads.join_all());
            self.record(records.into_iter().flatten());
            self
        });
        (sender, writer)
    }

    fn write_profile(&mut self, lines: &[u8]) {
        // The kept copy is part of the cache, whose faults are silent.
        self.kept_profile
            .take_if(|file| file.write_all(lines).is_err());
        if let Some(file) = &mut self.named_profile
            && let Err(error) = file.write_all(lines)
        {
            self.named_profile = None;
            let notice = format!("tfrelay: can't write the profile: {error}\n");
            self.write(Event::Notice(notice));
        }
    }

    /// A full disk or a closed pipe costs that output, never the run.
    fn write(&mut self, event: Event) {
        let standard_error = self.standard_error.as_ref();
        match event {
            Event::Profile(lines) => self.write_profile(&lines),
            Event::Log(batch) => write_lines(self.log.as_ref().or(standard_error), &batch),
            Event::Warning(_) | Event::Waiting(_) if self.quiet => {}
            Event::CoreProcess(process, is_locked_out) => {
                if let Some(progress) = &mut self.progress {
                    progress.core = Some((process, is_locked_out));
                }
            }
            Event::Waiting(waiting) => {
                let line = self.progress.as_mut().and_then(|it| it.line(&waiting));
                write_lines(standard_error, line.unwrap_or_default().as_bytes())
            }
            Event::Notice(text) | Event::Warning(text) => {
                write_lines(standard_error, text.as_bytes())
            }
            Event::Core(_) | Event::ReadState(..) => {}
        }
    }
}

/// Returns the records of the state's size or of why it is unknown, and of a `state pull` if it took one.
async fn read_state(
    core: Arc<KnownCore>,
    deadline: Duration,
    reply: oneshot::Sender<StateResult>,
    began: Instant,
    ended: CancellationToken,
) -> Vec<Record> {
    let (state, start) = (&core.state, began.elapsed());
    let reading = state.read(&core.invocation, deadline, core.with_objects);
    let reading = ended.run_until_cancelled(reading);
    let summary = reading.await.unwrap_or(Err(WholeReason::PullOutlastedRun));
    let record = Record::StateRead(StateRead {
        start_us: start.as_micros() as u64,
        duration_us: (began.elapsed() - start).as_micros() as u64,
        reason: summary.as_ref().err().map(ToString::to_string),
    });
    let facts = match &summary {
        Ok(summary) => Record::StateSize {
            bytes: summary.bytes,
        },
        Err(reason) => Record::NoReadAhead {
            reason: reason.to_string(),
        },
    };
    let _ = reply.send(summary);
    match state.is_remote() {
        true => vec![facts, record],
        false => vec![facts],
    }
}

fn write_lines(file: Option<&File>, text: &[u8]) {
    let Some(mut file) = file else { return };
    let is_file = file.metadata().is_ok_and(|metadata| metadata.is_file());
    let limit = if is_file { usize::MAX } else { ATOMIC_WRITE };
    let _ = pieces(text, limit).try_for_each(|piece| file.write_all(piece));
}

/// Cuts between entries only. An indented line continues an entry.
fn pieces(mut text: &[u8], limit: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let is_end =
            |end: &usize| *end == text.len() || (text[end - 1] == b'\n' && text[*end] != b' ');
        let within = limit.min(text.len());
        let end = (1..=within).rfind(is_end);
        let end = end.or_else(|| (within + 1..=text.len()).find(is_end))?;
        text.split_off(..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_never_cut() {
        let cut: Vec<_> = pieces(b"a\nb\nlong one\nc\n  | d\ne", 5).collect();
        assert_eq!(cut, [&b"a\nb\n"[..], b"long one\n", b"c\n  | d\n", b"e"]);
    }
}
