//! Says what a run is waiting for. Core shares the terminal, so this writes only whole lines, and none
//! while core prompts or prints.

use std::time::{Duration, Instant};

use tfrelay_platform::process;
use tfrelay_relay::Waiting;

/// A call that has run this long is named even while others come and go.
const STUCK: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct ProgressTimes {
    /// How long core must have been quiet.
    pub after: Duration,
    pub every: Duration,
}

#[derive(Clone, Copy)]
enum CoreState {
    Prompting,
    Computing,
    LockedOut,
    Other,
}

pub struct Progress {
    times: ProgressTimes,
    /// Its process, and whether it waits for the state's lock.
    pub core: Option<(u32, bool)>,
    /// When core was last looked at, with its CPU time and the bytes that it had written.
    sample: Option<(Instant, Duration, Option<u64>)>,
    said: Option<Instant>,
}

impl Progress {
    pub fn new(times: ProgressTimes) -> Self {
        Self {
            times,
            core: None,
            sample: None,
            said: None,
        }
    }

    pub fn line(&mut self, waiting: &Waiting) -> Option<String> {
        let now = Instant::now();
        let core = self.look_at_core(now).unwrap_or(CoreState::Other);
        self.decide(waiting, core, now)
    }

    fn look_at_core(&mut self, now: Instant) -> Option<CoreState> {
        let (core, is_locked_out) = self.core?;
        let (cpu, written) = (process::cpu_time(core)?, process::bytes_written(core));
        let (then, cpu_then, written_then) = self.sample.replace((now, cpu, written))?;
        let is_computing =
            written == written_then && cpu.saturating_sub(cpu_then) > (now - then) / 4;
        match process::awaits_input(core) {
            true => Some(CoreState::Prompting),
            false if is_computing => Some(CoreState::Computing),
            false if is_locked_out => Some(CoreState::LockedOut),
            false => Some(CoreState::Other),
        }
    }

    fn decide(&mut self, waiting: &Waiting, core: CoreState, now: Instant) -> Option<String> {
        let ProgressTimes { after, every } = self.times;
        let (is_quiet, seconds) = (waiting.quiet >= after, waiting.quiet.as_secs());
        let what = match (&waiting.call, core) {
            _ if self.said.is_some_and(|said| now - said < every) => return None,
            (_, CoreState::Prompting) => return None,
            (Some((time, text)), _) if is_quiet || *time >= after.max(STUCK) => text.clone(),
            (None, CoreState::Computing) if is_quiet => {
                format!("core is computing, and has called no provider for {seconds} s")
            }
            (None, CoreState::LockedOut) if is_quiet => {
                format!("waiting for the state lock: {seconds} s")
            }
            _ => return None,
        };
        self.said = Some(now);
        let reads = waiting.reads.filter(|(done, all)| (1..*all).contains(done));
        let done = match (waiting.changes, reads) {
            (Some(1), _) => "; 1 change done".into(),
            (Some(done), _) => format!("; {done} changes done"),
            (None, Some((done, all))) => format!("; {done} of {all} reads done"),
            (None, None) => String::new(),
        };
        // An address holds the user's `for_each` keys.
        let is_unprintable = |it: char| !it.is_ascii_graphic() && !it.is_alphanumeric();
        let what = what.replace(is_unprintable, " ");
        Some(format!("tfrelay: {what}{done}\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::CoreState::*;
    use super::*;

    #[test]
    fn speaks_when_core_is_quiet_or_a_call_is_stuck_and_never_at_a_prompt() {
        let seconds = Duration::from_secs;
        for (quiet, call, core, expected) in [
            (2, Some(9), Other, None),
            (3, Some(3), Other, Some("a [2J; 1 of 5 reads done")),
            (0, Some(10), Computing, Some("a [2J; 1 of 5 reads done")),
            (30, Some(30), Prompting, None),
            (30, None, Other, None),
            (2, None, Computing, None),
            (4, None, Computing, Some("core is computing")),
            (4, None, LockedOut, Some("waiting for the state lock: 4 s")),
        ] {
            let mut progress = Progress::new(ProgressTimes {
                after: seconds(3),
                every: seconds(10),
            });
            let call = call.map(|time| (seconds(time), "a\x1b[2J".into()));
            let (waiting, start) = (
                Waiting {
                    quiet: seconds(quiet),
                    call,
                    reads: Some((1, 5)),
                    changes: None,
                },
                Instant::now(),
            );
            for (later, expected) in [(0, expected), (9, None), (10, expected)] {
                let line = progress.decide(&waiting, core, start + seconds(later));
                assert_eq!(line.is_some(), expected.is_some(), "{line:?}");
                assert!(
                    line.iter()
                        .zip(expected)
                        .all(|(line, text)| line.contains(text)),
                    "{line:?}"
                );
            }
        }
    }
}
