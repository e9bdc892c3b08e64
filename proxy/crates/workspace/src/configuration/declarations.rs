//! Reads one file's blocks into its module.

use tfrelay_hcl::{HclBlock, HclBody, HclFile, HclValue, References};
use tfrelay_profile::{Mode, Repetition};

use super::literals::arguments;
use super::module::{
    Backend, Module, ModuleBlock, PassedProviders, ProviderBlocks, ProviderKey, ProviderName,
    Requirement, ResourceBlock,
};
use super::provisioner::{LocalPrograms, provisions_on_destroy};
use crate::address::Source;
use crate::reasons::{DirectReason, Unread};
use crate::version::Constraint;

const KINDS: [(&str, &str, Mode); 5] = [
    ("resource", "", Mode::Managed),
    ("data", "data.", Mode::Data),
    ("ephemeral", "ephemeral.", Mode::Ephemeral),
    ("list", "list.", Mode::List),
    ("action", "action.", Mode::Action),
];

/// What a later file declares again replaces the earlier, so override files must come last.
pub fn add_file(module: &mut Module, file: &str, text: &str) -> Result<(), DirectReason> {
    let document = HclFile::parse(file, text)?;
    let body = document.body();
    module.refresh.add(body);
    add_values(module, body);
    add_settings(module, body)
        .and_then(|()| add_resources(module, &document, file))
        .and_then(|()| add_addresses(module, body, file))
        .and_then(|()| add_wiring(module, &document, file))
        .map_err(|what| what.in_file(file))
}

fn add_values(module: &mut Module, body: HclBody) {
    for block in body.blocks::<1>("variable") {
        let variable = module.variables.entry(block.labels[0].into());
        variable.or_default().add(block.body);
    }
    let locals = body.sections("locals").flat_map(arguments);
    module.locals.extend(locals);
}

fn add_settings(module: &mut Module, body: HclBody) -> Result<(), Unread> {
    for settings in body.sections("terraform") {
        for section in settings.sections("required_providers") {
            for (name, value) in section.attributes() {
                module.requirements.insert(name.into(), requirement(value)?);
            }
        }
        let backends = settings.blocks::<1>("backend").into_iter();
        let backends = backends.map(|block| (block.labels[0], block.body));
        for (name, body) in backends.chain(settings.sections("cloud").map(|body| ("cloud", body))) {
            module.backend = Some(Backend::Named {
                name: name.to_owned(),
                uses_variables: !References::of_body(body).0.is_empty(),
            });
        }
        for store in settings.blocks::<1>("state_store") {
            let providers = store.body.blocks::<1>("provider");
            let [local] = providers.first().ok_or(Unread::StateStore)?.labels;
            module.backend = Some(Backend::StateStore(local.to_owned()));
        }
        module.encrypted |= settings.has_section("encryption");
    }
    Ok(())
}

fn requirement(value: HclValue) -> Result<Requirement, Unread> {
    let mut requirement = Requirement::default();
    let Some(entries) = value.entries() else {
        requirement.constraints = constraints(value)?;
        return Ok(requirement);
    };
    for (key, value) in entries {
        match key.key().as_deref() {
            Some("source") => {
                let source = value.text().as_deref().and_then(Source::parse);
                requirement.source = Some(source.ok_or(Unread::Source)?);
            }
            Some("version") => requirement.constraints.extend(constraints(value)?),
            Some("configuration_aliases") => {
                for alias in value.items().ok_or(Unread::Aliases)? {
                    requirement.aliases.push(provider_reference(alias)?);
                }
            }
            _ => return Err(Unread::Requirement),
        }
    }
    Ok(requirement)
}

fn constraints(value: HclValue) -> Result<Vec<Constraint>, Unread> {
    let list = value.text().as_deref().and_then(Constraint::parse_list);
    list.ok_or(Unread::Constraint)
}

fn add_resources(module: &mut Module, document: &HclFile, file: &str) -> Result<(), Unread> {
    let checks = document.body().blocks::<1>("check");
    let scopes = checks.iter().map(|check| check.body);
    for scope in scopes.chain([document.body()]) {
        for (kind, prefix, mode) in KINDS {
            for block in scope.blocks(kind) {
                let ([type_name, name], body) = (block.labels, block.body);
                let resource = ResourceBlock {
                    mode,
                    type_name: type_name.to_owned(),
                    provider: provider_argument(body)?,
                    file: file.to_owned(),
                    line: document.line(block.place),
                    repetition: repetition(body),
                    conditions: body.sections("lifecycle").any(has_conditions),
                    references: References::of_body(body),
                    local_programs: LocalPrograms::of(body),
                    provisions_on_destroy: provisions_on_destroy(body),
                    arguments: arguments(body),
                };
                if type_name == "terraform_remote_state" && may_export_settings(body) {
                    module.exporting_remote_state = Some(file.to_owned());
                }
                module.add_resource(format!("{prefix}{type_name}.{name}"), resource);
            }
        }
    }
    Ok(())
}

