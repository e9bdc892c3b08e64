//! One test for each input of the key, and for each rule of what is stored.

use std::path::Path;
use std::time::SystemTime;

use tfrelay_platform::Environment;
use tfrelay_profile::CacheOutcome::{Differed, Hit, Live, Merged, Miss, Verified};
use tfrelay_profile::{Command, Selection};
use tfrelay_wire::testing::{field, object, validation};

use super::*;
use crate::{CacheOptions, Store, StoreSettings};

const AWS: &str = "registry.opentofu.org/hashicorp/aws";

/// A run that makes one call.
#[derive(Clone)]
struct Run {
    address: &'static str,
    secret: &'static str,
    package: &'static str,
    protocol: Protocol,
    method: &'static str,
    request: Bytes,
    configure: Option<Bytes>,
    command: &'static str,
    variables: Vec<(&'static str, &'static str)>,
    options: CacheOptions,
    answer: Vec<u8>,
}

fn request(type_name: &str, text: &str) -> Bytes {
    validation(type_name, &object([("text", text.into())]))
}

fn unconfigured() -> Run {
    Run {
        address: "host/space/name",
        secret: "secret",
        package: "h1:one",
        protocol: Protocol::Six,
        method: "ValidateListResourceConfig",
        request: request("thing", "file"),
        configure: None,
        command: "plan",
        variables: vec![("MODE", "a"), ("API_TOKEN", "first-token")],
        options: trusting("*"),
        answer: Vec::new(),
    }
}

fn trusting(glob: &str) -> CacheOptions {
    CacheOptions {
        trusted: Selection::new(vec![glob.into()], Vec::new()),
        ..CacheOptions::default()
    }
}

fn by_default(run: Run) -> Run {
    let options = CacheOptions::default();
    Run { options, ..run }
}

fn schema_of(address: &'static str) -> Run {
    Run {
        address,
        method: "GetProviderSchema",
        request: Bytes::new(),
        ..unconfigured()
    }
}

fn configured() -> Run {
    Run {
        configure: Some(request("1.15.5", "settings")),
        ..unconfigured()
    }
}

fn planned() -> Run {
    let options = CacheOptions {
        plan_types: vec!["th*".into()],
        ..CacheOptions::default()
    };
    Run {
        method: "PlanResourceChange",
        options,
        ..configured()
    }
}

fn diagnostic(severity: u8, summary: &str) -> Vec<u8> {
    field(
        1,
        &[&[8, severity][..], &field(2, summary.as_bytes())].concat(),
    )
}

impl Run {
    fn open(&self, root: &Path) -> Option<(Arc<ProviderCache>, CacheRequest)> {
        let settings = StoreSettings {
            directory: root.join("cache"),
            size_limit: 1 << 30,
            secret: Some(self.secret.into()),
            key_file: None,
            remote: None,
            remote_read_only: false,
        };
        let environment = Environment::from_iter(self.variables.clone());
        let cache = Cache::new(
            Store::open(settings, 1 << 20).unwrap(),
            &self.options,
            Command::named(self.command),
            root,
            &environment,
        );
        let provider = ProviderCache::new(&cache, &self.address.into(), self.package)?;
        let find = |protocol: Protocol, name| {
            Method::find(
                protocol,
                &format!("/tfplugin{}.Provider/{name}", protocol as u8),
            )
        };
        let configure = find(Protocol::Six, "ConfigureProvider").unwrap();
        let configuration = self.configure.as_ref().map(|request| {
            provider
                .configuration(configure, request)
                .unwrap_or(ConfigurationKey(blake3::hash(b"not in a plan")))
        });
        let method = find(self.protocol, self.method).unwrap();
        let request = self.request.clone();
        Some((
            provider,
            CacheRequest {
                protocol: self.protocol,
                method,
                request,
                configuration,
                provider_running: true,
            },
        ))
    }

