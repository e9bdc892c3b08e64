//! Cuts and joins against a model of core and of the framework, which plans the whole too.
//! `tests/e2e/splitting` does the same with the real ones, for fewer cases.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::outline::Traits;
use super::*;
use crate::method::Protocol;
use crate::testing::{field, resource_schema, seeded};
use crate::types::Type;

/// What the provider does beyond the framework's own work.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Habit {
    None,
    Reverse,
    KeepByPlace,
    KeepByKey,
    ReplaceByPlace,
    Count,
    /// The summary says whether anything was added, and whether anything was removed.
    Direction,
    Rank,
    Lower,
    IgnoreCase,
    NewDefault,
}

const HABITS: [Habit; 11] = {
    use Habit::*;
    [
        None,
        Reverse,
        KeepByPlace,
        KeepByKey,
        ReplaceByPlace,
        Count,
        Direction,
        Rank,
        Lower,
        IgnoreCase,
        NewDefault,
    ]
};

/// None is null, and "?" is unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    handle: Option<String>,
    key: String,
    value: String,
}

fn text(text: Option<&str>) -> Value {
    match text {
        None => Value::Null,
        Some("?") => Value::Unknown(vec![0, 0]),
        Some(text) => Value::String(text.into()),
    }
}

fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::Object(members.map(|(name, value)| (name.into(), value)).into())
}

fn resource(summary: Option<&str>, items: &[Item]) -> Value {
    let element = |item: &Item| {
        let [key, value] = [&item.key, &item.value].map(|part| text(Some(part)));
        object([
            ("handle", text(item.handle.as_deref())),
            ("key", key),
            ("value", value),
        ])
    };
    let items = Value::Set(items.iter().map(element).collect());
    object([("summary", text(summary)), ("items", items)])
}

fn items_of(resource: &Value) -> Vec<Item> {
    let item = |element: &Value| {
        let part = |name| match element.member(name) {
            Value::String(text) => Some(text.clone()),
            _ => None,
        };
        Item {
            handle: part("handle"),
            key: part("key").unwrap(),
            value: part("value").unwrap(),
        }
    };
    resource.member("items").parts().map(item).collect()
}

fn outline(computes: bool) -> Outline {
    let of = br#"["object",{"summary":"string",
        "items":["set",["object",{"handle":"string","key":"string","value":"string"}]]}]"#;
    let traits = |computed, members: Vec<(&str, Traits)>| Traits {
        computed,
        members: BTreeMap::from_iter(members.into_iter().map(|(name, of)| (name.into(), of))),
        ..Traits::default()
    };
    let items = traits(false, vec![("handle", traits(computes, vec![]))]);
    Outline {
        of: Type::parse(of).unwrap(),
        version: 0,
        traits: traits(
            false,
            vec![("summary", traits(computes, vec![])), ("items", items)],
        ),
    }
}

fn method(name: &str) -> &'static Method {
    Method::find(Protocol::Six, &format!("/tfplugin6.Provider/{name}")).unwrap()
}

fn numbered(count: usize) -> Vec<Item> {
    let item = |number| Item {
        handle: None,
        key: format!("Key{:04}", number * 2),
        value: "v".into(),
    };
    (0..count).map(item).collect()
}

#[derive(Clone, Copy, Debug)]
struct Model {
    habit: Habit,
    computes: bool,
    /// The handles give the state another order than the configuration has.
    shuffles: bool,
}

impl Model {
    fn of(habit: Habit) -> Self {
        Self {
            habit,
            computes: true,
            shuffles: false,
        }
    }

    /// Core's request to get from one configuration to the other.
    fn request(self, before: Option<&[Item]>, after: &[Item]) -> Bytes {
        let sorted = |mut items: Vec<Item>| {
            items.sort_by_key(|item| {
                (
                    item.handle.clone().filter(|_| self.shuffles),
                    item.key.clone(),
                )
            });
            items
        };
        let applied = |item: &Item| Item {
            handle: (self.computes).then(|| blake3::hash(item.key.as_bytes()).to_hex()[..8].into()),
            ..item.clone()
        };
        let propose = |item: &Item| match before.unwrap_or_default().contains(item) {
            true => applied(item),
            false => item.clone(),
        };
        let summary = before.filter(|_| self.computes).map(|_| "old");
        let prior =
            before.map(|items| resource(summary, &sorted(items.iter().map(applied).collect())));
        let proposed = resource(summary, &sorted(after.iter().map(propose).collect()));
        let forms = [
            prior.unwrap_or(Value::Null),
            proposed,
            resource(None, &sorted(after.into())),
        ];
        let forms = (2..)
            .zip(forms)
            .flat_map(|(number, form)| field(number, &form.encode()));
        field(1, b"thing").into_iter().chain(forms).collect()
    }

