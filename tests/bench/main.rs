//! The benchmarks: the same commands direct and relayed, printed as Markdown tables.
//! Like the tests, they panic on any fault, and when a relayed run's output differs.

mod advice;
mod case;
mod changes;
mod day;
mod deployment;
mod harm;
mod jobs;
mod latency;
mod memory;
mod plans;
mod quotas;
mod refresh;
mod reuse;
mod scenario;
mod server;
mod sets;
mod shared;
mod timing;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};

/// Times tfrelay against direct runs.
#[derive(Clone, Parser)]
#[command(name = "scripts/bench")]
struct Options {
    /// Rows, whole or by their first parts; `*` is any one part: plan/queues 'plan/*/tofu' memory
    #[arg(required_unless_present = "list")]
    rows: Vec<String>,
    /// Print the rows' names
    #[arg(long)]
    list: bool,
    /// Turns behind each median. A short run is repeated until it fills a second of each
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// Multiply every workload's size
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Give up on a run after this many seconds
    #[arg(long, default_value_t = 600)]
    limit: u64,
    /// Time only these columns of the refresh, quotas and harm rows: first,later
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    only: Vec<Column>,
}

/// A way to plan a deployed stack. They take their turns in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Column {
    /// --fast, where the API has never refused
    Healthy,
    /// --fast, knowing nothing of the API
    First,
    /// --fast, after an earlier run
    Later,
    /// --fast, once the API has stopped refusing
    Next,
    /// Without tfrelay
    Direct,
    /// Relayed, with default options
    Default,
    /// Direct, with -parallelism=50
    WideDirect,
    /// Relayed, with -parallelism=50
    WideDefault,
    /// Relayed, with -refresh=false
    Unrefreshed,
}

impl Options {
    fn scaled(&self, size: u64) -> u64 {
        (size as f64 * self.scale).ceil().max(1.0) as u64
    }
}

type Measure = Box<dyn Fn(&Options) -> Vec<String>>;

struct Row {
    name: String,
    columns: &'static [&'static str],
    measure: Measure,
}

impl Row {
    fn new(
        name: impl Into<String>,
        columns: &'static [&'static str],
        measure: impl Fn(&Options) -> Vec<String> + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            columns,
            measure: Box::new(measure),
        }
    }

    fn matches(&self, pattern: &str) -> bool {
        let mut parts = self.name.split('/');
        let mut wanted = pattern.split('/');
        wanted.all(|wanted| {
            parts
                .next()
                .is_some_and(|part| wanted == "*" || wanted == part)
        })
    }
}

fn main() -> ExitCode {
    if latency::is_standing_in_for_core() {
        return latency::stand_in_for_core();
    }
    let options = Options::parse();
    let tables = [
        plans::rows,
        refresh::rows,
        quotas::rows,
        harm::rows,
        reuse::rows,
        sets::rows,
        changes::rows,
        shared::rows,
        day::rows,
        jobs::rows,
        latency::rows,
        memory::rows,
        advice::rows,
    ];
    let rows: Vec<_> = tables.into_iter().flat_map(|rows| rows()).collect();
    if options.list {
        rows.iter().for_each(|row| println!("{}", row.name));
        return ExitCode::SUCCESS;
    }
    let mut selected: Vec<&Row> = Vec::new();
    for pattern in &options.rows {
        if !rows.iter().any(|row| row.matches(pattern)) {
            eprintln!("bench: no row is named {pattern}; see --list");
            return ExitCode::FAILURE;
        }
        for row in rows.iter().filter(|row| row.matches(pattern)) {
            if selected.iter().all(|earlier| earlier.name != row.name) {
                selected.push(row);
            }
        }
    }

    let mut failed = false;
    for table in selected.chunk_by(|a, b| a.columns == b.columns) {
        let columns = table[0].columns;
        println!("\n| row | {} |", columns.join(" | "));
        println!("|---|{}", "--:|".repeat(columns.len()));
        for row in table {
            // One row's fault shouldn't cost the rest of a long run.
            let measure = std::panic::AssertUnwindSafe(|| (row.measure)(&options));
            let cells = std::panic::catch_unwind(measure).unwrap_or_else(|_| {
                failed = true;
                vec!["FAILED".into()]
            });
            println!("| `{}` | {} |", row.name, cells.join(" | "));
        }
    }
    ExitCode::from(u8::from(failed))
}