    async fn ask(&self, root: &Path) -> (CacheOutcome, Option<MissReason>) {
        let Some((provider, call)) = self.open(root) else {
            return (Live, None);
        };
        let (answer, lookup) = provider
            .answer(call, async { (grpc::answer(&self.answer), Duration::ZERO) })
            .await;
        assert_eq!(
            matches!(answer, CacheAnswer::Stored(_)),
            lookup.outcome.is_cached()
        );
        provider.finish();
        provider.cache.finish().await;
        (lookup.outcome, lookup.miss)
    }

    async fn twice(&self) -> CacheOutcome {
        let root = tempfile::tempdir().unwrap();
        self.ask(root.path()).await;
        self.ask(root.path()).await.0
    }
}

/// Why the run misses after `change`, given that it hit before.
async fn miss_after(mut run: Run, change: impl FnOnce(&mut Run, &Path)) -> Option<MissReason> {
    let root = tempfile::tempdir().unwrap();
    assert_eq!(
        run.ask(root.path()).await,
        (Miss, Some(MissReason::NewPackage))
    );
    assert_eq!(run.ask(root.path()).await, (Hit, None));
    change(&mut run, root.path());
    run.ask(root.path()).await.1
}

macro_rules! misses {
    ($($name:ident: $run:expr, $change:expr => $reason:expr;)*) => {$(
        #[tokio::test]
        async fn $name() {
            use MissReason::*;
            assert_eq!(miss_after($run, $change).await, Some($reason));
        }
    )*};
}

misses! {
    another_package_misses: unconfigured(), |run, _| run.package = "h1:two" => NewPackage;
    another_protocol_misses: unconfigured(), |run, _| run.protocol = Protocol::Five => NewRequest;
    another_method_misses: unconfigured(), |run, _| run.method = "ValidateResourceConfig" => NewRequest;
    another_type_misses: unconfigured(), |run, _| run.request = request("other", "file") => NewRequest;
    another_value_misses: unconfigured(), |run, _| run.request = request("thing", "other") => NewRequest;
    other_client_capabilities_miss: planned(),
        |run, _| run.request = [&run.request[..], &field(7, &[16, 1])].concat().into() => NewRequest;
    another_variable_misses: unconfigured(), |run, _| run.variables[0].1 = "b" => Environment(vec!["MODE".into()]);
    another_credential_misses_once_configured: configured(),
        |run, _| run.variables[1].1 = "second-token" => Environment(vec!["API_TOKEN".into()]);
    a_new_file_misses: unconfigured(), |_, root| std::fs::write(root.join("file"), "").unwrap() => Paths;
    configuring_misses: unconfigured(), |run, _| *run = configured() => NewRequest;
    another_configuration_misses: configured(), |run, _| run.configure = Some(request("1.15.5", "other")) => Configuration;
    another_core_version_misses: configured(), |run, _| run.configure = Some(request("1.5.7", "settings")) => Configuration;
    a_file_of_the_configuration_misses: planned(), |_, root| std::fs::write(root.join("settings"), "").unwrap() => Configuration;
    another_secret_misses: unconfigured(), |run, _| run.secret = "other" => OtherKey;
    a_damaged_entry_misses: unconfigured(), |run, root| rewrite(run, root, |_| b"tfrelay\x02".to_vec()) => Damaged;
    a_schema_expires_after_a_week: Run { method: "GetProviderSchema", ..unconfigured() }, |run, root| age(run, root, 169) => Expired;
    validation_expires_after_a_day: unconfigured(), |run, root| age(run, root, 25) => Expired;
    a_plan_expires_after_an_hour: planned(), |run, root| age(run, root, 2) => Expired;
}

fn key_of(provider: &Arc<ProviderCache>, call: &CacheRequest) -> AnswerKey {
    let (kind, retention) = provider.cache.policy.of(&provider.address, call).unwrap();
    provider.key(call.clone(), kind, retention).unwrap().key
}

fn rewrite(run: &Run, root: &Path, content: impl FnOnce(AnswerKey) -> Vec<u8>) {
    let (provider, call) = run.open(root).unwrap();
    let key = key_of(&provider, &call);
    provider
        .cache
        .store
        .disk
        .as_ref()
        .unwrap()
        .write(&key.entry.name, &content(key));
}