    fn plan(self, request: &[u8]) -> Vec<u8> {
        let of = outline(self.computes).of;
        let form = |number| Value::decode(&of, fields::get(request, number).unwrap()).unwrap();
        let (prior, proposed) = (form(2), form(3));
        let (old, mut new) = (items_of(&prior), items_of(&proposed));
        let mut changed = prior != proposed;
        if let (Habit::NewDefault, Some(item)) = (
            self.habit,
            new.iter_mut().find(|item| item.key == "Key0000"),
        ) {
            (item.handle, changed) = (Some("default".into()), true);
        }
        let mut summary = if changed { "?" } else { "old" }.to_owned();
        for item in new.iter_mut().filter(|_| changed && self.computes) {
            item.handle.get_or_insert("?".into());
        }
        let lower = |items: &[Item]| {
            BTreeSet::from_iter(
                items
                    .iter()
                    .map(|item| (item.key.to_lowercase(), item.value.clone())),
            )
        };
        let (mut replace, all) = (false, lower(&new));
        for (place, item) in new.iter_mut().enumerate() {
            let is_unknown = item.handle.as_deref() == Some("?");
            let handle = |old: Option<&Item>| old.and_then(|old| old.handle.clone());
            match self.habit {
                Habit::KeepByPlace if is_unknown => item.handle = handle(old.get(place)),
                Habit::KeepByKey if self.computes => {
                    item.handle = handle(old.iter().find(|old| old.key == item.key));
                }
                Habit::ReplaceByPlace => {
                    replace |= old.get(place).is_some_and(|old| old.key != item.key)
                }
                Habit::Rank if is_unknown => {
                    let rank = all
                        .iter()
                        .position(|(key, _)| *key == item.key.to_lowercase());
                    item.handle = rank.map(|rank| rank.to_string());
                }
                Habit::Lower => item.key = item.key.to_lowercase(),
                _ => {}
            }
        }
        match self.habit {
            Habit::Reverse => new.reverse(),
            Habit::Count => summary = new.len().to_string(),
            Habit::Direction => {
                let old = lower(&old);
                summary = format!("{} {}", all.is_subset(&old), old.is_subset(&all));
            }
            Habit::IgnoreCase if all == lower(&old) => new = old,
            _ => {}
        }
        let planned = resource(self.computes.then_some(&summary), &new);
        let replaced = replace.then(|| field(2, &field(1, &field(1, b"items"))));
        [field(1, &planned.encode()), replaced.unwrap_or_default()].concat()
    }

    fn pieces(self, request: &Bytes) -> Vec<Vec<u8>> {
        let cut = Cut::new(
            method("PlanResourceChange"),
            &outline(self.computes),
            request,
        )
        .unwrap();
        (0..cut.pieces().unwrap())
            .map(|piece| cut.request(piece))
            .collect()
    }

    /// Asserts that the joined answer is the whole's, if there is one.
    #[track_caller]
    fn compare(self, before: Option<&[Item]>, after: &[Item]) -> Result<(), Fallback> {
        let (request, outline) = (self.request(before, after), outline(self.computes));
        let joined = in_pieces("PlanResourceChange", &outline, &request, |piece| {
            self.plan(piece)
        })?;
        let meaning = |answer: &[u8]| {
            let state = Value::decode(&outline.of, fields::get(answer, 1).unwrap());
            (state.unwrap().digest(), fields::get(answer, 2).is_some())
        };
        assert_eq!(meaning(&joined), meaning(&self.plan(&request)), "{self:?}");
        Ok(())
    }
}

