//! Finds a request's largest set. It follows the schema, so only the schema's names come out.

use std::collections::BTreeMap;

use serde_json::Value;

use super::msgpack::{self, DEPTH_LIMIT};
use super::{Method, Protocol, fields};
use crate::profile::SetSize;

/// As much of a type as tells where its sets are.
enum Shape {
    Leaf,
    Object(BTreeMap<String, Shape>),
    List(Box<Shape>),
    Set(Box<Shape>),
    Map(Box<Shape>),
}

/// `schema` is that of the request's own type.
pub fn largest_set(
    protocol: Protocol,
    method: &Method,
    schema: &[u8],
    request: &[u8],
) -> Option<SetSize> {
    let shape = block_shape(protocol, fields::get(schema, 2)?, 0);
    let mut largest = SetSize::default();
    for field in method.request.values {
        if let Some(value) = fields::get(request, *field).and_then(|value| fields::get(value, 1)) {
            measure(&shape, value, &mut Vec::new(), &mut largest);
        }
    }
    (largest.elements > 0).then_some(largest)
}

fn measure<'a>(shape: &'a Shape, value: &[u8], path: &mut Vec<&'a str>, largest: &mut SetSize) {
    match shape {
        Shape::Leaf => {}
        Shape::Object(members) => {
            for (name, value) in msgpack::members(value) {
                if let Some((name, shape)) = members.get_key_value(&*String::from_utf8_lossy(name))
                {
                    path.push(name);
                    measure(shape, value, path, largest);
                    path.pop();
                }
            }
        }
        Shape::Map(element) => {
            msgpack::members(value).for_each(|(_, value)| measure(element, value, path, largest));
        }
        Shape::List(element) | Shape::Set(element) => {
            let mut elements = 0;
            for value in msgpack::elements(value) {
                elements += 1;
                measure(element, value, path, largest);
            }
            if matches!(shape, Shape::Set(_)) && elements > largest.elements {
                *largest = SetSize {
                    attribute: path.join("."),
                    elements,
                };
            }
        }
    }
}

fn block_shape(protocol: Protocol, block: &[u8], depth: usize) -> Shape {
    if depth > DEPTH_LIMIT {
        return Shape::Leaf;
    }
    let attributes =
        fields::all(block, 2).map(|attribute| attribute_shape(protocol, attribute, depth));
    let blocks = fields::all(block, 3).map(|nested| {
        let inner = block_shape(
            protocol,
            fields::get(nested, 2).unwrap_or_default(),
            depth + 1,
        );
        (name(nested), nest(nested, inner))
    });
    Shape::Object(attributes.chain(blocks).collect())
}

fn attribute_shape(protocol: Protocol, attribute: &[u8], depth: usize) -> (String, Shape) {
    // Field 10 is the nested type in protocol 6, and a flag in 5.
    let shape = match fields::get(attribute, 10) {
        Some(object) if protocol == Protocol::Six && depth < DEPTH_LIMIT => {
            let members =
                fields::all(object, 1).map(|member| attribute_shape(protocol, member, depth + 1));
            nest(object, Shape::Object(members.collect()))
        }
        _ => {
            let json = fields::get(attribute, 2).unwrap_or_default();
            serde_json::from_slice(json).map_or(Shape::Leaf, |json| type_shape(&json))
        }
    };
    (name(attribute), shape)
}

fn name(message: &[u8]) -> String {
    String::from_utf8_lossy(fields::get(message, 1).unwrap_or_default()).into_owned()
}

/// Nested blocks and nested attributes give their nesting mode alike.
fn nest(message: &[u8], inner: Shape) -> Shape {
    match fields::get(message, 3) {
        Some([2]) => Shape::List(inner.into()),
        Some([3]) => Shape::Set(inner.into()),
        Some([4]) => Shape::Map(inner.into()),
        _ => inner,
    }
}

fn type_shape(json: &Value) -> Shape {
    match (json[0].as_str(), &json[1]) {
        (Some("list"), element) => Shape::List(type_shape(element).into()),
        (Some("set"), element) => Shape::Set(type_shape(element).into()),
        (Some("map"), element) => Shape::Map(type_shape(element).into()),
        (Some("object"), Value::Object(members)) => Shape::Object(
            members
                .iter()
                .map(|(name, of)| (name.clone(), type_shape(of)))
                .collect(),
        ),
        _ => Shape::Leaf,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::testing::{field, object, validation};

    #[test]
    fn names_the_set_without_map_keys_and_ignores_longer_lists() {
        let attribute = |name: &str, of: &str| {
            field(
                2,
                &[field(1, name.as_bytes()), field(2, of.as_bytes())].concat(),
            )
        };
        let block = [
            attribute("long", r#"["list","number"]"#),
            attribute(
                "groups",
                r#"["map",["object",{"members":["set","number"]}]]"#,
            ),
        ];
        let numbers = |count: u32| rmpv::Value::Array((0..count).map(Into::into).collect());
        let groups = object([("a secret key", object([("members", numbers(3))]))]);
        let request = validation("a", &object([("long", numbers(9)), ("groups", groups)]));
        let method =
            Method::find(Protocol::Six, "/tfplugin6.Provider/ValidateResourceConfig").unwrap();
        let largest = largest_set(Protocol::Six, method, &field(2, &block.concat()), &request);
        assert_eq!(
            largest,
            Some(SetSize {
                attribute: "groups.members".into(),
                elements: 3
            })
        );
    }
}
