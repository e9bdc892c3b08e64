//! The no-change plan of a deployed stack whose API throttles.

use std::time::Duration;

use tfrelay_tests::{Core, Project, Server, SharedStore};

use crate::case::comparable;
use crate::refresh::{FAR, services};
use crate::timing::{against, in_turns, seconds, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "direct",
    "relayed",
    "--fast, first run",
    "--fast, later runs",
    "floor",
    "refusals of each",
];
const LIFTED_COLUMNS: &[&str] = &[
    "never throttled",
    "the same, --no-api-requests",
    "runs after it was lifted",
];
pub const QUOTAS: &str = "-quota iam=10/10 -quota ec2=20/20 -quota logs=5/5 -quota ssm=6/6";
const OTHER_QUOTAS: &str = "-quota iam=25/50 -quota ec2=8/16 -quota s3=12/24 -quota ssm=3/6";
const ONE_LIMIT: &str = "-rate 40 -burst 50";
const PLAN: &str = "plan -no-color -lock=false";

#[derive(Clone, Copy, PartialEq)]
enum Variant {
    First,
    Later,
    Direct,
    Relayed,
}

#[derive(Clone, Copy)]
struct Workload {
    size: u64,
    quotas: &'static str,
    at_once: usize,
    through_redis: bool,
    /// Of the variants, in their order. The last ones take many minutes on some workloads.
    variants: usize,
}

pub fn rows() -> Vec<Row> {
    let one = Workload {
        size: 20,
        quotas: QUOTAS,
        at_once: 1,
        through_redis: false,
        variants: 4,
    };
    let four = Workload {
        at_once: 4,
        variants: 3,
        ..one
    };
    let workloads = [
        ("services", one),
        (
            "other-quotas",
            Workload {
                quotas: OTHER_QUOTAS,
                variants: 3,
                ..one
            },
        ),
        (
            "one-limit",
            Workload {
                quotas: ONE_LIMIT,
                ..one
            },
        ),
        ("four-at-once", four),
        (
            "four-runners",
            Workload {
                through_redis: true,
                variants: 2,
                ..four
            },
        ),
        (
            "services-x10",
            Workload {
                size: 200,
                variants: 2,
                ..one
            },
        ),
    ];
    let row = |(name, workload): (&str, Workload)| {
        Row::new(format!("quotas/{name}"), COLUMNS, move |options| {
            workload.measure(options)
        })
    };
    workloads
        .into_iter()
        .map(row)
        .chain([Row::new("quotas/lifted", LIFTED_COLUMNS, lifted)])
        .collect()
}

/// The API's answers, and a quota for them. The one that remembers is warm, and the other adds no time.
pub fn throttled(project: &mut Project, api: &Server, quotas: &str, options: &Options) -> Server {
    timed(&mut project.relayed_command("--fast", PLAN), options).unwrap();
    let throttled = Server::faraway(api, &format!("{FAR} {quotas}"));
    project.use_aws_proxy(&throttled);
    throttled
}