fn in_pieces(
    name: &str,
    outline: &Outline,
    request: &Bytes,
    provider: impl Fn(&[u8]) -> Vec<u8>,
) -> Result<Vec<u8>, Fallback> {
    let cut = Cut::new(method(name), outline, request).unwrap();
    let mut join = Join::new(&cut, outline);
    for piece in (0..cut.pieces()?).rev() {
        join.add(piece, &provider(&cut.request(piece)))?;
    }
    join.finish()
}

const SIZE: usize = 320;

#[derive(Clone, Copy, Debug)]
enum Edit {
    Change,
    Add,
    Remove,
    Respell,
}

fn edited(edits: &[(Edit, usize)]) -> Vec<Item> {
    let mut items = numbered(SIZE);
    for (edit, place) in edits {
        let at = place % items.len();
        match edit {
            Edit::Change => items[at].value = "changed".into(),
            Edit::Remove => drop(items.remove(at)),
            Edit::Respell => items[at].key = items[at].key.to_lowercase(),
            Edit::Add => items.push(Item {
                key: format!("Key{:04}", place * 2 + 1),
                ..items[0].clone()
            }),
        }
    }
    items.sort();
    items.dedup_by_key(|item| item.key.clone());
    items
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, ..seeded() })]

    #[test]
    fn a_joined_plan_is_the_whole_plan(
        habit in prop::sample::select(&HABITS[..]),
        (computes, shuffles, has_state) in (any::<bool>(), any::<bool>(), prop::bool::weighted(0.9)),
        edits in prop::collection::vec(
            (prop::sample::select(&[Edit::Change, Edit::Add, Edit::Remove, Edit::Respell][..]), 0..SIZE),
            0..4,
        ),
    ) {
        let before = has_state.then(|| numbered(SIZE));
        let outcome = Model { habit, computes, shuffles }.compare(before.as_deref(), &edited(&edits));
        if [Habit::None, Habit::Reverse, Habit::KeepByPlace, Habit::KeepByKey].contains(&habit) {
            prop_assert!(matches!(outcome, Ok(()) | Err(Fallback::NoGain)), "{outcome:?}");
        }
    }
}

#[test]
fn an_element_meets_the_prior_one_at_its_place_and_the_one_with_its_key() {
    let after = edited(&[(Edit::Add, 3), (Edit::Change, 90), (Edit::Remove, 150)]);
    for habit in [Habit::None, Habit::KeepByPlace, Habit::KeepByKey] {
        assert_eq!(
            Model::of(habit).compare(Some(&numbered(SIZE)), &after),
            Ok(())
        );
    }
}

#[test]
fn a_change_in_one_piece_is_a_change_in_all() {
    for edit in [Edit::Change, Edit::Add, Edit::Remove] {
        let after = edited(&[(edit, SIZE - 1)]);
        assert_eq!(
            Model::of(Habit::None).compare(Some(&numbered(SIZE)), &after),
            Ok(())
        );
    }
}

#[test]
fn what_depends_on_the_whole_set_is_planned_whole() {
    let items = numbered(SIZE);
    let created = |habit| Model::of(habit).compare(None, &items);
    assert_eq!(created(Habit::Count), Err(Fallback::Disagreement));
    assert_eq!(created(Habit::Rank), Err(Fallback::Disagreement));
    for place in 3..8 {
        let one_new =
            Model::of(Habit::Rank).compare(Some(&items), &edited(&[(Edit::Change, place * place)]));
        assert_eq!(one_new, Err(Fallback::Disagreement), "{place}");
    }
    assert_eq!(created(Habit::Lower), Err(Fallback::Rewritten));

    let changed = |habit, edit| {
        let model = Model {
            computes: false,
            ..Model::of(habit)
        };
        model.compare(Some(&items), &edited(&[(edit, 7)]))
    };
    assert_eq!(
        changed(Habit::ReplaceByPlace, Edit::Remove),
        Err(Fallback::Replacement)
    );
    assert_eq!(
        changed(Habit::IgnoreCase, Edit::Respell),
        Err(Fallback::Rewritten)
    );
}

#[test]
fn elements_that_only_moved_are_not_taken_for_added_or_removed() {
    for edit in [Edit::Add, Edit::Remove] {
        for place in [3, 20, 77] {
            let after = edited(&[(edit, place)]);
            let outcome = Model::of(Habit::Direction).compare(Some(&numbered(SIZE)), &after);
            assert_eq!(outcome, Err(Fallback::Disagreement));
        }
    }
}