fn aged(key: AnswerKey, hours: u64) -> CacheEntry {
    CacheEntry {
        created: SystemTime::now() - Duration::from_hours(hours),
        ..CacheEntry::new(Bytes::new(), Duration::ZERO, key.paths)
    }
}

fn age(run: &Run, root: &Path, hours: u64) {
    rewrite(run, root, |key| aged(key, hours).seal(&key.entry).unwrap());
}

#[tokio::test]
async fn another_credential_or_a_younger_entry_still_hits() {
    assert_eq!(
        miss_after(unconfigured(), |run, _| run.variables[1].1 = "second-token").await,
        None
    );
    assert_eq!(
        miss_after(unconfigured(), |run, root| age(run, root, 23)).await,
        None
    );
}

#[tokio::test]
async fn configured_calls_are_live_outside_plan() {
    assert_eq!(
        Run {
            command: "apply",
            ..unconfigured()
        }
        .twice()
        .await,
        Hit
    );
    assert_eq!(
        Run {
            command: "apply",
            ..configured()
        }
        .twice()
        .await,
        Live
    );
    assert_eq!(
        Run {
            command: "apply",
            ..planned()
        }
        .twice()
        .await,
        Live
    );
}

#[tokio::test]
async fn a_providers_own_block_is_validated_live_before_state_is_written() {
    let run = Run {
        method: "ValidateProviderConfig",
        request: Bytes::new(),
        ..unconfigured()
    };
    assert_eq!(run.twice().await, Hit);
    for command in ["apply", "destroy", "refresh", "import", "test"] {
        let run = Run {
            command,
            ..run.clone()
        };
        assert_eq!(run.twice().await, Live, "{command}");
    }
}

#[tokio::test]
async fn by_default_only_the_walks_of_one_plan_share_the_validation_of_a_providers_block() {
    for (command, second) in [("plan", Merged), ("apply", Live)] {
        let run = by_default(Run {
            method: "ValidateProviderConfig",
            request: Bytes::new(),
            command,
            ..unconfigured()
        });
        assert_eq!(run.twice().await, Live);
        let root = tempfile::tempdir().unwrap();
        let (provider, call) = run.open(root.path()).unwrap();
        for expected in [Live, second] {
            let live = async { (grpc::answer(&[]), Duration::ZERO) };
            let (_, lookup) = provider.answer(call.clone(), live).await;
            assert_eq!(lookup.outcome, expected, "{command}");
        }
    }
}

#[tokio::test]
async fn a_warning_that_quotes_a_jobs_token_is_not_stored() {
    let variables = vec![("CI_JOB_TOKEN", "glcbt-0123456789")];
    let run = Run {
        variables,
        answer: diagnostic(2, "glcbt-0123456789 is old"),
        ..configured()
    };
    assert_eq!(run.twice().await, Miss);
}

#[tokio::test]
async fn plans_are_live_without_the_opt_in() {
    assert_eq!(
        Run {
            request: request("other", "a"),
            ..planned()
        }
        .twice()
        .await,
        Live
    );
    assert_eq!(
        Run {
            options: CacheOptions::default(),
            ..planned()
        }
        .twice()
        .await,
        Live
    );
    assert_eq!(
        Run {
            method: "ReadResource",
            ..planned()
        }
        .twice()
        .await,
        Live
    );
}

#[tokio::test]
async fn excluded_providers_and_types_are_live() {
    for pattern in ["name", "space/name", "host/space/name", "thi*"] {
        let mut run = unconfigured();
        run.options.excluded.push(pattern.into());
        assert_eq!(run.twice().await, Live, "{pattern}");
    }
}

#[tokio::test]
async fn warnings_are_stored_unless_they_quote_a_credential() {
    let answering = |answer| Run {
        answer,
        ..unconfigured()
    };
    assert_eq!(answering(diagnostic(2, "old")).twice().await, Hit);
    assert_eq!(
        answering(diagnostic(2, "first-token is old")).twice().await,
        Miss
    );
    assert_eq!(answering(diagnostic(1, "wrong")).twice().await, Miss);
}

