//! `--max-processes`: who waits for a process, and whose is never ended.

use futures_util::future::join_all;
use tokio::time::timeout;

use super::*;
use crate::{PlanningProof, Residents};

fn bounded(most: usize, stages: Stages, sure_to_plan: usize) -> Provider {
    bounded_by(most, stages, PlanningProof::new(sure_to_plan, false))
}

fn bounded_by(most: usize, stages: Stages, planning: Arc<PlanningProof>) -> Provider {
    let mut provider = Setup {
        stages,
        ..Setup::new()
    }
    .provider();
    provider.residents = Some(Residents::new(most, planning));
    provider
}

fn quiet() -> Arc<Fake> {
    Fake::new(|_, _| (SECOND, Vec::new()))
}

#[tokio::test(start_paused = true)]
async fn instances_take_turns_and_each_is_configured_as_before() {
    let (provider, began) = (bounded(2, Stages::PlanOnly, 0), Instant::now());
    let cores = join_all((0..6).map(async |number| {
        let core = Core::connect(&provider, &quiet());
        core.ask(CONFIGURE, &[number]).await;
        core.ask(READ, b"").await.unwrap();
        core
    }));
    let cores = cores.await;
    assert!(began.elapsed() >= 6 * SECOND);
    assert!(cores.iter().all(|it| it.fake.count(CONFIGURE) == 1));
    join_all([READ, READ_DATA].map(|method| cores[1].ask(method, b""))).await;
    let calls = cores[1].fake.calls.lock().clone();
    assert_eq!(
        (calls.len(), &calls[2]),
        (5, &(CONFIGURE, Bytes::from(vec![1])))
    );
}

#[tokio::test(start_paused = true)]
async fn a_process_that_holds_something_is_never_ended_and_keeps_nobody_waiting() {
    let (open, close) = ("OpenEphemeralResource", "CloseEphemeralResource");
    for (calls, evictions) in [
        (&[READ][..], 1),
        (&[open], 0),
        (&[open, open, close], 0),
        (&[open, close], 1),
        (&[APPLY], 0),
        (&[open, STOP, close], 0),
        (&[CONFIGURE], 0),
    ] {
        let provider = bounded(1, Stages::PlanOnly, 0);
        let first = Core::configured(&provider, &quiet()).await;
        for method in calls {
            first.ask(method, b"").await.unwrap();
        }
        Core::configured(&provider, &quiet()).await;
        assert_eq!(first.fake.releases.load(SeqCst), evictions, "{calls:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_planning_walk_of_an_apply_is_bounded() {
    let provider = bounded(1, Stages::PlanThenApply, 2);
    let mut cores = Vec::new();
    for _ in 0..4 {
        cores.push(Core::configured(&provider, &quiet()).await);
    }
    assert_eq!(releases(&cores), [1, 1, 0, 0]);
}

fn releases(cores: &[Core]) -> Vec<usize> {
    Vec::from_iter(cores.iter().map(|it| it.fake.releases.load(SeqCst)))
}

#[tokio::test(start_paused = true)]
async fn the_keys_of_a_for_each_are_bounded_while_they_plan_and_not_while_they_apply() {
    let (provider, mut cores) = (bounded(1, Stages::PlanThenApply, 1), Vec::new());
    for expected in [&[1, 1, 0][..], &[1, 1, 1, 0, 0, 0]] {
        let walk = [(); 3].map(|()| Core::connect(&provider, &quiet()));
        for core in walk {
            core.ask(CONFIGURE, b"").await;
            cores.push(core);
        }
        assert_eq!(releases(&cores), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_destroys_second_walk_is_bounded_as_far_as_the_refresh_has_found_objects() {
    let found = field(1, &encoded(&thing("a", 0)));
    let gone = field(1, &encoded(&rmpv::Value::Nil));
    // The third configuration's object is gone, so the later walks have two instances each.
    for (plans_twice, expected) in [(true, [1, 1, 0, 0]), (false, [0; 4])] {
        let provider = bounded_by(1, Stages::PlanThenApply, PlanningProof::new(3, plans_twice));
        let mut cores = Vec::new();
        for answer in [found.clone(), found.clone(), gone.clone()] {
            let fake = Fake::new(move |call, _| match call.method.unwrap().name() {
                READ => (SECOND, answer.clone()),
                _ => (SECOND, Vec::new()),
            });
            let core = Core::connect(&provider, &fake);
            core.ask(CONFIGURE, &[cores.len() as u8]).await;
            join_all([READ; 2].map(|method| core.ask(method, b""))).await;
            cores.push(core);
        }
        for _ in 0..4 {
            cores.push(Core::configured(&provider, &quiet()).await);
        }
        assert_eq!(releases(&cores[3..]), expected);
    }
}

/// Fails each Configure but the first with a status.
struct OneLogin(Arc<Fake>);

impl Layer for OneLogin {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match self.0.count(CONFIGURE) {
            0 => self.0.answer(call),
            _ => Box::pin(async { Answer::failure(grpc::Code::Internal, "the token is spent") }),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_status_of_a_second_configure_reaches_the_user() {
    let provider = bounded(1, Stages::PlanOnly, 0);
    let mut first = Core::connect(&provider, &quiet());
    let below = Arc::new(OneLogin(first.fake.clone()));
    first.top = stack(&provider, &first.state, first.fake.clone(), below);
    first.ask(CONFIGURE, b"").await;
    let _second = Core::configured(&provider, &quiet()).await;
    let answer = first.ask(READ, b"").await.unwrap();
    let text = String::from_utf8_lossy(&answer);
    assert!(text.contains("could not be configured again"), "{text}");
    assert!(
        text.contains("Internal desc = the token is spent"),
        "{text}"
    );
}

#[tokio::test(start_paused = true)]
async fn no_call_follows_a_configure_that_fails_the_second_time() {
    let (provider, calls) = (bounded(1, Stages::PlanOnly, 0), AtomicUsize::new(0));
    let fake = Fake::new(move |_, _| match calls.fetch_add(1, SeqCst) {
        0 => (SECOND, Vec::new()),
        _ => (SECOND, error(CONFIGURE)),
    });
    let first = Core::configured(&provider, &fake).await;
    let _second = Core::configured(&provider, &quiet()).await;
    // The call that caused it is cancelled meanwhile.
    assert!(timeout(SECOND, first.ask(READ, b"")).await.is_err());
    for _ in 0..2 {
        let answer = first.ask(READ, b"").await.unwrap();
        assert_eq!(method(READ).diagnostics(&answer).count(), 2);
    }
    assert_eq!((fake.count(CONFIGURE), fake.count(READ)), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn ctrl_c_ends_the_wait_for_a_process() {
    let provider = bounded(1, Stages::PlanOnly, 0);
    let [first, second] = [(); 2].map(|()| Core::connect(&provider, &quiet()));
    let (.., held, ()) = tokio::join!(
        first.ask(CONFIGURE, b""),
        second.ask(CONFIGURE, b""),
        async {
            tokio::time::sleep(SECOND / 2).await;
            provider.run.walks.interrupt();
        }
    );
    assert_eq!((held, second.fake.count(CONFIGURE)), (None, 0));
}
