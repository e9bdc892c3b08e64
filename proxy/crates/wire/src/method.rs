//! The method table: what each call of both protocols is, and whether it may be cached.

use std::num::NonZeroU32;

use prost::Message;
use tfrelay_profile::{Mode, Phase};

use super::digest::Layout;
use super::proto::tfplugin::{Diagnostic, diagnostic::Severity};
use super::value::Value;
use super::{fields, msgpack};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Five = 5,
    Six = 6,
}

impl Protocol {
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::Five, Self::Six]
            .into_iter()
            .find(|protocol| *protocol as u32 == number)
    }

    pub fn schema_path(self) -> &'static str {
        match self {
            Self::Five => "/tfplugin5.Provider/GetSchema",
            Self::Six => "/tfplugin6.Provider/GetProviderSchema",
        }
    }
}

/// Whether the answer to a plan has `legacy_type_system`, which only SDKv2 sets.
pub fn is_legacy_plan(answer: &[u8]) -> bool {
    fields::get(answer, 5).is_some()
}

/// How the relay treats a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Cached and trimmed.
    Schema,
    /// Cached and trimmed.
    IdentitySchemas,
    /// Cached.
    Metadata,
    /// Cached, but on a configured provider only in `plan`.
    Validate,
    /// Cached only in `plan`, for the types that opted in.
    Plan,
    Configure,
    Stop,
    /// Refreshes a resource. Never cached.
    Read,
    /// Reads a data source. Never cached.
    ReadData,
    /// Always forwarded.
    Live,
    /// Always forwarded, and answered with a stream.
    Stream,
}

#[derive(Debug)]
pub struct Method {
    /// In protocols 5 and 6.
    names: [&'static str; 2],
    pub role: Role,
    pub phase: Phase,
    /// Set if the request's first field is a type name.
    pub mode: Option<Mode>,
    /// Whether it may call the cloud's API about a resource, and so counts against `--limit`.
    pub reaches_api: bool,
    /// The answer's field for diagnostics.
    diagnostics: Option<NonZeroU32>,
    pub request: Layout,
    pub response: Layout,
}

const fn method(name: &'static str, role: Role, phase: Phase, diagnostics: u32) -> Method {
    Method {
        names: [name, name],
        role,
        phase,
        mode: None,
        reaches_api: false,
        diagnostics: NonZeroU32::new(diagnostics),
        request: Layout::OPAQUE,
        response: Layout::OPAQUE,
    }
}

const fn validation(name: &'static str, mode: Mode) -> Method {
    method(name, Role::Validate, Phase::Validation, 1)
        .on(mode)
        .values(&[2])
}

impl Method {
    const fn in_five(mut self, name: &'static str) -> Self {
        self.names[0] = name;
        self
    }

    const fn on(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self
    }

    const fn reaching_api(mut self) -> Self {
        self.reaches_api = true;
        self
    }

    const fn values(mut self, fields: &'static [u32]) -> Self {
        self.request.values = fields;
        self
    }

    const fn stored_state(mut self, field: u32) -> Self {
        self.request.stored_state = Some(field);
        self
    }

