//! One provider's reads ahead in flight, and the switch that ends reading ahead for it.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

/// APIs count requests by the second, so a read weighs on others for this long after its end.
const AFTERMATH: Duration = Duration::from_secs(1);
/// A read ahead may hang on something that core does only after its own read.
const LONGEST_DRAIN: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct AheadLoad {
    /// No further read ahead begins.
    pub halted: CancellationToken,
    /// How many are in flight, and when the last one ended.
    load: watch::Sender<(usize, Option<Instant>)>,
}

pub struct ReadInFlight<'a>(&'a AheadLoad);

impl AheadLoad {
    pub fn begin(&self) -> ReadInFlight<'_> {
        self.load.send_modify(|(count, _)| *count += 1);
        ReadInFlight(self)
    }

    /// Whether reads ahead may have weighed on a call that began then.
    pub fn was_beside(&self, began: Instant) -> bool {
        let (count, ended) = *self.load.borrow();
        count > 0 || ended.is_some_and(|ended| ended + AFTERMATH > began)
    }

    pub async fn drained(&self) {
        let mut load = self.load.subscribe();
        drop(timeout(LONGEST_DRAIN, load.wait_for(|(count, _)| *count == 0)).await);
        sleep(AFTERMATH).await;
    }
}

impl Drop for ReadInFlight<'_> {
    fn drop(&mut self) {
        (self.0.load).send_modify(|load| *load = (load.0 - 1, Some(Instant::now())));
    }
}