#[test]
fn outer_elements_that_come_back_in_another_order_do_not_swap_their_sets() {
    let of =
        br#"["object",{"groups":["set",["object",{"name":"string","words":["set","string"]}]]}]"#;
    let outline = Outline {
        of: Type::parse(of).unwrap(),
        version: 0,
        traits: Traits::default(),
    };
    let group = |name, count| serde_json::json!({"name": name, "words": Vec::from_iter((0..count).map(|n: u32| n.to_string()))});
    let state = serde_json::json!({"groups": [group("z", 501), group("a", 500)]});
    let request = field(3, &field(1, state.to_string().as_bytes())).into();
    let upgraded = |sorts: bool| {
        in_pieces("UpgradeResourceState", &outline, &request, |piece| {
            let json = fields::get(fields::get(piece, 3).unwrap(), 1).unwrap();
            let state = stored::decode(&stored::read(&outline.of, json).unwrap());
            let mut groups = Vec::from_iter(state.member("groups").parts().cloned());
            // As SDKv2 does, it sorts by the sets before the names.
            if sorts && groups[0].member("words") == groups[1].member("words") {
                groups.reverse();
            }
            field(1, &object([("groups", Value::Set(groups))]).encode())
        })
    };
    assert!(upgraded(false).is_ok());
    assert_eq!(upgraded(true), Err(Fallback::Rewritten));
}

#[test]
fn pieces_are_never_all_of_one_size() {
    // Runs of equal length: each element has moved up one place, and the last chunk has the change.
    for size in (SIZE..SIZE + 2 * chunks::OBJECTS).step_by(4) {
        let mut after = numbered(size + 1);
        after.remove(0);
        let model = Model {
            computes: false,
            ..Model::of(Habit::None)
        };
        let of = outline(false).of;
        let count = |piece: &Vec<u8>| {
            items_of(&Value::decode(&of, fields::get(piece, 3).unwrap()).unwrap()).len()
        };
        let pieces = model.pieces(&model.request(Some(&numbered(size + 1)), &after));
        assert!(BTreeSet::from_iter(pieces.iter().map(count)).len() > 1);
    }
}

#[test]
fn a_change_that_the_configuration_does_not_ask_for_is_planned_whole() {
    let (items, outline) = (numbered(SIZE), outline(true));
    let model = Model::of(Habit::Count);
    let request = model.request(Some(&items), &items);
    // Such as "the set has over 100 elements", on which small pieces agree.
    let is_small = |piece: &[u8]| {
        let proposed = Value::decode(&outline.of, fields::get(piece, 3).unwrap()).unwrap();
        field(1, &resource(Some("small"), &items_of(&proposed)).encode())
    };
    let joined = in_pieces("PlanResourceChange", &outline, &request, is_small);
    assert_eq!(joined, Err(Fallback::OwnChange));
    assert_eq!(Model::of(Habit::None).compare(Some(&items), &items), Ok(()));
}

#[test]
fn anything_but_a_plain_and_equal_answer_is_thrown_away() {
    let model = Model {
        computes: false,
        ..Model::of(Habit::None)
    };
    let request = model.request(None, &numbered(SIZE));
    let with = |extra: &dyn Fn(&[u8]) -> Vec<u8>| {
        let provider = |piece: &[u8]| [model.plan(piece), extra(piece)].concat();
        in_pieces("PlanResourceChange", &outline(false), &request, provider)
    };
    assert_eq!(with(&|_| field(4, b"")), Err(Fallback::Diagnostic));
    assert_eq!(with(&|_| vec![5 << 3, 1]), Err(Fallback::Legacy));
    assert_eq!(with(&|_| field(6, b"")), Err(Fallback::Deferred));
    assert_eq!(with(&|_| vec![0x0a, 9]), Err(Fallback::Failed));
    // Private data, the identity, and a field of a later protocol.
    for number in [3, 7, 40] {
        let own = |piece: &[u8]| field(number, blake3::hash(piece).as_bytes());
        assert_eq!(with(&own), Err(Fallback::Disagreement));
        let joined = with(&|_| field(number, b"same")).unwrap();
        assert_eq!(fields::get(&joined, number), Some(&b"same"[..]));
    }
    let unconfigured = |piece: &[u8]| {
        let proposed = Value::decode(&outline(false).of, fields::get(piece, 3).unwrap()).unwrap();
        field(
            1,
            &resource(Some("not computed"), &items_of(&proposed)).encode(),
        )
    };
    assert_eq!(with(&unconfigured), Err(Fallback::Rewritten));
}

