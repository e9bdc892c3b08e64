//! Where the binary under test and the pinned tools are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `TFRELAY_BIN`, else the debug build.
pub fn tfrelay_binary() -> PathBuf {
    let path = std::env::var_os("TFRELAY_BIN")
        .map_or_else(|| repository().join("target/debug/tfrelay"), PathBuf::from);
    path.canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}; run scripts/test", path.display()))
}

/// What only a test that is marked for a later tier may install.
const HEAVY: [&str; 11] = [
    "azurite",
    "chromium",
    "containers",
    "fake-gcs-server",
    "jaeger",
    "moto",
    "old-aws",
    "postgresql-provider",
    "prometheus",
    "redis-server",
    "seaweedfs",
];

/// Whether `scripts/test` is running the tests that have no mark, or are only long.
pub(crate) fn is_quick_tier() -> bool {
    std::env::var_os("E2E_QUICK").is_some()
}

/// Installs a group of `scripts/tools`, once a process, and returns the tools' directory.
pub fn tools(group: &str) -> PathBuf {
    static GROUPS: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    assert!(
        !(is_quick_tier() && HEAVY.contains(&group)),
        "a test that needs {group} must be marked #[ignore = \"ci: ...\"]"
    );
    let installed = Arc::clone(GROUPS.lock().unwrap().entry(group.into()).or_default());
    let install = || {
        let output = Command::new(repository().join("scripts/tools"))
            .arg(group)
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(output.status.success(), "scripts/tools {group} failed");
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    };
    installed.get_or_init(install).clone()
}

/// A program of a group: `tool("seaweedfs", "weed")`.
pub fn tool(group: &str, program: &str) -> PathBuf {
    tools(group).join("bin").join(program)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Core {
    Terraform,
    Tofu,
    OldTerraform,
    OldTofu,
}

impl Core {
    pub const CURRENT: [Self; 2] = [Self::Terraform, Self::Tofu];
    pub const ALL: [Self; 4] = [
        Self::Terraform,
        Self::Tofu,
        Self::OldTerraform,
        Self::OldTofu,
    ];

    /// The cores on which to repeat a scenario: both current ones, or one with `E2E_ONE_CORE`.
    pub fn current() -> Vec<Self> {
        Self::repeats(&Self::CURRENT)
    }

    /// The same, of all four.
    pub fn all() -> Vec<Self> {
        Self::repeats(&Self::ALL)
    }

    /// The test's name chooses, so that each core gets its share, and the same one in every run.
    fn repeats(cores: &[Self]) -> Vec<Self> {
        if std::env::var_os("E2E_ONE_CORE").is_none() {
            return cores.into();
        }
        let test = std::thread::current();
        vec![cores[test.name().map_or(0, str::len) % cores.len()]]
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Terraform | Self::OldTerraform => "terraform",
            Self::Tofu | Self::OldTofu => "tofu",
        }
    }

    pub fn path(self) -> PathBuf {
        let (group, version) = match self {
            Self::Terraform => ("terraform", "1.15.5"),
            Self::Tofu => ("tofu", "1.11.5"),
            Self::OldTerraform => ("old-cores", "1.5.7"),
            Self::OldTofu => ("old-cores", "1.9.1"),
        };
        tools(group).join(format!("cores/{0}-{version}/{0}", self.name()))
    }

    /// The full address that this core gives a provider of the mirror.
    pub fn address(self, provider: &str) -> String {
        match self.name() {
            "tofu" => format!("registry.opentofu.org/hashicorp/{provider}"),
            _ => format!("registry.terraform.io/hashicorp/{provider}"),
        }
    }
}
