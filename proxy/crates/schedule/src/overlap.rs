//! How many changes a service gets at once, after it has refused one for overlapping another.

use crate::quota::FIRST_SLOTS;

/// Each change that ends allows so many more.
const RECOVERY: f64 = 0.1;

#[derive(Default)]
pub struct Overlap {
    most: Option<f64>,
}

impl Overlap {
    /// Never below what core would send: most such refusals are about one object, not the service.
    pub fn refused(&mut self, running: f64) {
        let most = self.most.unwrap_or(running).min(running);
        self.most = Some((most / 2.0).max(FIRST_SLOTS));
    }

    pub fn ended(&mut self) {
        self.most = self.most.map(|most| most + RECOVERY);
    }

    pub fn has_room(&self, running: f64) -> bool {
        self.most.is_none_or(|most| running + 1.0 <= most)
    }
}