#[tokio::test]
async fn nothing_is_stored_when_a_file_changes_during_the_call() {
    let root = tempfile::tempdir().unwrap();
    let (run, file) = (unconfigured(), root.path().join("file"));
    let (provider, call) = run.open(root.path()).unwrap();
    let live = async {
        std::fs::write(&file, "").unwrap();
        (grpc::answer(&[]), Duration::ZERO)
    };
    provider.answer(call, live).await;
    provider.finish();
    provider.cache.finish().await;
    std::fs::remove_file(&file).unwrap();
    assert_eq!(run.ask(root.path()).await.0, Miss);
}

#[tokio::test(start_paused = true)]
async fn equal_calls_in_flight_share_an_answer_but_not_an_error() {
    for (answer, expected) in [
        (Vec::new(), [Miss, Merged]),
        (diagnostic(1, "wrong"), [Live, Miss]),
    ] {
        let root = tempfile::tempdir().unwrap();
        let (provider, call) = unconfigured().open(root.path()).unwrap();
        let ask = || {
            provider.answer(call.clone(), async {
                tokio::time::sleep(Duration::from_secs(1)).await;
                (grpc::answer(&answer), Duration::ZERO)
            })
        };
        let (first, second) = tokio::join!(ask(), ask());
        let mut outcomes = [first.1.outcome, second.1.outcome];
        outcomes.sort();
        assert_eq!(outcomes, expected);
    }
}

#[tokio::test]
async fn verifying_compares_values_and_evicts_what_differs() {
    let root = tempfile::tempdir().unwrap();
    let (one, two) = (diagnostic(2, "one"), diagnostic(2, "two"));
    let mut run = Run {
        answer: [&one[..], &two].concat(),
        ..unconfigured()
    };
    run.ask(root.path()).await;
    run.options.verify = true;
    run.answer = [&two[..], &one].concat();
    assert_eq!(run.ask(root.path()).await.0, Verified);
    run.answer = diagnostic(1, "too late");
    assert_eq!(run.ask(root.path()).await.0, Differed);
    assert_eq!(unconfigured().ask(root.path()).await.0, Miss);
}

#[tokio::test]
async fn a_run_does_not_store_again_what_it_evicted() {
    let root = tempfile::tempdir().unwrap();
    let mut run = unconfigured();
    run.ask(root.path()).await;
    run.options.verify = true;
    let (provider, call) = run.open(root.path()).unwrap();
    for expected in [Differed, Miss] {
        let live = async { (grpc::answer(&diagnostic(2, "new")), Duration::ZERO) };
        let (_, lookup) = provider.answer(call.clone(), live).await;
        assert_eq!(lookup.outcome, expected);
    }
    provider.finish();
    provider.cache.finish().await;
    assert_eq!(unconfigured().ask(root.path()).await.0, Miss);
}

#[tokio::test]
async fn an_entry_expires_in_memory_too() {
    for (hours, expected) in [(23, Hit), (25, Miss)] {
        let root = tempfile::tempdir().unwrap();
        let (provider, call) = unconfigured().open(root.path()).unwrap();
        let key = key_of(&provider, &call);
        let (in_memory, entry) = (provider.cache.tiers.in_memory(key).await, aged(key, hours));
        provider.cache.store.memory.insert(in_memory, entry).await;
        let live = async { (grpc::answer(&[]), Duration::ZERO) };
        assert_eq!(provider.answer(call, live).await.1.outcome, expected);
        provider.finish();
        provider.cache.finish().await;
    }
}

#[tokio::test]
async fn a_configured_providers_schema_is_live() {
    let method = "GetProviderSchema";
    for (run, expected) in [(unconfigured(), Hit), (configured(), Live)] {
        assert_eq!(Run { method, ..run }.twice().await, expected);
    }
}

#[tokio::test]
async fn by_default_only_a_known_providers_schema_outlasts_the_run() {
    let on_aws = |run| Run {
        address: AWS,
        ..run
    };
    for (run, expected) in [
        (schema_of(AWS), Hit),
        (schema_of("registry.opentofu.org/fork/aws"), Live),
        (on_aws(unconfigured()), Live),
        (on_aws(configured()), Live),
    ] {
        assert_eq!(by_default(run).twice().await, expected);
    }
}

