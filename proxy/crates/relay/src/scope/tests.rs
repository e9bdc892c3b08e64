//! Waiting for a slow `state pull`, on a paused clock.

use tokio::time::{Instant, sleep};

use super::*;

/// One run, whose pull takes `pull` seconds, and whose providers ask one after the other with these
/// deadlines. Tells who got the state, how many pulls there were and how long core waited.
async fn run(pull: u64, deadlines: &[u64]) -> (Vec<bool>, usize, u64) {
    let (events, mut asked) = mpsc::channel(8);
    let scope = Scope {
        configured: Ok(BTreeSet::new()),
        imports: false,
        state_is_remote: true,
        state: OnceCell::new(),
        reading: None.into(),
        objects: OnceCell::new(),
        events: events.downgrade(),
    };
    let outlet = tokio::spawn(async move {
        let mut pulls = 0;
        while let Some(Event::ReadState(_, reply)) = asked.recv().await {
            pulls += 1;
            tokio::spawn(async move {
                sleep(Duration::from_secs(pull)).await;
                let _ = reply.send(Ok(StateSummary::default()));
            });
        }
        pulls
    });
    let (began, mut got) = (Instant::now(), Vec::new());
    for deadline in deadlines {
        got.push(scope.state(Duration::from_secs(*deadline)).await.is_ok());
    }
    let waited = began.elapsed().as_secs();
    drop(events);
    (got, outlet.await.unwrap(), waited)
}

#[tokio::test(start_paused = true)]
async fn each_provider_waits_by_its_own_deadline_for_the_one_pull() {
    assert_eq!(run(4, &[1, 10, 1]).await, (vec![false, true, true], 1, 4));
    assert_eq!(run(9, &[2, 1]).await, (vec![false, false], 1, 3));
}
