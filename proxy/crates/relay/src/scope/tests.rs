//! Waiting for a slow `state pull`, on a paused clock.

use tfrelay_cache::StoreSettings;
use tfrelay_workspace::StateSource;
use tokio::time::{Instant, sleep};

use super::*;

/// One run, whose pull takes `pull` seconds, and whose providers ask one after the other with these
/// deadlines. Tells who got the state, how many pulls there were and how long core waited.
async fn run(store: &Arc<Store>, pull: u64, deadlines: &[u64]) -> (Vec<bool>, usize, u64) {
    let (events, mut asked) = mpsc::channel(8);
    let scope = Scope {
        configured: Ok(BTreeSet::new()),
        imports: false,
        state_is_remote: true,
        state: OnceCell::new(),
        reading: None.into(),
        objects: OnceCell::new(),
        pull_timeout: StatePullTimeout::new(Some(store.clone()), &StateSource::Empty),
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

fn store(directory: &tempfile::TempDir) -> Arc<Store> {
    let settings = StoreSettings {
        directory: directory.path().into(),
        size_limit: 1 << 30,
        secret: Some("secret".into()),
        key_file: None,
        remote: None,
        remote_read_only: false,
    };
    Store::open(settings, 0).unwrap()
}

#[tokio::test(start_paused = true)]
async fn each_provider_waits_by_its_own_deadline_for_the_one_pull() {
    let directory = tempfile::tempdir().unwrap();
    let store = store(&directory);
    for _ in 0..2 {
        let outcome = run(&store, 4, &[1, 10, 1]).await;
        assert_eq!(outcome, (vec![false, true, true], 1, 4));
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_pull_is_tried_ever_more_rarely_until_it_is_in_time() {
    let directory = tempfile::tempdir().unwrap();
    let (store, mut tried) = (store(&directory), Vec::new());
    for number in 1..=54 {
        let (got, pulls, waited) = run(&store, 9, &[2, 1]).await;
        assert_eq!((got, waited), (vec![false; 2], 3 * pulls as u64));
        tried.extend((pulls > 0).then_some(number));
    }
    assert_eq!(tried, [1, 3, 6, 11, 20, 37, 54]);

    // A larger schema is worth a longer wait, and one pull in time wipes the slate.
    assert_eq!(run(&store, 9, &[10]).await, (vec![true], 1, 9));
    assert_eq!(run(&store, 1, &[2]).await, (vec![true], 1, 1));
}
