//! Finds a request's largest set. Only the schema's names come out, and never a map's keys.

use tfrelay_profile::SetSize;

use super::fields;
use super::method::Method;
use super::types::Type;
use super::value::Value;

/// `of` is the type of the request's own resource.
pub fn largest_set(method: &Method, of: &Type, request: &[u8]) -> Option<SetSize> {
    let mut largest = SetSize::default();
    for field in method.request.values {
        if let Some(message) = fields::get(request, *field)
            && let Ok(value) = Value::decode(of, message)
        {
            measure(&value, &mut Vec::new(), &mut largest);
        }
    }
    (largest.elements > 0).then_some(largest)
}

fn measure<'a>(value: &'a Value, path: &mut Vec<&'a str>, largest: &mut SetSize) {
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                path.push(name);
                measure(member, path, largest);
                path.pop();
            }
        }
        // The names inside a dynamic value are the user's.
        Value::Dynamic(..) => {}
        _ => value.parts().for_each(|part| measure(part, path, largest)),
    }
    if let Value::Set(elements) = value
        && elements.len() as u64 > largest.elements
    {
        largest.attribute = path.join(".");
        largest.elements = elements.len() as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Protocol;
    use crate::testing::{object, validation};

    #[test]
    fn names_the_set_without_map_keys_and_ignores_longer_lists() {
        let of = br#"["object",{"long":["list","number"],
            "groups":["map",["object",{"members":["set","number"]}]]}]"#;
        let numbers = |count: u32| rmpv::Value::Array((0..count).map(Into::into).collect());
        let groups = object([("a secret key", object([("members", numbers(3))]))]);
        let request = validation("a", &object([("long", numbers(9)), ("groups", groups)]));
        let method =
            Method::find(Protocol::Six, "/tfplugin6.Provider/ValidateResourceConfig").unwrap();
        assert_eq!(
            largest_set(method, &Type::parse(of).unwrap(), &request),
            Some(SetSize {
                attribute: "groups.members".into(),
                elements: 3
            })
        );
    }
}
