//! What a module says that decides whether and how core refreshes its objects.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use tfrelay_hcl::{HclBlock, HclBody, HclValue, Literal};

#[derive(Default)]
pub struct RefreshFacts {
    /// Addresses without keys, of the blocks and module calls whose objects may be moved to
    /// another block or be forgotten.
    pub leaving: BTreeSet<String>,
    /// The same, for those whose objects may only get other keys.
    pub rekeyed: BTreeSet<String>,
    /// `provider_meta` blocks, by local name. None for one that isn't all literals.
    pub metas: BTreeMap<String, Option<Json>>,
}

impl RefreshFacts {
    pub fn add(&mut self, body: HclBody) {
        for block in body.sections("moved").chain(body.sections("removed")) {
            let [from, to] =
                ["from", "to"].map(|end| block.attribute(end).and_then(HclValue::path));
            let set = if from == to {
                &mut self.rekeyed
            } else {
                &mut self.leaving
            };
            if let Some(from) = from.map(|from| from.join(".")) {
                let short = from.replace(".resource.", ".");
                set.insert(short.trim_start_matches("resource.").into());
                set.insert(from);
            }
        }
        for HclBlock { labels, body, .. } in body.blocks::<2>("resource") {
            let mut lifecycles = body.sections("lifecycle");
            if lifecycles.any(|lifecycle| lifecycle.attribute("destroy").is_some()) {
                self.leaving.insert(labels.join("."));
            }
        }
        for settings in body.sections("terraform") {
            for block in settings.blocks::<1>("provider_meta") {
                let members = block.body.attributes().into_iter();
                let members = members.map(|(name, value)| Some((name.to_owned(), json(value)?)));
                let meta = members.collect::<Option<_>>().map(Json::Object);
                self.metas.insert(block.labels[0].into(), meta);
            }
        }
    }
}

fn json(value: HclValue) -> Option<Json> {
    if let Some(items) = value.items() {
        return items.into_iter().map(json).collect();
    }
    match value.literal()? {
        Literal::Null => Some(Json::Null),
        Literal::Bool(truth) => Some(truth.into()),
        Literal::Text(text) => Some(text.into()),
        Literal::Number(_) => None,
    }
}