#[test]
fn an_edit_changes_two_pieces_at_most() {
    let (model, items) = (
        Model {
            computes: false,
            ..Model::of(Habit::None)
        },
        numbered(SIZE),
    );
    for before in [None, Some(&items[..])] {
        let known = model.pieces(&model.request(before, &items));
        for place in (0..SIZE).step_by(13) {
            let pieces = model.pieces(&model.request(before, &edited(&[(Edit::Change, place)])));
            let new = pieces.iter().filter(|piece| !known.contains(piece)).count();
            assert!((1..=2).contains(&new), "{new} pieces for place {place}");
        }
    }
}

#[test]
fn a_set_that_has_mostly_changed_is_not_cut() {
    let mut after = numbered(SIZE);
    after
        .iter_mut()
        .for_each(|item| item.value = "changed".into());
    let outcome = Model::of(Habit::KeepByKey).compare(Some(&numbered(SIZE)), &after);
    assert_eq!(outcome, Err(Fallback::NoGain));
}

#[test]
fn stored_state_is_cut_only_at_the_schemas_own_version() {
    let (items, outline) = (numbered(SIZE), outline(false));
    let element = |item: &Item| format!(r#"{{"key":"{}","value":"v"}}"#, item.key);
    let json = format!(
        r#"{{"items":[{}]}}"#,
        Vec::from_iter(items.iter().map(element)).join(",")
    );
    let request = Bytes::from(field(3, &field(1, json.as_bytes())));
    let upgrade = |piece: &[u8]| {
        let json = fields::get(fields::get(piece, 3).unwrap(), 1).unwrap();
        let json: serde_json::Value = serde_json::from_slice(json).unwrap();
        let item = |element: &serde_json::Value| Item {
            key: element["key"].as_str().unwrap().into(),
            ..items[0].clone()
        };
        let items = Vec::from_iter(json["items"].as_array().unwrap().iter().map(item));
        field(1, &resource(None, &items).encode())
    };
    // Byte for byte, so the order is kept too.
    assert_eq!(
        in_pieces("UpgradeResourceState", &outline, &request, upgrade),
        Ok(upgrade(&request))
    );
    let other_version = [&request[..], &[2 << 3, 1]].concat().into();
    assert!(Cut::new(method("UpgradeResourceState"), &outline, &other_version).is_none());
}

#[test]
fn only_a_managed_resources_large_sets_are_cut() {
    let request = |count| Bytes::from(field(2, &resource(None, &numbered(count)).encode()));
    let is_cut = |name, count| Cut::new(method(name), &outline(false), &request(count)).is_some();
    assert!(is_cut("ValidateResourceConfig", LARGE));
    assert!(!is_cut("ValidateResourceConfig", LARGE - 1));
    for name in [
        "ValidateDataResourceConfig",
        "ReadResource",
        "ApplyResourceChange",
    ] {
        assert!(!is_cut(name, SIZE));
    }
}

#[test]
fn a_type_without_a_set_or_with_sdk_v2s_id_has_no_outline() {
    let has_outline = |of: &str, id_flags: &[u8]| {
        let entry = resource_schema("thing", &[("items", of)]);
        let schema = fields::get(fields::get(&entry, 2).unwrap(), 2).unwrap();
        let id = [&crate::testing::attribute("id", r#""string""#), id_flags].concat();
        let schema = [schema, &field(2, &field(2, &id))].concat();
        Outline::of_schema(Protocol::Five, &schema).is_some()
    };
    let (set, [optional, computed]) = (r#"["map",["set","bool"]]"#, [[5 << 3, 1], [6 << 3, 1]]);
    assert!(has_outline(set, &computed));
    assert!(!has_outline(set, &[optional, computed].concat()));
    assert!(!has_outline(r#"["list","bool"]"#, &computed));
}
