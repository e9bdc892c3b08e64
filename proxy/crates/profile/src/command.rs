//! Core's commands, and what each of them does with providers and state.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::IntoEnumIterator;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Command {
    Validate,
    Plan,
    Apply,
    Destroy,
    Refresh,
    Import,
    Test,
    Query,
    Show,
    #[strum(serialize = "state show")]
    StateShow,
    Graph,
    Console,
    #[strum(serialize = "providers schema")]
    ProvidersSchema,
    #[default]
    #[strum(serialize = "")]
    Unknown,
    /// One that core has and that has no use for a provider, such as `init`.
    Unrelayed(&'static str),
}

const UNRELAYED: &str = "init,fmt,get,login,logout,output,taint,untaint,version,force-unlock,\
    modules,stacks,rpcapi,env,push,metadata,metadata functions,providers,providers lock,\
    providers mirror,state,state list,state ls,state identities,state mv,state move,state rm,\
    state remove,state pull,state push,state replace-provider,state migrate,test cleanup,workspace,\
    workspace list,workspace select,workspace show,workspace new,workspace delete";

/// Core hashes every locked package for these, when it opens the backend.
const ONLY_CHECK_PACKAGES: &str = "output,taint,untaint,force-unlock,providers,state list,state ls,\
    state identities,state mv,state move,state rm,state remove,state pull,state push,\
    state replace-provider,workspace list,workspace select,workspace new,workspace delete";

impl Command {
    pub const INIT: Self = Self::Unrelayed("init");

    /// `name` is one word, or two as in `state show`.
    pub fn named(name: &str) -> Self {
        let unrelayed = UNRELAYED.split(',').map(Self::Unrelayed);
        let mut all = Self::iter().chain(unrelayed);
        all.find(|command| command.name() == name)
            .unwrap_or_default()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unrelayed(name) => name,
            _ => self.into(),
        }
    }

    pub fn is_relayed(self) -> bool {
        !matches!(self, Self::Unrelayed(_) | Self::Unknown)
    }

    pub fn only_checks_packages(self) -> bool {
        ONLY_CHECK_PACKAGES.split(',').any(|it| it == self.name())
    }

    /// Whether it is one of the backend's operations, which share their flags and refresh the state.
    pub fn is_operation(self) -> bool {
        matches!(self, Self::Plan | Self::Refresh) || self.applies_a_plan()
    }

    pub fn applies_a_plan(self) -> bool {
        matches!(self, Self::Apply | Self::Destroy)
    }

    /// Whether it may change infrastructure, and so run provisioners.
    pub fn changes_infrastructure(self) -> bool {
        self.applies_a_plan() || self == Self::Test
    }

    /// A test's state counts, although it is kept in memory.
    pub fn writes_state(self) -> bool {
        self.changes_infrastructure() || matches!(self, Self::Refresh | Self::Import)
    }

    /// Whether it is sure to configure the providers that the configuration uses.
    pub fn configures_providers(self) -> bool {
        self.writes_state() || self == Self::Plan
    }

    /// Whether it starts from the backend's state.
    pub fn reads_state(self) -> bool {
        !matches!(self, Self::Validate | Self::Test)
    }

    /// Whether it uses no type but those of the configuration and the state, or for `import` their twins.
    pub fn uses_named_types_only(self) -> bool {
        use Command::{Import, Show, Test, Validate};
        self.is_operation() || matches!(self, Validate | Test | Show | Import)
    }

    /// Whether a plain argument is a saved plan or a state.
    pub fn takes_a_file(self) -> bool {
        matches!(self, Self::Apply | Self::Show)
    }
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Command {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|name| Self::named(&name))
    }
}
