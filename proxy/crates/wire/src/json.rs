//! Values from JSON, in which the state keeps an identity.

use serde_json::Value as Json;

use super::types::Type;
use super::value::Value;

/// None if the JSON isn't of that type. A member that it lacks is null.
pub fn value_of_json(of: &Type, json: &Json) -> Option<Value> {
    let each = |of: &Type, items: &[Json]| -> Option<_> {
        items.iter().map(|item| value_of_json(of, item)).collect()
    };
    Some(match (of, json) {
        (_, Json::Null) => Value::Null,
        (Type::Bool, Json::Bool(truth)) => Value::Bool(*truth),
        // Core keeps more digits of a fraction than a float has.
        (Type::Number, Json::Number(number)) => Value::Integer(number.as_i128()?),
        (Type::String, Json::String(text)) => Value::String(text.clone()),
        (Type::List(of), Json::Array(items)) => Value::List(each(of, items)?),
        (Type::Set(of), Json::Array(items)) => Value::Set(each(of, items)?),
        (Type::Object(types), Json::Object(members))
            if members.keys().all(|name| types.contains_key(name)) =>
        {
            let members = types
                .iter()
                .map(|(name, of)| Some((name.clone(), value_of_json(of, &json[name])?)));
            Value::Object(members.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