    /// Such an answer's first field is a value.
    const fn returning_state(mut self) -> Self {
        self.response.values = &[1];
        self
    }
}

/// A method that isn't here, such as a state store's, is streamed through in both directions.
#[rustfmt::skip]
static METHODS: &[Method] = {
    use Mode::{Action, Data, Ephemeral, List, Managed};
    use Phase::{Applying, Configuration, Other, Planning, Refresh, Validation};
    use Role::{Live, Stream};
    &[
        method("GetProviderSchema", Role::Schema, Phase::Schema, 4).in_five("GetSchema"),
        method("GetResourceIdentitySchemas", Role::IdentitySchemas, Phase::Schema, 2),
        method("GetMetadata", Role::Metadata, Phase::Schema, 2),
        method("GetFunctions", Role::Metadata, Phase::Schema, 2),
        method("ValidateProviderConfig", Role::Validate, Validation, 2).in_five("PrepareProviderConfig").values(&[1]),
        validation("ValidateResourceConfig", Managed).in_five("ValidateResourceTypeConfig"),
        validation("ValidateDataResourceConfig", Data).in_five("ValidateDataSourceConfig"),
        validation("ValidateListResourceConfig", List).values(&[2, 3, 4]),
        // Ephemeral and action calls are always live, their validation too.
        method("ValidateEphemeralResourceConfig", Live, Validation, 1).on(Ephemeral).values(&[2]),
        method("ValidateActionConfig", Live, Validation, 1).on(Action).values(&[2]),
        method("ConfigureProvider", Role::Configure, Configuration, 1).in_five("Configure").values(&[2]),
        method("UpgradeResourceState", Role::Plan, Refresh, 2).on(Managed).stored_state(3).returning_state(),
        method("UpgradeResourceIdentity", Live, Refresh, 2).on(Managed),
        method("ReadResource", Role::Read, Refresh, 2).on(Managed).values(&[2]).reaching_api(),
        method("ReadDataSource", Role::ReadData, Refresh, 2).on(Data).values(&[2, 3]).reaching_api(),
        method("ImportResourceState", Live, Refresh, 2).on(Managed).reaching_api(),
        method("MoveResourceState", Live, Refresh, 2),
        method("ListResource", Stream, Refresh, 0).on(List).values(&[2]).reaching_api(),
        method("PlanResourceChange", Role::Plan, Planning, 4).on(Managed).values(&[2, 3, 4, 6]).returning_state().reaching_api(),
        method("PlanAction", Live, Planning, 1).on(Action).values(&[2]),
        method("GenerateResourceConfig", Live, Planning, 2).on(Managed),
        method("ApplyResourceChange", Live, Applying, 3).on(Managed).values(&[2, 3, 4]).reaching_api(),
        method("InvokeAction", Stream, Applying, 0).on(Action).values(&[2]).reaching_api(),
        method("OpenEphemeralResource", Live, Other, 1).on(Ephemeral).reaching_api(),
        method("RenewEphemeralResource", Live, Other, 1).on(Ephemeral),
        method("CloseEphemeralResource", Live, Other, 1).on(Ephemeral),
        method("CallFunction", Live, Other, 0),
        method("StopProvider", Role::Stop, Other, 0).in_five("Stop"),
    ]
};

/// PlanResourceChange's field for "ask me again later".
const DEFERRED: u32 = 6;

impl Method {
    pub fn find(protocol: Protocol, path: &str) -> Option<&'static Self> {
        let (service, index) = match protocol {
            Protocol::Five => ("/tfplugin5.Provider/", 0),
            Protocol::Six => ("/tfplugin6.Provider/", 1),
        };
        let name = path.strip_prefix(service)?;
        METHODS.iter().find(|method| method.names[index] == name)
    }

