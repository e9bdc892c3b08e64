//! What cutting needs to know of a resource's schema.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use crate::fields::Malformed;
use crate::method::Protocol;
use crate::proto::tfplugin::{AttributeFlags, AttributeInFive, AttributeInSix, Block, Schema};
use crate::types::Type;

pub struct Outline {
    pub(super) of: Type,
    pub(super) version: i64,
    pub(super) traits: Traits,
}

/// Of an attribute or block, and of those nested in it.
#[derive(Default)]
pub(super) struct Traits {
    pub optional: bool,
    pub computed: bool,
    pub write_only: bool,
    pub members: BTreeMap<String, Traits>,
}

impl Outline {
    /// None for a type that is never cut: one without a set, or one of SDKv2, which is fast as it is.
    pub fn of_schema(protocol: Protocol, schema: &[u8]) -> Option<Self> {
        // This also bounds the depth.
        let of = Type::of_schema(protocol, schema).ok()?;
        let Schema { version, block } = Schema::decode(schema).ok()?;
        let traits = Traits::of_block(protocol, &block?).ok()?;
        // Only its plans say that they are SDKv2's, which is too late for a validation. But it gives
        // a type this attribute, which the framework's types rarely have.
        let id = traits.members.get("id");
        let is_legacy = id.is_some_and(|id| id.optional && id.computed);
        (of.holds_set() && !is_legacy).then_some(Self {
            of,
            version,
            traits,
        })
    }
}

impl Traits {
    pub fn holds_computed(&self) -> bool {
        self.computed || self.members.values().any(Self::holds_computed)
    }

    fn of_block(protocol: Protocol, block: &Block) -> Result<Self, Malformed> {
        let mut members = Self::of_attributes(protocol, &block.attributes)?;
        for inner in &block.blocks {
            let traits = Self::of_block(protocol, inner.block.as_ref().ok_or(Malformed)?)?;
            members.insert(inner.name.clone(), traits);
        }
        Ok(Self {
            computed: block.computed,
            members,
            ..Self::default()
        })
    }

    fn of_attributes(
        protocol: Protocol,
        attributes: &[Bytes],
    ) -> Result<BTreeMap<String, Self>, Malformed> {
        let member = |encoded: &[u8]| {
            let attribute = AttributeFlags::decode(encoded)?;
            let (write_only, inner) = match protocol {
                Protocol::Five => (AttributeInFive::decode(encoded)?.write_only, None),
                Protocol::Six => {
                    let six = AttributeInSix::decode(encoded)?;
                    (six.write_only, six.inner)
                }
            };
            let traits = Self {
                optional: attribute.optional,
                computed: attribute.computed,
                write_only,
                members: Self::of_attributes(protocol, &inner.unwrap_or_default().attributes)?,
            };
            Ok((attribute.name, traits))
        };
        attributes.iter().map(|encoded| member(encoded)).collect()
    }
}
