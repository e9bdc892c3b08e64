//! The connection's state, and what the layers do that need no state file.

use futures_util::future::join_all;
use tfrelay_profile::{Command, Fallback};
use tfrelay_wire::Role;
use tfrelay_wire::grpc::Code;
use tokio::time::{sleep, timeout};

use super::*;
use crate::layers::ForwardLayer;
use crate::route::Route;
use crate::state::Walk;

/// Which of three instances are proven to plan after these calls.
async fn planning(stages: Stages, calls: &[(usize, &str)]) -> [bool; 3] {
    let provider = Setup {
        stages,
        ..Setup::new()
    }
    .provider();
    let cores = [(); 3].map(|()| Core::connect(&provider, &Fake::echoing()));
    for (index, name) in calls {
        cores[*index].ask(name, b"").await;
    }
    cores.map(|core| core.state.walk() == Walk::Planning)
}

#[tokio::test(start_paused = true)]
async fn an_instance_plans_only_as_far_as_can_be_proven() {
    let between = async |stages, call| {
        planning(
            stages,
            &[
                (0, CONFIGURE),
                (1, CONFIGURE),
                call,
                (2, CONFIGURE),
                (2, PLAN),
                (0, STOP),
            ],
        )
        .await
    };
    let apply = Stages::PlanThenApply;
    assert_eq!(between(apply, (1, PLAN)).await, [true, false, false]);
    assert_eq!(between(apply, (0, PLAN)).await, [true, true, false]);
    assert_eq!(between(apply, (1, READ)).await, [true, true, false]);
    assert_eq!(between(Stages::PlanOnly, (1, PLAN)).await, [true; 3]);
    assert_eq!(between(Stages::Other, (1, READ)).await, [false; 3]);
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_stops_every_connection_but_those_of_a_test() {
    for (stages, is_stopped) in [(Stages::PlanThenApply, true), (Stages::Other, false)] {
        let provider = Setup {
            stages,
            ..Setup::new()
        }
        .provider();
        provider.run.walks.interrupt();
        let later = Core::connect(&provider, &Fake::echoing());
        assert_eq!(later.state.stopped.is_cancelled(), is_stopped);
    }
}

#[tokio::test(start_paused = true)]
async fn records_what_was_called_and_for_how_long_even_if_it_is_cancelled() {
    let core = Core::connect(&Setup::new().provider(), &Fake::echoing());
    let _ = timeout(SECOND / 4, core.ask(READ, b"")).await;
    core.ask(CONFIGURE, b"").await;
    core.ask(READ, &field(1, b"thing")).await;
    let summary = |call: profile::Call| {
        (
            call.type_name,
            call.configured,
            call.duration_us,
            call.status,
        )
    };
    assert_eq!(
        Vec::from_iter(core.recorded(READ).into_iter().map(summary)),
        [
            ("".into(), false, 250_000, Code::Cancelled as u32),
            ("thing".into(), true, 1_000_000, 0)
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn core_hears_of_the_types_in_use_alone_unless_the_schema_failed() {
    let (schema, names) = ("GetProviderSchema", ["thing", "unused"]);
    let core = Core::connect(&Setup::new().bare_provider(), &Fake::echoing());
    let schemas = names.map(schema_of);
    let failed = [schema_of("unused"), error(schema)].concat();
    assert_eq!(core.ask(schema, &failed).await.unwrap(), failed);
    assert_eq!(
        core.ask(schema, &schemas.concat()).await.unwrap(),
        schemas[0]
    );
    assert!(core.state.asked_for_schema());
    let identities = names.map(|name| field(1, &field(1, name.as_bytes())));
    let served = core
        .ask("GetResourceIdentitySchemas", &identities.concat())
        .await;
    assert_eq!(served.unwrap(), identities[0]);
    assert_eq!(
        core.ask("GetMetadata", &schemas[1]).await.unwrap(),
        schemas[1]
    );
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_is_gone_is_unavailable() {
    let provider = Arc::new(Setup::new().provider());
    let state = ConnectionState::new(1, &provider.run.walks);
    let (api, route) = (provider.run.api.clone(), Route::new(provider, state).into());
    let layer = ForwardLayer {
        route,
        connection: 1,
        api,
    };
    let response = layer.answer(call(READ, b"")).await.into_response();
    assert_eq!(grpc::code(&response), Some(Code::Unavailable));
}

/// How many of two equal validations reach the provider after so many Configure calls.
async fn validations_forwarded(configures: usize, configure_fails: bool) -> usize {
    let (directory, mut provider) = (tempfile::tempdir().unwrap(), Setup::new().provider());
    let (path, options) = (directory.path(), Default::default());
    provider.cache =
        tfrelay_cache::testing::provider_cache(path, &provider.address, Command::Plan, &options);
    let fake = Fake::new(move |call, _| match call.role() {
        Role::Configure if configure_fails => (SECOND, error(CONFIGURE)),
        _ => (SECOND, Vec::new()),
    });
    let (core, request) = (
        Core::connect(&provider, &fake),
        validation("thing", &object([])),
    );
    for name in [
        &[VALIDATE][..],
        &vec![CONFIGURE; configures],
        &[VALIDATE; 2],
    ]
    .concat()
    {
        core.ask(name, &request).await;
    }
    fake.count(VALIDATE) - 1
}

#[tokio::test(start_paused = true)]
async fn a_cached_answer_holds_for_one_sound_configuration() {
    assert_eq!(validations_forwarded(0, false).await, 0);
    assert_eq!(validations_forwarded(1, false).await, 1);
    assert_eq!(validations_forwarded(1, true).await, 2);
    assert_eq!(validations_forwarded(2, false).await, 2);
}

/// How many reach the provider of two reads at once and one later.
async fn reads_forwarded(reads: [(&str, &str); 3], answer: &[u8], stages: Stages) -> usize {
    let chosen = Selection::new(vec!["who*".into()], vec!["whose".into()]);
    let setup = Setup {
        stages,
        ..Setup::new()
    }
    .with(|options| options.merge_reads = chosen);
    let given = answer.to_vec();
    let fake = Fake::new(move |call, _| match call.role() {
        Role::Configure => (SECOND, Vec::new()),
        _ => (SECOND, given.clone()),
    });
    let core = Core::configured(&setup.provider(), &fake).await;
    let read = async |(type_name, name)| {
        let request = validation(type_name, &thing(name, 0));
        assert_eq!(core.ask(READ_DATA, &request).await.unwrap(), answer);
    };
    join_all([reads[0], reads[1]].map(&read)).await;
    read(reads[2]).await;
    fake.count(READ_DATA)
}

#[tokio::test(start_paused = true)]
async fn equal_reads_of_a_named_type_share_a_good_answer_while_planning() {
    let (good, plan, equal) = (&field(1, b"state"), Stages::PlanOnly, [("who", "a"); 3]);
    assert_eq!(reads_forwarded(equal, good, plan).await, 1);
    let differing = [("who", "a"), ("who", "b"), ("whom", "a")];
    for reads in [differing, [("http", "a"); 3], [("whose", "a"); 3]] {
        assert_eq!(reads_forwarded(reads, good, plan).await, 3);
    }
    assert_eq!(reads_forwarded(equal, &error(READ_DATA), plan).await, 3);
    assert_eq!(reads_forwarded(equal, good, Stages::Other).await, 3);
}

/// Its provider finds the word `bad` invalid, and says how long the request was.
fn splitting() -> Core {
    let chosen = Selection::new(vec!["*".into()], vec!["excepted".into()]);
    let fake = Fake::new(|call, _| {
        let request = call.message().unwrap();
        let is_bad = request.windows(3).any(|word| word == b"bad");
        let error = method(VALIDATE).error_answer(&request.len().to_string(), "");
        (SECOND, error.filter(|_| is_bad).unwrap_or_default())
    });
    Core::connect(
        &Setup::new().with(|it| it.split_sets = chosen).provider(),
        &fake,
    )
}

async fn validate(
    core: &Core,
    type_name: &str,
    word: &str,
) -> (Option<Bytes>, Option<profile::Split>) {
    let answer = core
        .ask(VALIDATE, &validation(type_name, &thing(word, 1000)))
        .await;
    (answer, core.recorded(VALIDATE).pop().unwrap().split)
}

#[tokio::test(start_paused = true)]
async fn the_provider_sees_only_pieces_of_a_chosen_type() {
    let core = splitting();
    let record = validate(&core, "thing", "good").await.1.unwrap();
    assert_eq!((record.fallback, record.sets[0].elements), (None, 1000));
    assert!(record.pieces > 10);
    assert_eq!(core.fake.count(VALIDATE), record.pieces as usize);
    assert!(validate(&core, "excepted", "good").await.1.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_diagnostic_comes_from_the_whole_and_the_type_is_not_cut_again() {
    let core = splitting();
    let (answer, record) = validate(&core, "thing", "bad").await;
    let length = validation("thing", &thing("bad", 1000)).len().to_string();
    assert_eq!(
        answer.unwrap(),
        method(VALIDATE).error_answer(&length, "").unwrap()
    );
    assert_eq!(record.unwrap().fallback, Some(Fallback::Diagnostic));

    let before = core.fake.count(VALIDATE);
    let record = validate(&core, "thing", "good").await.1.unwrap();
    assert_eq!(
        (record.fallback, record.pieces),
        (Some(Fallback::Earlier), 0)
    );
    assert_eq!(core.fake.count(VALIDATE), before + 1);
    assert_eq!(
        validate(&core, "other", "good").await.1.unwrap().fallback,
        None
    );
}

#[tokio::test(start_paused = true)]
async fn a_stop_among_the_pieces_ends_the_call_without_sending_the_whole() {
    let (core, began) = (splitting(), Instant::now());
    let ((answer, _), ()) = tokio::join!(validate(&core, "thing", "good"), async {
        sleep(SECOND / 2).await;
        core.state.stopped.cancel()
    });
    assert_eq!((answer, began.elapsed()), (None, SECOND / 2));
    assert!(
        core.fake
            .calls
            .lock()
            .iter()
            .all(|call| call.1.len() < 2000)
    );
}