impl Workload {
    fn measure(self, options: &Options) -> Vec<String> {
        let (mut project, [memory, _moto]) =
            services(Core::Terraform, self.size, "-delay 0s", options);
        let api = throttled(&mut project, &memory, self.quotas, options);
        let redis = self.through_redis.then(SharedStore::redis);
        if let Some(redis) = &redis {
            project
                .env("TFRELAY_CACHE_SECRET", "a secret for one benchmark")
                .env("TFRELAY_REMOTE_CACHE", &redis.url);
        }
        let cache = |run: usize| {
            project
                .root()
                .join(format!("cache{}", if self.through_redis { run } else { 0 }))
        };
        let relayed = |run, relay: &str, arguments: &str| {
            project.relayed_command(
                &format!("--cache-dir {} {relay}", cache(run).display()),
                arguments,
            )
        };
        let (mut refusals, mut floor, mut expected) =
            ([(); 4].map(|()| "-".to_owned()), None, None);
        let variants = [
            Variant::First,
            Variant::Later,
            Variant::Direct,
            Variant::Relayed,
        ];
        let [first, later, direct, default] = in_turns(options, variants, |variant| {
            (usize::from(variant as u8) < self.variants).then_some(())?;
            if variant == Variant::First {
                // Nothing is known of the API, and only the schema is cached.
                redis
                    .iter()
                    .for_each(|redis| drop(redis.redis_command(&["FLUSHALL"])));
                (0..self.at_once).for_each(|run| drop(std::fs::remove_dir_all(cache(run))));
                (0..self.at_once)
                    .for_each(|run| drop(timed(&mut relayed(run, "", "validate"), options)));
            }
            // The API regains its burst.
            std::thread::sleep(Duration::from_millis(2500));
            api.stats();
            let plan = |run| match variant {
                Variant::Direct => timed(&mut project.direct_command(PLAN), options),
                Variant::Relayed => timed(&mut relayed(run, "", PLAN), options),
                _ => timed(&mut relayed(run, "--fast", PLAN), options),
            };
            let runs = std::thread::scope(|scope| {
                let threads =
                    Vec::from_iter((0..self.at_once).map(|run| scope.spawn(move || plan(run))));
                threads
                    .into_iter()
                    .map(|thread| thread.join().unwrap())
                    .collect::<Option<Vec<_>>>()
            })?;
            for run in &runs {
                let output = comparable(&run.stdout);
                assert!(
                    output == *expected.get_or_insert(output.clone()),
                    "the output differs"
                );
            }
            let stats = api.stats();
            refusals[variant as usize] =
                format!("{} {}", refusals[variant as usize], stats["throttled"]).replace("- ", "");
            floor.get_or_insert(self.floor(&stats));
            runs.iter().map(|run| run.seconds).reduce(f64::max)
        });
        let shown = |time: Option<f64>| match (direct, time) {
            (_, None) => "-".into(),
            (None, _) => seconds(time),
            _ => against(direct, time),
        };
        let refusals = [2, 3, 0, 1].map(|variant| &*refusals[variant]).join("; ");
        vec![
            direct.map_or("-".into(), |_| seconds(direct)),
            shown(default),
            shown(first),
            shown(later),
            seconds(floor),
            refusals,
        ]
    }

    /// The busiest service's accepted requests, over its rate.
    fn floor(self, stats: &serde_json::Value) -> f64 {
        let accepted = |counts: &serde_json::Value| {
            counts["requests"].as_f64().unwrap() - counts["throttled"].as_f64().unwrap()
        };
        let words = Vec::from_iter(self.quotas.split([' ', '=', '/']));
        let time = |option: &[&str]| match option {
            ["-quota", service, rate, _] => {
                accepted(&stats["services"][service]) / rate.parse::<f64>().unwrap()
            }
            _ => accepted(stats) / option[1].parse::<f64>().unwrap(),
        };
        words.chunks(4).map(time).fold(0.0, f64::max)
    }
}

fn lifted(options: &Options) -> Vec<String> {
    let (mut project, [free, _moto]) = services(Core::Terraform, 20, FAR, options);
    let plan = |project: &Project, relay| {
        std::thread::sleep(Duration::from_millis(2500));
        Some(timed(&mut project.relayed_command(relay, PLAN), options)?.seconds)
    };
    plan(&project, "--fast");
    let [never, unseen] = in_turns(options, ["--fast", "--fast --no-api-requests"], |relay| {
        plan(&project, relay)
    });

    let throttled = Server::faraway(&free, &format!("-delay 0s {QUOTAS}"));
    project.use_aws_proxy(&throttled);
    for _ in 0..2 {
        plan(&project, "--fast");
    }
    assert!(throttled.stats()["throttled"] != 0, "nothing was refused");
    project.use_aws_proxy(&free);
    let after = [(); 5].map(|()| seconds(plan(&project, "--fast")));
    vec![seconds(never), seconds(unseen), after.join(", ")]
}