#[tokio::test]
async fn a_default_run_gets_only_a_known_schema_from_a_trusting_one() {
    for (run, expected) in [
        (schema_of(AWS), Hit),
        (schema_of("host/space/name"), Live),
        (unconfigured(), Live),
    ] {
        let root = tempfile::tempdir().unwrap();
        run.ask(root.path()).await;
        assert_eq!(by_default(run).ask(root.path()).await.0, expected);
    }
}

#[tokio::test]
async fn a_known_schema_follows_the_package_and_not_the_job() {
    let job = |run: &mut Run, _: &Path| run.variables = vec![("TF_VAR_a", "1"), ("JOB", "2")];
    assert_eq!(miss_after(schema_of(AWS), job).await, None);
    let upgraded = miss_after(schema_of(AWS), |run, _| run.package = "h1:two");
    assert_eq!(upgraded.await, Some(MissReason::NewPackage));
}

#[tokio::test]
async fn trust_in_a_type_covers_its_validation_and_not_the_schema() {
    for (options, expected) in [
        (trusting("name"), [Hit, Hit]),
        (trusting("thi*"), [Hit, Live]),
        (planned().options, [Hit, Live]),
        (trusting("other"), [Live, Live]),
    ] {
        let runs = [unconfigured(), schema_of("host/space/name")];
        for (mut run, expected) in runs.into_iter().zip(expected) {
            run.options = options.clone();
            assert_eq!(run.twice().await, expected);
        }
    }
}

#[tokio::test]
async fn a_command_shares_a_validation_until_something_may_have_changed() {
    let root = tempfile::tempdir().unwrap();
    let (provider, validate) = by_default(configured()).open(root.path()).unwrap();
    let ask = async |name| {
        let method = Method::named(name).unwrap();
        let call = CacheRequest {
            method,
            ..validate.clone()
        };
        let live = async { (grpc::answer(&[]), Duration::ZERO) };
        provider.answer(call, live).await.1.outcome
    };
    let validate = "ValidateResourceConfig";
    assert_eq!(ask(validate).await, Live);
    for (between, expected) in [
        ("PlanResourceChange", Merged),
        ("ReadDataSource", Live),
        ("OpenEphemeralResource", Live),
    ] {
        ask(between).await;
        assert_eq!(ask(validate).await, expected, "{between}");
    }
    std::fs::write(root.path().join("file"), "").unwrap();
    assert_eq!([ask(validate).await, ask(validate).await], [Live, Merged]);
    provider.finish();
    provider.cache.finish().await;
    assert!(!root.path().join("cache").exists());
}

#[test]
fn a_process_is_needed_for_whatever_is_never_stored() {
    let root = tempfile::tempdir().unwrap();
    for (address, command, glob, expected) in [
        (AWS, "validate", "other", true),
        (AWS, "validate", "aws_*", true),
        (AWS, "validate", "aws", false),
        (AWS, "show", "other", false),
        ("host/space/name", "show", "other", true),
        ("host/space/name", "show", "*", false),
    ] {
        let options = trusting(glob);
        let run = Run {
            address,
            command,
            options,
            ..unconfigured()
        };
        let (provider, _) = run.open(root.path()).unwrap();
        assert_eq!(
            provider.needs_process(),
            expected,
            "{address} {command} {glob}"
        );
    }
}

#[tokio::test]
async fn the_protocol_is_remembered_only_where_the_schema_is() {
    for (address, expected) in [(AWS, Some(Protocol::Five)), ("host/space/name", None)] {
        let root = tempfile::tempdir().unwrap();
        let (provider, _) = by_default(schema_of(address)).open(root.path()).unwrap();
        provider.remember_protocol(0o022, Protocol::Five, Duration::ZERO);
        provider.cache.finish().await;
        assert_eq!(provider.protocol(0o022).await, expected);
        assert_eq!(provider.protocol(0).await, None);
    }
}
