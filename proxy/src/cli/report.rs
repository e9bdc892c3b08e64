//! `tfrelay report`: finds the runs that are meant, and their baseline.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use tfrelay_report::{
    self as report, AnyReport, Catalogue, Chosen, Format, Output, Pick, Report, Slowdown, Verdict,
};
use tfrelay_run::profiles::{Profiles, await_end};

use super::options::GlobalOptions;
use super::{fix, output};

/// Apart from 1, which is an error, and 2, which is `-detailed-exitcode`'s "changes".
const REGRESSION: u8 = 3;
const NO_MATCH: &str = "no recorded run matches\nhint: see `tfrelay report --list`";

#[derive(clap::Args)]
pub struct ReportArguments {
    /// A profile, a directory of profiles, or a directory in or below which core ran [default: .]
    path: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// List the runs instead
    #[arg(long)]
    list: bool,
    /// Pick the run with this number in the list
    #[arg(long, value_name = "NUMBER")]
    run: Option<usize>,
    /// Pick the last run of this command, such as plan or init
    #[arg(long)]
    command: Option<String>,
    /// Pick the last run that is at least this old, such as 30m or 2d
    #[arg(long, value_parser = age)]
    age: Option<Duration>,
    /// Show the run and those that belong with it in one view
    #[arg(long)]
    all: bool,
    /// Compare with this earlier profile, or with the runs of this directory
    #[arg(long, value_name = "PATH")]
    against: Option<PathBuf>,
    /// Exit with 3 if slower than the baseline by more than all of these, such as 25%,10s
    #[arg(long, value_delimiter = ',', value_name = "LIMIT")]
    max_slowdown: Vec<Slowdown>,
}

fn age(text: &str) -> anyhow::Result<Duration> {
    report::duration(text).context("write a time such as 90s, 30m, 2h or 3d")
}

pub fn run(options: &GlobalOptions, arguments: ReportArguments) -> anyhow::Result<ExitCode> {
    let path = arguments.path.as_deref().unwrap_or(Path::new("."));
    let pick = Pick {
        command: arguments.command,
        age: arguments.age,
        number: arguments.run,
        all: arguments.all,
    };
    let narrowed = pick.command.is_some() || pick.age.is_some() || pick.number.is_some();
    let mut output = Output {
        colour: output::wants_colour(&std::io::stdout()),
        ..arguments.format.into()
    };
    let mut profiles = Vec::new();
    let subject = if path.is_dir() {
        let catalogue = catalogue(options, path)?;
        if catalogue.is_empty() {
            bail!(
                "no run has been recorded in or below {:?}\nhint: run `tfrelay terraform plan` first, or name a profile",
                path.canonicalize()?
            );
        }
        let chosen = catalogue.choose(&pick);
        let entries = chosen.as_ref().map(Chosen::entries).unwrap_or_default();
        if !arguments.list
            && let Some(error) = catalogue.lost_successor(&entries, &pick)
        {
            bail!(
                "the last run can't be shown: {error}\nhint: run it again, or pick an earlier one from `tfrelay report --list`"
            );
        }
        if chosen.is_none() && narrowed {
            bail!(NO_MATCH);
        }
        if pick.number.is_none() && catalogue.may_lack_a_later_run(&entries) {
            output.note = Some(
                "A later run may be missing, because tfrelay couldn't write to its directory of \
                 profiles. See `tfrelay doctor`.",
            );
        }
        if arguments.list {
            let entries = catalogue.matching(&pick);
            for (_, entry) in &entries {
                await_end(&entry.name.path);
            }
            output::print(report::list(&entries, catalogue.unreadable(&[]), output))?;
            return Ok(ExitCode::SUCCESS);
        }
        profiles.extend(entries.iter().map(|entry| entry.name.path.clone()));
        open(&catalogue, &chosen.context(NO_MATCH)?)?
    } else {
        let subject = open_file(path)?;
        if narrowed || arguments.list {
            bail!("{path:?} is one profile, so there are no runs to list or pick from");
        }
        profiles.extend(path.is_file().then(|| path.to_owned()));
        subject
    };
    let diff = (arguments.format == Format::Markdown).then(|| fix::diff_for(&profiles));
    output.diff = diff.as_deref();

    let limits = &arguments.max_slowdown;
    let Some(against) = &arguments.against else {
        if !limits.is_empty() {
            bail!("--max-slowdown needs a baseline\nhint: name one with --against");
        }
        output::print(subject.render(output))?;
        return Ok(ExitCode::SUCCESS);
    };
    let (text, verdict) = match baseline(options, against, &subject)? {
        Some(baseline) => subject.render_against(baseline, limits, output),
        None => {
            let path = against.display();
            let note = format!(
                "There is no baseline at {path}, so nothing is compared. {}",
                output.note.unwrap_or_default()
            );
            let note = Some(note.trim_end());
            (subject.render(Output { note, ..output }), None)
        }
    };
    output::print(text)?;
    if verdict == Some(Verdict::Regression) {
        output::warn("the run is slower than --max-slowdown allows");
        return Ok(REGRESSION.into());
    }
    Ok(ExitCode::SUCCESS)
}

/// The profiles in a directory or, if it holds none, those of the runs in and below it.
fn catalogue(options: &GlobalOptions, directory: &Path) -> std::io::Result<Catalogue> {
    let directory = fs_err::canonicalize(directory)?;
    let gathered = Profiles::at(&directory).newest_first();
    if !gathered.is_empty() {
        return Ok(Catalogue::gathered(gathered));
    }
    let kept = Profiles::inside(&options.cache_directory()).newest_first();
    Ok(Catalogue::below(&directory, kept))
}

fn baseline(
    options: &GlobalOptions,
    path: &Path,
    subject: &AnyReport,
) -> anyhow::Result<Option<AnyReport>> {
    if path.is_dir() {
        let mut catalogue = catalogue(options, path)?;
        let pick = subject.baseline_in(&mut catalogue);
        let chosen = catalogue.choose(&pick);
        return chosen.map(|it| open(&catalogue, &it)).transpose();
    }
    path.try_exists()?.then(|| open_file(path)).transpose()
}

fn open(catalogue: &Catalogue, chosen: &Chosen) -> anyhow::Result<AnyReport> {
    let entries = chosen.entries();
    entries.iter().for_each(|entry| await_end(&entry.name.path));
    Ok(AnyReport::open(chosen, catalogue.unreadable(&entries))?)
}

fn open_file(path: &Path) -> anyhow::Result<AnyReport> {
    await_end(path);
    Ok(AnyReport::One(Report::open(path)?.into()))
}
