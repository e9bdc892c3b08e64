//! Why nothing was fixed. No message quotes a file or a value.

use std::io;
use std::path::{Path, PathBuf};

use tfrelay_hcl::SyntaxError;

#[derive(Debug, thiserror::Error)]
pub enum FixError {
    #[error("{} has no .tf or .tofu files\nhint: run this in a root module, or name one", .0.display())]
    NoConfiguration(PathBuf),
    #[error("can't read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("can't write {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
    #[error("{}:{} doesn't parse, so no file was changed\nhint: `terraform validate` says why", .0.file, .0.line)]
    Syntax(SyntaxError),
    #[error("the rewrite of {0} wouldn't parse, so no file was changed; this is a bug in tfrelay")]
    Broken(String),
    #[error("the modules call each other in a circle, or more than {0} times")]
    TooManyCalls(usize),
    #[error("{} changed meanwhile, so no file was changed\nhint: run the command again", .0.display())]
    Changed(PathBuf),
    #[error(
        "{cause}; these files still have the rewrite, since they changed meanwhile or can't be written: {files}"
    )]
    NotRestored { cause: Box<Self>, files: String },
    #[error("--prove can't use {0}: it saves two plans of its own, with -refresh=false")]
    PlanOption(String),
    #[error(
        "--prove can't use {0}: such a plan leaves out blocks whose edits it would keep\nhint: prove with a whole plan, or pass --write"
    )]
    PartialPlan(String),
    #[error("--prove needs a plan\nhint: write `tfrelay fix --prove -- terraform plan`")]
    NotAPlan,
    #[error("can't run the proof: {0}")]
    Proof(io::Error),
    /// `diagnostics` is core's stderr, in which core has hidden what is sensitive.
    #[error("`{command}` failed {stage} the rewrite")]
    CoreFailed {
        command: &'static str,
        stage: &'static str,
        diagnostics: String,
    },
    #[error("the plans differ")]
    Differs(Vec<String>),
    #[error("interrupted")]
    Interrupted(i32),
}

impl FixError {
    pub(crate) fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unreadable(path.into(), cause)
    }
}
