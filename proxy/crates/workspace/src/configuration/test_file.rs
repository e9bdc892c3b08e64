//! What a test file declares.

use std::collections::BTreeSet;

use tfrelay_hcl::{HclBody, HclFile, HclValue};

use super::declarations::{add_provider, passed_providers, type_in};
use super::module::{PassedProviders, ProviderBlocks};
use crate::reasons::{DirectReason, Unread};

#[derive(Default)]
pub struct TestFile {
    pub providers: ProviderBlocks,
    pub mocks: ProviderBlocks,
    /// Directories of mock data files.
    pub mock_sources: BTreeSet<String>,
    pub mentioned_types: BTreeSet<String>,
    pub runs: Vec<TestRun>,
    pub parallel: bool,
    /// It has a `backend` or `skip_cleanup`, so a run may start from a state that is not empty.
    pub keeps_state: bool,
}

pub struct TestRun {
    pub name: String,
    /// The source of the helper module that it tests instead of the root.
    pub module: Option<String>,
    /// Without one, a run shares its state with the runs of the same module.
    pub state_key: Option<String>,
    pub providers: Option<PassedProviders>,
}

impl TestFile {
    /// Also reads a mock data file, whose blocks are those of a `mock_provider`.
    pub fn parse(file: &str, text: &str) -> Result<Self, DirectReason> {
        let document = HclFile::parse(file, text)?;
        Self::read(document.body()).map_err(|what| what.in_file(file))
    }

    fn read(body: HclBody) -> Result<Self, Unread> {
        let mut file = Self::default();
        file.add_mocked_types(body);
        body.sections("test")
            .for_each(|settings| file.add_settings(settings));
        for block in body.blocks("provider") {
            add_provider(&mut file.providers, &block)?;
        }
        for block in body.blocks("mock_provider") {
            add_provider(&mut file.mocks, &block)?;
            file.add_mocked_types(block.body);
            if let Some(source) = block.body.attribute("source") {
                file.mock_sources
                    .insert(source.text().ok_or(Unread::MockSource)?.into());
            }
        }
        for block in body.blocks("run") {
            let ([name], body) = (block.labels, block.body);
            file.add_settings(body);
            file.add_mocked_types(body);
            let text = |value: HclValue| value.text().map(String::from).ok_or(Unread::RunSetting);
            let mut modules = body.sections("module");
            let source = modules.find_map(|module| module.attribute("source"));
            file.runs.push(TestRun {
                name: name.to_owned(),
                module: source.map(text).transpose()?,
                state_key: body.attribute("state_key").map(text).transpose()?,
                providers: passed_providers(body)?,
            });
        }
        Ok(file)
    }

    fn add_settings(&mut self, body: HclBody) {
        let may_be_set = |name| body.attribute(name).is_some_and(|value| !value.is_false());
        self.parallel |= may_be_set("parallel");
        self.keeps_state |= may_be_set("skip_cleanup") || !body.blocks::<1>("backend").is_empty();
    }

    fn add_mocked_types(&mut self, body: HclBody) {
        let types = &mut self.mentioned_types;
        for kind in ["mock_resource", "mock_data"] {
            types.extend(body.blocks::<1>(kind).iter().map(|it| it.labels[0].into()));
        }
        for kind in ["override_resource", "override_data"] {
            let target_type = |block: HclBody| type_in(&block.attribute("target")?.path()?);
            types.extend(body.sections(kind).filter_map(target_type));
        }
    }
}
