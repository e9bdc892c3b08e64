//! What a test file declares.

use std::collections::{BTreeMap, BTreeSet};

use super::declarations::{passed_providers, provider_name, type_in, update_provider};
use super::module::{PassedProviders, ProviderBlock, ProviderName};
use crate::workspace::reasons::{DirectReason, Unread};
use crate::workspace::syntax::{Block, Body, Document, Value};

#[derive(Default)]
pub struct TestFile {
    pub providers: BTreeMap<ProviderName, ProviderBlock>,
    pub mocks: BTreeMap<ProviderName, ProviderBlock>,
    /// Directories of mock data files.
    pub mock_sources: BTreeSet<String>,
    pub mentioned_types: BTreeSet<String>,
    pub runs: Vec<Run>,
    pub parallel: bool,
    /// It has a `backend` or `skip_cleanup`, so a run may start from a state that is not empty.
    pub keeps_state: bool,
}

pub struct Run {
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
        let document = Document::parse(file, text)?;
        Self::read(document.body()).map_err(|what| DirectReason::NotUnderstood {
            file: file.to_owned(),
            what,
        })
    }

    fn read(body: Body) -> Result<Self, Unread> {
        let mut file = Self::default();
        file.add_mocked_types(body);
        body.sections("test")
            .for_each(|settings| file.add_settings(settings));
        for block in body.blocks("provider") {
            let provider = file.providers.entry(provider_name(&block)?).or_default();
            update_provider(provider, block.body)?;
        }
        for block in body.blocks("mock_provider") {
            let mock = file.mocks.entry(provider_name(&block)?).or_default();
            update_provider(mock, block.body)?;
            file.add_mocked_types(block.body);
            if let Some(source) = block.body.attribute("source") {
                file.mock_sources
                    .insert(source.text().ok_or(Unread::MockSource)?.into());
            }
        }
        for Block {
            labels: [name],
            body,
            ..
        } in body.blocks("run")
        {
            file.add_settings(body);
            file.add_mocked_types(body);
            let text = |value: Value| value.text().map(String::from).ok_or(Unread::RunSetting);
            let source = body
                .sections("module")
                .find_map(|module| module.attribute("source"));
            file.runs.push(Run {
                name: name.to_owned(),
                module: source.map(text).transpose()?,
                state_key: body.attribute("state_key").map(text).transpose()?,
                providers: passed_providers(body)?,
            });
        }
        Ok(file)
    }

    fn add_settings(&mut self, body: Body) {
        let may_be_set = |name| body.attribute(name).is_some_and(|value| !value.is_false());
        self.parallel |= may_be_set("parallel");
        self.keeps_state |= may_be_set("skip_cleanup") || !body.blocks::<1>("backend").is_empty();
    }

    fn add_mocked_types(&mut self, body: Body) {
        for kind in ["mock_resource", "mock_data"] {
            let blocks = body.blocks::<1>(kind).into_iter();
            self.mentioned_types
                .extend(blocks.map(|block| block.labels[0].to_owned()));
        }
        for kind in ["override_resource", "override_data"] {
            let targets = body
                .sections(kind)
                .filter_map(|block| block.attribute("target"));
            let paths = targets.filter_map(Value::path);
            self.mentioned_types
                .extend(paths.filter_map(|path| type_in(&path)));
        }
    }
}
