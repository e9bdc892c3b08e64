//! What a plan reads or an apply changes, and how its provider retries.

use fastrand::Rng;
use tfrelay_schedule::Work;

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub count: usize,
    pub service: usize,
    /// One after the other, for each read.
    pub requests: usize,
    /// That of the last request, if it is another.
    pub last_service: Option<usize>,
    /// The index of an earlier block, all of whose instances core reads first.
    pub after: Option<usize>,
    /// A data source is never read ahead.
    pub is_data: bool,
    /// The provider reads one at a time.
    pub is_locked: bool,
    /// Seconds between a change's requests, in which it waits for the cloud to finish.
    pub pause: f64,
}

impl Block {
    /// Of a request, by how many its read has left to make.
    pub fn service_of(&self, left: usize) -> usize {
        self.last_service
            .filter(|_| left == 1)
            .unwrap_or(self.service)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Aws,
    Azure,
    Google,
}

impl Provider {
    /// How long it sleeps after a request's so-manieth refusal. None if it gives up.
    pub fn back_off(
        self,
        refusals: i32,
        since_first: f64,
        retry_after: f64,
        dice: &mut Rng,
    ) -> Option<f64> {
        match self {
            Self::Aws => (refusals < 25).then(|| (dice.f64() * 2f64.powi(refusals)).min(300.0)),
            Self::Azure if retry_after > 0.0 => (since_first < 300.0).then_some(retry_after),
            Self::Azure => (since_first < 300.0).then(|| 2f64.powi(refusals - 1).min(61.0)),
            Self::Google => {
                let (wait, _) = (1..refusals).fold((0.5, 0.5), |(a, b), _| (a + b, a));
                (since_first + wait < 120.0).then_some(wait)
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Stack {
    pub work: Work,
    pub provider: Provider,
    pub blocks: Vec<Block>,
}

impl Stack {
    pub fn reads_ahead(&self, block: &Block) -> bool {
        self.work == Work::Reads && !block.is_data
    }
}
