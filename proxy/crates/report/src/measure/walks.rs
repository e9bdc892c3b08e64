//! Tells core's graph walks apart. Each walk opens provider instances of its own, and what an
//! instance is asked shows which kind of walk it belongs to.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use tfrelay_profile::{Call, Command, Phase};

use super::span;
use crate::recording::Recording;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Before the first walk: loading the configuration, the state and the schemas.
    Start,
    Validate,
    Plan,
    Apply,
    /// After the last walk's last call: rendering, and writing the plan or the state.
    Finish,
}

pub struct WalkSpan {
    pub stage: Stage,
    pub span: Range<u64>,
}

#[derive(Default)]
struct InstanceCalls {
    span: Range<u64>,
    validates: bool,
    configured: bool,
    plans: bool,
    applies: bool,
}

impl InstanceCalls {
    /// None for an instance that only serves schemas or functions, or that could be either's.
    fn stage(&self, command: Command, previous: Option<Stage>) -> Option<Stage> {
        if !self.configured {
            return self.validates.then_some(Stage::Validate);
        }
        match (command, previous) {
            _ if self.applies => Some(Stage::Apply),
            // Only a saved plan is applied without a validation first.
            (Command::Apply, None) => Some(Stage::Apply),
            (_, Some(Stage::Apply)) if command.applies_a_plan() => Some(Stage::Apply),
            _ if command.changes_infrastructure() => self.plans.then_some(Stage::Plan),
            _ => Some(Stage::Plan),
        }
    }
}

/// Walks that cover the wall time exactly, or none when they can't be told apart.
pub fn find(recording: &Recording) -> Vec<WalkSpan> {
    let mut walks: Vec<WalkSpan> = Vec::new();
    for instance in instances(&recording.calls) {
        let previous = walks.last().map(|walk| walk.stage);
        let Some(stage) = instance.stage(recording.header.command(), previous) else {
            continue;
        };
        let mut span = instance.span;
        if let Some(walk) = walks.last_mut() {
            if walk.stage == stage {
                walk.span.end = walk.span.end.max(span.end);
                continue;
            }
            if span.start < walk.span.end && recording.header.command() == Command::Test {
                // Parallel test runs walk at the same time.
                return Vec::new();
            }
            // Building a walk's graph comes before its first call.
            walk.span.end = walk.span.end.min(span.start);
            span.start = walk.span.end;
        }
        walks.push(WalkSpan { stage, span });
    }
    if let (Some(first), Some(last)) = (walks.first(), walks.last()) {
        let (start, finish) = (0..first.span.start, last.span.end..recording.wall_us);
        let around = |stage, span| WalkSpan { stage, span };
        walks.insert(0, around(Stage::Start, start));
        walks.push(around(Stage::Finish, finish));
    }
    walks.retain(|walk| !walk.span.is_empty());
    walks
}

/// In order of their first call, schema calls aside.
fn instances(calls: &[Call]) -> Vec<InstanceCalls> {
    let mut instances = BTreeMap::new();
    for call in calls.iter().filter(|call| call.phase != Phase::Schema) {
        let it = instances.entry(call.connection).or_insert(InstanceCalls {
            span: span(call),
            ..InstanceCalls::default()
        });
        it.span.end = it.span.end.max(span(call).end);
        it.validates |= call.phase == Phase::Validation;
        it.configured |= call.configured || call.phase == Phase::Configuration;
        it.plans |= call.phase == Phase::Planning || call.method.starts_with("Read");
        it.applies |= call.phase == Phase::Applying;
    }
    let mut instances: Vec<_> = instances.into_values().collect();
    instances.sort_by_key(|instance| instance.span.start);
    instances
}
