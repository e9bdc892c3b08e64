//! The type of a provider's values, as its schema implies it.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use serde_json::Value as Json;

use super::fields::Malformed;
use super::method::Protocol;
use super::msgpack::DEPTH_LIMIT;
use super::proto::tfplugin::{Attribute, AttributeInSix, Block, IdentitySchema, Nesting, Schema};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Number,
    String,
    /// Each value says which type it has.
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<String, Type>),
}

impl Type {
    /// The type of the values that one resource's, data source's or provider's schema describes.
    pub fn of_schema(protocol: Protocol, schema: &[u8]) -> Result<Self, Malformed> {
        let block = Schema::decode(schema)?.block.ok_or(Malformed)?;
        Self::of_block(protocol, &block)
    }

    /// The version and the type of one resource's identity.
    pub fn of_identity(schema: &[u8]) -> Result<(u64, Self), Malformed> {
        let schema = IdentitySchema::decode(schema)?;
        let members = Self::of_attributes(Protocol::Five, &schema.attributes, 0)?;
        Ok((schema.version as u64, Self::Object(members)))
    }

    /// From the JSON in which schemas and dynamic values give a type.
    pub fn parse(json: &[u8]) -> Result<Self, Malformed> {
        Self::of_json(&serde_json::from_slice(json).map_err(|_| Malformed)?)
    }

    fn of_json(json: &Json) -> Result<Self, Malformed> {
        let element = || Self::of_json(&json[1]).map(Box::new);
        Ok(match (json.as_str().or(json[0].as_str()), &json[1]) {
            (Some("bool"), _) => Self::Bool,
            (Some("number"), _) => Self::Number,
            (Some("string"), _) => Self::String,
            (Some("dynamic"), _) => Self::Dynamic,
            (Some("list"), _) => Self::List(element()?),
            (Some("set"), _) => Self::Set(element()?),
            (Some("map"), _) => Self::Map(element()?),
            (Some("tuple"), Json::Array(elements)) => {
                let elements = elements.iter().map(Self::of_json);
                Self::Tuple(elements.collect::<Result<_, _>>()?)
            }
            (Some("object"), Json::Object(members)) => {
                let member = |(name, of): (&String, _)| Ok((name.clone(), Self::of_json(of)?));
                let members: Result<_, Malformed> = members.iter().map(member).collect();
                Self::Object(members?)
            }
            _ => return Err(Malformed),
        })
    }

    fn of_block(protocol: Protocol, block: &Block) -> Result<Self, Malformed> {
        let mut members = Self::of_attributes(protocol, &block.attributes, 0)?;
        for inner in &block.blocks {
            let object = Self::of_block(protocol, inner.block.as_ref().ok_or(Malformed)?)?;
            let may_vary = || object.holds(|of| *of == Self::Dynamic);
            let of = match inner.nesting() {
                // Such blocks may differ in type, so core makes a tuple or an object of them.
                Nesting::List | Nesting::Map if may_vary() => Self::Dynamic,
                nesting => object.nested(nesting)?,
            };
            members.insert(inner.name.clone(), of);
        }
        Ok(Self::Object(members))
    }

    fn of_attributes(
        protocol: Protocol,
        attributes: &[Bytes],
        depth: usize,
    ) -> Result<BTreeMap<String, Self>, Malformed> {
        if depth > DEPTH_LIMIT {
            return Err(Malformed);
        }
        let member = |encoded: &[u8]| {
            let attribute = Attribute::decode(encoded)?;
            let inner = match protocol {
                Protocol::Five => None,
                Protocol::Six => AttributeInSix::decode(encoded)?.inner,
            };
            let of = match inner {
                Some(inner) => {
                    let members = Self::of_attributes(protocol, &inner.attributes, depth + 1)?;
                    Self::Object(members).nested(inner.nesting())?
                }
                None => Self::parse(&attribute.type_json)?,
            };
            Ok((attribute.name, of))
        };
        attributes.iter().map(|encoded| member(encoded)).collect()
    }

    fn nested(self, nesting: Nesting) -> Result<Self, Malformed> {
        match nesting {
            Nesting::Single | Nesting::Group => Ok(self),
            Nesting::List => Ok(Self::List(self.into())),
            Nesting::Set => Ok(Self::Set(self.into())),
            Nesting::Map => Ok(Self::Map(self.into())),
            Nesting::Unknown => Err(Malformed),
        }
    }

    pub fn holds_set(&self) -> bool {
        self.holds(|of| matches!(of, Self::Set(_)))
    }

    fn holds(&self, is_it: fn(&Self) -> bool) -> bool {
        match self {
            _ if is_it(self) => true,
            Self::Bool | Self::Number | Self::String | Self::Dynamic => false,
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.holds(is_it),
            Self::Tuple(elements) => elements.iter().any(|of| of.holds(is_it)),
            Self::Object(members) => members.values().any(|of| of.holds(is_it)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::tfplugin::{InnerAttributes, InnerBlock};
    use crate::testing::attribute;

    fn of(protocol: Protocol, block: Block) -> Result<Type, Malformed> {
        let block = Some(block);
        Type::of_schema(protocol, &Schema { version: 0, block }.encode_to_vec())
    }

    #[test]
    fn blocks_nest_as_core_nests_them() {
        let inner = |name: &str, nesting: Nesting, of| InnerBlock {
            name: name.into(),
            nesting: nesting.into(),
            block: Some(Block {
                computed: false,
                attributes: vec![attribute("a", of).into()],
                blocks: Vec::new(),
            }),
        };
        let blocks = vec![
            inner("set", Nesting::Set, r#""bool""#),
            inner("group", Nesting::Group, r#""bool""#),
            inner("mixed", Nesting::List, r#"["list","dynamic"]"#),
        ];
        let expected = br#"["object",{"set":["set",["object",{"a":"bool"}]],
            "group":["object",{"a":"bool"}],"mixed":"dynamic"}]"#;
        let attributes = Vec::new();
        assert_eq!(
            of(
                Protocol::Five,
                Block {
                    computed: false,
                    attributes,
                    blocks
                }
            )
            .unwrap(),
            Type::parse(expected).unwrap()
        );
    }

    #[test]
    fn field_ten_is_a_nested_type_in_six_and_a_flag_in_five() {
        let with = |tenth: &[u8]| Block {
            computed: false,
            attributes: vec![[&attribute("a", r#""string""#), tenth].concat().into()],
            blocks: Vec::new(),
        };
        let inner = Some(InnerAttributes {
            attributes: vec![attribute("b", r#""number""#).into()],
            nesting: Nesting::Map.into(),
        });
        assert_eq!(
            of(
                Protocol::Six,
                with(
                    &AttributeInSix {
                        write_only: false,
                        inner
                    }
                    .encode_to_vec()
                )
            )
            .unwrap(),
            Type::parse(br#"["object",{"a":["map",["object",{"b":"number"}]]}]"#).unwrap()
        );
        assert_eq!(
            of(Protocol::Five, with(&[10 << 3, 1])).unwrap(),
            Type::parse(br#"["object",{"a":"string"}]"#).unwrap()
        );
    }
}
