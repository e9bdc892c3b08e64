//! The no-change plan of a deployed stack whose API refuses, timed in each way that there is to run it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tfrelay_tests::{Core, SharedStore};

use crate::Column::{self, Default, Direct, First, Healthy, Later, Next};
use crate::case::comparable;
use crate::deployment::{Deployment, FAR, Stack, forget};
use crate::timing::{Times, seconds, timed};
use crate::{Options, Row};

const COLUMNS: &[&str] = &[
    "direct",
    "relayed",
    "--fast, first run",
    "--fast, later runs",
    "next healthy run",
    "never throttled",
    "floor",
    "refusals: direct; relayed; first; later",
];
const TIMED: [Column; 6] = [Direct, Default, First, Later, Next, Healthy];
pub const PLAN: &str = "plan -no-color -lock=false";
/// Between runs, so that a real API would have regained its burst, as the mock does at once.
pub const PAUSE: Duration = Duration::from_millis(2500);

#[derive(Clone, Copy)]
pub struct Scenario {
    pub stack: Stack,
    /// The mock's flags.
    pub api: &'static str,
    /// tfrelay's options, except in a healthy run.
    pub relay: &'static str,
    /// Where those options set the floor: the seconds that they need at the usual size.
    pub floor: Option<f64>,
    /// What happens before each first run, with a cache that knows nothing of the API.
    pub history: fn(&Stage),
    pub at_once: usize,
    pub through_redis: bool,
    /// Those that are timed without `--only`.
    pub columns: &'static [Column],
}

/// A scenario while it is measured.
pub struct Stage<'a> {
    pub deployment: Deployment,
    pub options: &'a Options,
    scenario: Scenario,
    redis: Option<SharedStore>,
}

impl Scenario {
    pub fn new(stack: Stack, api: &'static str) -> Self {
        Self {
            stack,
            api,
            relay: "",
            floor: None,
            history: |_| {},
            at_once: 1,
            through_redis: false,
            columns: &TIMED,
        }
    }

    pub fn row(self, name: &str) -> Row {
        Row::new(name, COLUMNS, move |options| self.measure(options))
    }

    fn measure(self, options: &Options) -> Vec<String> {
        let stage = Stage::new(self, options);
        let (mut expected, mut last_fast, mut has_cache) = (None, None, false);
        let mut floor = self.floor.map(|floor| floor * options.scale);
        let mut refusals = BTreeMap::<Column, Vec<String>>::new();
        let times = Times::of(options, &TIMED, self.columns, |column| {
            let follows_refusals = matches!(last_fast, Some(First | Later));
            match column {
                Direct => {}
                Default if has_cache => {}
                Default => stage.forget(),
                Healthy => {
                    stage.forget();
                    stage.plan(Healthy)?;
                }
                Later | Next if follows_refusals => {}
                _ => {
                    stage.forget();
                    (self.history)(&stage);
                    if column != First {
                        stage.plan(First)?;
                    }
                }
            }
            has_cache |= column != Direct;
            if !matches!(column, Direct | Default) {
                last_fast = Some(column);
            }
            if column == Later {
                std::thread::sleep(PAUSE);
            }
            let (time, outputs) = stage.plan(column)?;
            for output in outputs {
                let expected = expected.get_or_insert_with(|| output.clone());
                assert!(output == *expected, "the output differs:\n{output:.4000}");
                assert!(output.contains("No changes"), "{output:.4000}");
            }
            let stats = stage.deployment.api.stats();
            floor = floor.or(stats["floor"].as_f64().filter(|floor| *floor > 0.0));
            (refusals.entry(column).or_default()).push(stats["throttled"].to_string());
            Some(time)
        });
        let refusals = [Direct, Default, First, Later]
            .map(|column| refusals.get(&column).map_or("-".into(), |it| it.join(" ")));
        let floor = floor.map_or("-".into(), |_| seconds(floor));
        let times = TIMED.map(|column| times.cell(column));
        times
            .into_iter()
            .chain([floor, refusals.join("; ")])
            .collect()
    }
}

impl<'a> Stage<'a> {
    fn new(scenario: Scenario, options: &'a Options) -> Self {
        let mut deployment = scenario.stack.deployed(Core::Terraform, options);
        let redis = scenario.through_redis.then(SharedStore::redis);
        if let Some(redis) = &redis {
            (deployment.project)
                .env("TFRELAY_CACHE_SECRET", "a secret for one benchmark")
                .env("TFRELAY_REMOTE_CACHE", &redis.url);
        }
        Self {
            deployment,
            options,
            scenario,
            redis,
        }
    }

    /// Makes the API [`FAR`], with these flags and full quotas.
    pub fn set_api(&self, flags: &str) {
        self.deployment.api.set(&format!("{FAR} {flags}"));
    }

    pub fn fast_command(&self, arguments: &str) -> Command {
        self.relayed_command(0, "--fast", arguments)
    }

    fn relayed_command(&self, run: usize, relay: &str, arguments: &str) -> Command {
        let mut command = self.deployment.project.relayed_command(relay, arguments);
        command.env("TFRELAY_CACHE_DIR", self.cache(run));
        command
    }

    fn cache(&self, run: usize) -> PathBuf {
        let number = if self.redis.is_some() { run } else { 0 };
        self.deployment
            .project
            .root()
            .join(format!("cache{number}"))
    }

    fn forget(&self) {
        for run in 0..self.scenario.at_once {
            forget(&self.deployment.project, &self.cache(run), self.options);
        }
        if let Some(redis) = &self.redis {
            redis.redis_command(&["FLUSHALL"]);
        }
    }

    /// The time of the last to end, and each one's output.
    fn plan(&self, column: Column) -> Option<(f64, Vec<String>)> {
        let (api, relay) = match column {
            Healthy | Next => ("", ""),
            _ => (self.scenario.api, self.scenario.relay),
        };
        self.set_api(api);
        let commands = (0..self.scenario.at_once).map(|run| match column {
            Direct => self.deployment.project.direct_command(PLAN),
            Default => self.relayed_command(run, relay, PLAN),
            _ => self.relayed_command(run, &format!("--fast {relay}"), PLAN),
        });
        let options = self.options;
        let runs = std::thread::scope(|scope| {
            let start = |mut command| scope.spawn(move || timed(&mut command, options));
            let threads = Vec::from_iter(commands.map(start));
            let runs = threads.into_iter().map(|thread| thread.join().unwrap());
            runs.collect::<Option<Vec<_>>>()
        })?;
        let time = runs.iter().map(|run| run.seconds).fold(0.0, f64::max);
        Some((
            time,
            runs.iter().map(|run| comparable(&run.stdout)).collect(),
        ))
    }
}
