//! Times whole processes, and formats the results.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::{Column, Options};

/// A short run is repeated until it fills this much of a turn.
const TURN_SECONDS: f64 = 1.0;

pub struct Timed {
    pub seconds: f64,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command that must succeed, and gives up on it at the limit. The harness's own `run`
/// polls, which would blur short times.
pub fn timed(command: &mut Command, options: &Options) -> Option<Timed> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let child = command.process_group(0).spawn().unwrap();
    let group = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send((child.wait_with_output(), start.elapsed())));
    let Ok((output, elapsed)) = receiver.recv_timeout(Duration::from_secs(options.limit)) else {
        kill_process_group(group, Signal::KILL).unwrap();
        return None;
    };
    let output = output.unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let program = command.get_program();
    assert!(output.status.success(), "{program:?} failed:\n{stderr}");
    Some(Timed {
        seconds: elapsed.as_secs_f64(),
        stdout,
        stderr,
    })
}

/// Each variant's median time. The variants take turns, so that a machine's drift falls on all alike. One
/// that goes over the limit has no time; if that is the first, the others aren't tried.
pub fn in_turns<Variant: Copy, const N: usize>(
    options: &Options,
    variants: [Variant; N],
    run: impl FnMut(Variant) -> Option<f64>,
) -> [Option<f64>; N] {
    medians(options, &variants, run).try_into().unwrap()
}

/// The times of a row's columns.
pub struct Times(BTreeMap<Column, Option<f64>>);

impl Times {
    /// Takes turns over the columns that `--only` names, of those that the row has, or else over its usual ones.
    pub fn of(
        options: &Options,
        all: &[Column],
        usual: &[Column],
        run: impl FnMut(Column) -> Option<f64>,
    ) -> Self {
        let chosen = if options.only.is_empty() {
            usual
        } else {
            &options.only
        };
        let mut columns = Vec::from_iter(all.iter().copied().filter(|it| chosen.contains(it)));
        columns.sort();
        let times = medians(options, &columns, run);
        Self(columns.into_iter().zip(times).collect())
    }

    /// With its ratio to the direct time, if that was taken.
    pub fn cell(&self, column: Column) -> String {
        match (self.0.get(&column), self.0.get(&Column::Direct)) {
            (None, _) => "-".into(),
            (Some(&time), Some(&direct @ Some(_))) if column != Column::Direct => {
                against(direct, time)
            }
            (Some(&time), _) => seconds(time),
        }
    }
}

fn medians<Variant: Copy>(
    options: &Options,
    variants: &[Variant],
    mut run: impl FnMut(Variant) -> Option<f64>,
) -> Vec<Option<f64>> {
    let mut times = vec![Some(Vec::new()); variants.len()];
    for index in (0..options.repeats).flat_map(|_| 0..variants.len()) {
        let mut spent = 0.0;
        while spent < TURN_SECONDS
            && times[0].is_some()
            && let Some(so_far) = &mut times[index]
        {
            match run(variants[index]) {
                Some(time) => {
                    so_far.push(time);
                    spent += time;
                }
                None => times[index] = None,
            }
        }
    }
    let times = times.into_iter();
    Vec::from_iter(times.map(|times| times.filter(|times| !times.is_empty()).map(median)))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub fn seconds(time: Option<f64>) -> String {
    match time {
        None => "over the limit".into(),
        Some(time @ ..1.0) => format!("{time:.3} s"),
        Some(time @ ..10.0) => format!("{time:.2} s"),
        Some(time) => format!("{time:.1} s"),
    }
}

/// A time, and how many times as fast as the baseline it is.
pub fn against(baseline: Option<f64>, time: Option<f64>) -> String {
    match baseline.zip(time).map(|(baseline, time)| baseline / time) {
        None if baseline.is_none() => "-".into(),
        None => seconds(time),
        Some(ratio @ ..3.0) => format!("{} ({ratio:.2}x)", seconds(time)),
        Some(ratio) => format!("{} ({ratio:.1}x)", seconds(time)),
    }
}