    /// By its name in protocol 6.
    pub fn named(name: &str) -> Option<&'static Self> {
        METHODS.iter().find(|method| method.name() == name)
    }

    /// The same in both protocols.
    pub fn name(&self) -> &'static str {
        self.names[1]
    }

    pub fn path(&self, protocol: Protocol) -> String {
        let name = self.names[usize::from(protocol == Protocol::Six)];
        format!("/tfplugin{}.Provider/{name}", protocol as u8)
    }

    pub fn type_name<'a>(&self, request: &'a [u8]) -> Option<&'a str> {
        self.mode?;
        std::str::from_utf8(fields::get(request, 1)?).ok()
    }

    pub fn function_name<'a>(&self, request: &'a [u8]) -> Option<&'a str> {
        let name = fields::get(request, 1).filter(|_| self.name() == "CallFunction")?;
        std::str::from_utf8(name).ok()
    }

    /// The `id` attribute of the existing object that the request is about.
    pub fn prior_id(&self, request: &[u8]) -> Option<String> {
        #[derive(serde::Deserialize)]
        struct Identified {
            id: String,
        }
        if self.mode != Some(Mode::Managed) || self.phase == Phase::Validation {
            return None;
        }
        if let Some(field) = self.request.stored_state {
            let json = fields::get(fields::get(request, field)?, 1)?;
            return Some(serde_json::from_slice::<Identified>(json).ok()?.id);
        }
        String::from_utf8(self.argument(request, "id")?.to_vec()).ok()
    }

    /// A text among the top-level arguments of the request's first value.
    pub fn argument<'a>(&self, request: &'a [u8], name: &str) -> Option<&'a [u8]> {
        let value = fields::get(fields::get(request, *self.request.values.first()?)?, 1)?;
        msgpack::member_string(value, name.as_bytes())
    }

    /// Whether the answer holds anything but warnings.
    pub fn failed(&self, response: &[u8]) -> bool {
        let is_warning =
            |bytes| Diagnostic::decode(bytes).is_ok_and(|d| d.severity() == Severity::Warning);
        !self.diagnostics(response).all(is_warning)
    }

    /// The answer's errors and warnings, each still encoded.
    pub fn diagnostics<'a>(&self, response: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        (self.diagnostics.into_iter()).flat_map(|field| fields::all(response, field.get()))
    }

    /// An answer that has these diagnostics and nothing else.
    pub fn answer_with<'a>(
        &self,
        diagnostics: impl IntoIterator<Item = &'a [u8]>,
    ) -> Option<Vec<u8>> {
        let field = self.diagnostics?.get();
        let encode = |diagnostic| fields::encode(field, diagnostic);
        Some(diagnostics.into_iter().flat_map(encode).collect())
    }

    /// An answer that makes core print `summary` and `detail` as an error.
    pub fn error_answer(&self, summary: &str, detail: &str) -> Option<Vec<u8>> {
        let diagnostic = Diagnostic {
            severity: Severity::Error.into(),
            summary: summary.into(),
            detail: detail.into(),
        };
        self.answer_with([&diagnostic.encode_to_vec()[..]])
    }

    /// The answer to a change that was not made. An error with a null new state makes core keep the
    /// object that it has, whole. With any other, or with a gRPC status, core takes the private data
    /// and the identity from the answer, and the request holds neither as they were.
    pub fn unchanged_answer(&self, summary: &str, detail: &str) -> Option<Vec<u8>> {
        let null = fields::encode(1, &Value::Null.encode());
        Some([null, self.error_answer(summary, detail)?].concat())
    }

    /// What may be stored of an answer; none of an error or a deferral.
    pub fn storable(&self, response: bytes::Bytes) -> Option<bytes::Bytes> {
        let deferred = self.phase == Phase::Planning && fields::get(&response, DEFERRED).is_some();
        let is_broken = || fields::read(&response).any(|field| field.is_err());
        if deferred || self.failed(&response) || is_broken() {
            return None;
        }
        if self.role == Role::Validate && self.mode.is_none() {
            // Field 1 is the prepared configuration, credentials and all. Core ignores it.
            return Some(fields::without(&response, &[1]).into());
        }
        Some(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{field, msgpack, object};

    fn five(name: &str) -> &'static Method {
        Method::find(Protocol::Five, &format!("/tfplugin5.Provider/{name}")).unwrap()
    }

    fn diagnostic(field_number: u32, severity: Severity) -> Vec<u8> {
        let diagnostic = Diagnostic {
            severity: severity.into(),
            ..Diagnostic::default()
        };
        field(field_number, &diagnostic.encode_to_vec())
    }

    #[test]
    fn nothing_that_touches_infrastructure_may_be_cached() {
        for method in METHODS {
            let live = [
                "Read",
                "Import",
                "Apply",
                "Configure",
                "Ephemeral",
                "Action",
                "Move",
                "Call",
            ];
            if live.iter().any(|word| method.name().contains(word)) {
                assert!(
                    matches!(
                        method.role,
                        Role::Live | Role::Read | Role::ReadData | Role::Stream | Role::Configure
                    ),
                    "{method:?}"
                );
            }
        }
    }

    #[test]
    fn a_name_belongs_to_its_protocol() {
        assert!(Method::find(Protocol::Six, "/tfplugin6.Provider/GetSchema").is_none());
        assert!(Method::find(Protocol::Six, "/tfplugin5.Provider/GetMetadata").is_none());
        assert_eq!(five("Stop").role, Role::Stop);
    }

    #[test]
    fn the_prepared_configuration_is_not_stored() {
        let warning = diagnostic(2, Severity::Warning);
        let response = [field(1, b"credentials"), warning.clone()].concat();
        assert_eq!(
            five("PrepareProviderConfig").storable(response.into()),
            Some(warning.into())
        );
    }

    #[test]
    fn errors_deferrals_and_broken_answers_are_not_stored() {
        let plan = five("PlanResourceChange");
        assert!(plan.storable(field(1, b"state").into()).is_some());
        for response in [
            diagnostic(4, Severity::Error),
            diagnostic(4, Severity::Unknown),
            field(6, b""),
            vec![0x0a, 9],
        ] {
            assert_eq!(plan.storable(response.into()), None);
        }
    }

    #[test]
    fn the_id_comes_from_the_prior_state_alone() {
        let value = |id: &str| {
            field(
                1,
                &msgpack(&object([
                    ("a", object([("id", "inner".into())])),
                    ("id", id.into()),
                ])),
            )
        };
        let request = [field(2, &value("old")), field(3, &value("new"))].concat();
        assert_eq!(
            five("PlanResourceChange").prior_id(&request).as_deref(),
            Some("old")
        );
        assert_eq!(five("ValidateResourceTypeConfig").prior_id(&request), None);
        let stored = field(3, &field(1, br#"{"id":"stored"}"#));
        assert_eq!(
            five("UpgradeResourceState").prior_id(&stored).as_deref(),
            Some("stored")
        );
    }
}