fn has_conditions(lifecycle: HclBody) -> bool {
    lifecycle.has_section("precondition") || lifecycle.has_section("postcondition")
}

fn repetition(body: HclBody) -> Repetition {
    match body.attribute("for_each") {
        Some(value) if value.is_computed() => Repetition::ForEachExpression,
        Some(_) => Repetition::ForEach,
        None if body.attribute("count").is_some() => Repetition::Count,
        None => Repetition::Single,
    }
}

/// The `s3` backend leaves these settings in core's environment, as `AWS_EC2_METADATA_*`.
fn may_export_settings(remote_state: HclBody) -> bool {
    let is_exported = |key: HclValue| key.key().is_none_or(|key| key.contains("metadata"));
    let backend = remote_state.attribute("backend").and_then(HclValue::text);
    let entries = remote_state.attribute("config").map(HclValue::entries);
    backend.is_none_or(|name| name == "s3")
        && entries.is_some_and(|all| all.is_none_or(|all| all.iter().any(|it| is_exported(it.0))))
}

fn add_addresses(module: &mut Module, body: HclBody, file: &str) -> Result<(), Unread> {
    for kind in ["import", "moved", "removed"] {
        for block in body.sections(kind) {
            let ends = ["from", "to"].map(|end| block.attribute(end));
            for value in ends.into_iter().flatten() {
                let path = value.path().ok_or(Unread::Address)?;
                module.mentioned_types.extend(type_in(&path));
                if let ("import", [type_name, _]) = (kind, &path[..]) {
                    let resource = ResourceBlock {
                        type_name: type_name.clone(),
                        provider: provider_argument(block)?,
                        ..ResourceBlock::default()
                    };
                    module.imports.insert(path.join("."), resource);
                }
            }
            let provisioned = LocalPrograms::of(block).map(|programs| (programs, file.to_owned()));
            module.removal_programs = provisioned.max(module.removal_programs.take());
        }
    }
    Ok(())
}

/// The type in an address, unless that is a module's.
pub fn type_in(path: &[String]) -> Option<String> {
    let mut steps = path.chunks(2).skip_while(|step| step[0] == "module");
    match steps.next()? {
        [kind, name] if KINDS.iter().any(|(known, ..)| known == kind) => Some(name.clone()),
        step => step.first().cloned(),
    }
}

fn add_wiring(module: &mut Module, document: &HclFile, file: &str) -> Result<(), Unread> {
    for block in document.body().blocks("provider") {
        add_provider(&mut module.providers, &block)?;
    }
    for block in document.body().blocks::<1>("module") {
        let call = module.calls.entry(block.labels[0].into());
        let call = call.or_insert_with(|| ModuleBlock {
            file: file.into(),
            line: document.line(block.place),
            ..ModuleBlock::default()
        });
        call.arguments.extend(arguments(block.body));
        call.references.0.extend(References::of_body(block.body).0);
        call.providers = passed_providers(block.body)?.or(call.providers.take());
    }
    Ok(())
}

pub fn add_provider(providers: &mut ProviderBlocks, block: &HclBlock<1>) -> Result<(), Unread> {
    let alias = block.body.attribute("alias");
    let alias = alias.map(|it| it.text().ok_or(Unread::Alias)).transpose()?;
    let name = ProviderName::new(block.labels[0], alias.map(String::from));
    let provider = providers.entry(name).or_default();
    provider.repeated |= block.body.attribute("for_each").is_some();
    if let Some(version) = block.body.attribute("version") {
        provider.constraints = constraints(version)?;
    }
    Ok(())
}

fn provider_argument(body: HclBody) -> Result<Option<ProviderName>, Unread> {
    let argument = body.attribute("provider");
    argument.map(provider_reference).transpose()
}

pub fn passed_providers(body: HclBody) -> Result<Option<PassedProviders>, Unread> {
    let Some(value) = body.attribute("providers") else {
        return Ok(None);
    };
    let mut passed = PassedProviders::new();
    for (key, value) in value.entries().ok_or(Unread::PassedProviders)? {
        passed.insert(provider_reference(key)?, provider_reference(value)?);
    }
    Ok(Some(passed))
}

fn provider_reference(value: HclValue) -> Result<ProviderName, Unread> {
    let mut names = value.path().into_iter().flatten();
    let local = names.next().ok_or(Unread::ProviderReference)?;
    let (alias, key) = (names.next(), provider_key(value));
    Ok(ProviderName { alias, local, key })
}

fn provider_key(reference: HclValue) -> Option<ProviderKey> {
    let Some(key) = reference.only_key() else {
        return reference.hides_a_key().then_some(ProviderKey::Computed);
    };
    Some(match key.text() {
        Some(text) => ProviderKey::Literal(text.into()),
        None if key.path().is_some_and(|names| names == ["each", "key"]) => ProviderKey::Each,
        None => ProviderKey::Computed,
    })
}
