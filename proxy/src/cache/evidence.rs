//! What is known about the variables that one package's schema depends on.
//!
//! Environments that are known to be alike form a [`Class`], and share the entries of the first of
//! them. Another joins only by two proofs: its live schema equals the class's, and no variable in
//! which it differs is named in the package's bytes. A proof holds within its class alone, since a
//! variable may matter only while another is set.
//!
//! Each class stands by itself, so evidence that is lost or merged late costs only misses.

use std::collections::{BTreeMap, BTreeSet};

use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::variables::{Fingerprint, Mark};

const CLASSES: usize = 32;
/// For each class, and for the verdicts on names. Some names are new in every job.
const NAMES: usize = 2048;

/// The states of one variable that gave a class's schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Seen {
    unset: bool,
    marks: BTreeSet<Mark>,
    /// Two values did, so any other is taken to. A switch never is: that `false` equals `0` says
    /// nothing of `true`.
    any_text: bool,
}

static ONLY_UNSET: Seen = Seen {
    unset: true,
    marks: BTreeSet::new(),
    any_text: false,
};

impl Seen {
    fn only(mark: &Mark) -> Self {
        Self {
            marks: [mark.clone()].into(),
            ..Self::default()
        }
    }

    fn admits(&self, mark: Option<&Mark>) -> bool {
        mark.map_or(self.unset, |mark| {
            (self.any_text && mark.is_text()) || self.marks.contains(mark)
        })
    }

    fn add(&mut self, other: &Self) {
        self.unset |= other.unset;
        self.marks.extend(other.marks.iter().cloned());
        self.any_text |=
            other.any_text || (self.marks.len() > 1 && self.marks.iter().any(Mark::is_text));
        if self.any_text {
            self.marks.retain(|mark| !mark.is_text());
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        let admits_one = |a: &Self, b: &Self| b.marks.iter().any(|mark| a.admits(Some(mark)));
        (self.unset && other.unset)
            || (self.any_text && other.any_text)
            || admits_one(self, other)
            || admits_one(other, self)
    }

    fn is_exact(&self) -> bool {
        !self.any_text && usize::from(self.unset) + self.marks.len() == 1
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    /// The digest of its first environment, which stands for all of them in keys.
    #[serde(with = "hex_digest")]
    pub id: Hash,
    #[serde(with = "hex_digest")]
    pub schema: Hash,
    /// When a schema last bore it out, in seconds since 1970.
    checked: u64,
    first: Fingerprint,
    variables: BTreeMap<String, Seen>,
}

impl Class {
    fn of(observation: &Observation) -> Self {
        let mut class = Self {
            id: observation.id,
            schema: observation.schema,
            checked: observation.at,
            first: observation.variables.clone(),
            variables: BTreeMap::new(),
        };
        class.withdraw_proofs();
        class
    }

    /// What remains is a fact, and shows later proofs that one of its variables matters.
    fn withdraw_proofs(&mut self) {
        let only = |(name, mark): (&String, &Mark)| (name.clone(), Seen::only(mark));
        self.variables = self.first.iter().map(only).collect();
    }

    fn seen(&self, name: &str) -> &Seen {
        self.variables.get(name).unwrap_or(&ONLY_UNSET)
    }

    /// The variables that keep an environment out.
    pub fn objections<'a>(&'a self, variables: &'a Fingerprint) -> BTreeSet<&'a str> {
        let names = self.variables.keys().chain(variables.keys());
        names
            .filter(|name| !self.seen(name).admits(variables.get(*name)))
            .map(String::as_str)
            .collect()
    }

    /// Whether another value of this variable would still be in the class.
    pub fn ignores_value_of(&self, name: &str) -> bool {
        self.seen(name).any_text
    }

    fn contains(&self, variables: &Fingerprint) -> bool {
        self.objections(variables).is_empty()
    }

    /// Whether some environment is in both, although their schemas differ.
    fn contradicts(&self, other: &Self) -> bool {
        let mut names = self.variables.keys().chain(other.variables.keys());
        self.schema != other.schema && names.all(|name| self.seen(name).overlaps(other.seen(name)))
    }

    fn joined_with(&self, other: &Self) -> Self {
        let mut joined = self.clone();
        joined.checked = self.checked.max(other.checked);
        for name in self.variables.keys().chain(other.variables.keys()) {
            let mut seen = self.seen(name).clone();
            seen.add(other.seen(name));
            joined.variables.insert(name.clone(), seen);
        }
        if joined.variables.len() > NAMES {
            // A name that is forgotten must be unset, which is narrower.
            let is_needed = |name: &String, seen: &mut Seen| {
                !seen.unset
                    || seen.any_text
                    || other.variables.get(name).is_some_and(Seen::is_exact)
            };
            joined.variables.retain(is_needed);
        }
        joined
    }
}

/// The schema that one environment gave.
pub struct Observation<'a> {
    pub variables: &'a Fingerprint,
    /// The digest of `variables`.
    pub id: Hash,
    pub schema: Hash,
    pub at: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The oldest first, so that an environment which is in several keeps to one.
    classes: Vec<Class>,
    /// Whether the package's bytes hold a name.
    named: BTreeMap<String, bool>,
}

impl Evidence {
    pub fn class_of(&self, variables: &Fingerprint) -> Option<&Class> {
        self.classes.iter().find(|class| class.contains(variables))
    }

    /// What keeps an environment out of the nearest class. A variable that the package names is
    /// reason enough, so others aren't blamed beside it. None without a class.
    pub fn culprits(&self, variables: &Fingerprint) -> Option<BTreeSet<String>> {
        let classes = self.classes.iter().rev();
        let objections = classes.map(|class| class.objections(variables));
        let parted = objections.map(|names| -> (BTreeSet<_>, BTreeSet<_>) {
            names.into_iter().partition(|name| self.is_named(name))
        });
        let (named, others) = parted.min_by_key(|(named, others)| (named.len(), others.len()))?;
        let culprits = if named.is_empty() { others } else { named };
        Some(culprits.into_iter().map(String::from).collect())
    }

    fn is_named(&self, name: &str) -> bool {
        self.named.get(name) == Some(&true)
    }

    /// The names to look for in the package, before this environment can join a class.
    pub fn open_questions(&self, variables: &Fingerprint) -> Vec<String> {
        if self.class_of(variables).is_some() {
            return Vec::new();
        }
        let objections = self.classes.iter().map(|class| class.objections(variables));
        let names: BTreeSet<_> = objections
            .filter(|names| !names.iter().any(|name| self.is_named(name)))
            .flatten()
            .filter(|name| !self.named.contains_key(*name))
            .collect();
        names.into_iter().map(String::from).collect()
    }

    pub fn note_names(&mut self, verdicts: impl IntoIterator<Item = (String, bool)>) {
        let verdicts: BTreeMap<_, _> = verdicts.into_iter().collect();
        if self.named.len() + verdicts.len() > NAMES {
            self.named
                .retain(|name, named| *named || verdicts.contains_key(name));
        }
        self.named.extend(verdicts);
    }

    /// Returns the ID of the class that the environment is in from now on.
    pub fn learn(&mut self, observation: &Observation) -> Hash {
        let own = Class::of(observation);
        self.classes.retain_mut(|class| {
            if class.contradicts(&own) {
                class.withdraw_proofs();
            }
            !class.contradicts(&own)
        });
        let candidates = self.classes.iter().enumerate().filter_map(|(at, class)| {
            let objections = class.objections(observation.variables);
            let is_absent = |name: &&str| self.named.get(*name) == Some(&false);
            if class.schema != own.schema || !objections.iter().all(is_absent) {
                return None;
            }
            // What alone tells two schemas apart matters, even if two of its values agree.
            let joined = class.joined_with(&own);
            let is_sound = !self.classes.iter().any(|other| other.contradicts(&joined));
            is_sound.then_some((objections.len(), at, joined))
        });
        match candidates.min_by_key(|(objections, at, _)| (*objections, *at)) {
            Some((_, at, joined)) => {
                self.classes[at] = joined;
                self.classes[at].id
            }
            None => {
                self.classes.push(own);
                self.trim();
                observation.id
            }
        }
    }

    /// Takes in what another machine has learned.
    pub fn merge(&mut self, other: Self) {
        self.note_names(other.named);
        for theirs in other.classes {
            match self.classes.iter_mut().find(|ours| ours.id == theirs.id) {
                Some(ours) if ours.schema == theirs.schema => *ours = ours.joined_with(&theirs),
                Some(ours) if ours.checked < theirs.checked => *ours = theirs,
                Some(_) => {}
                None => self.classes.push(theirs),
            }
        }
        let all = self.classes.clone();
        for class in &mut self.classes {
            if all.iter().any(|other| other.contradicts(class)) {
                class.withdraw_proofs();
            }
        }
        self.trim();
    }

    /// A class that has learned something is in use for a week without being checked again, so
    /// those go last.
    fn trim(&mut self) {
        while self.classes.len() > CLASSES {
            let worth = |class: &Class| {
                let has_learned = !class.variables.values().all(Seen::is_exact);
                class.checked + u64::from(has_learned) * 7 * 24 * 3600
            };
            // The last has just come.
            let least = (0..self.classes.len() - 1).min_by_key(|at| worth(&self.classes[*at]));
            self.classes.remove(least.unwrap_or_default());
        }
    }
}

mod hex_digest {
    use blake3::Hash;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(digest: &Hash, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(digest)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Hash, D::Error> {
        String::deserialize(input)?.parse().map_err(Error::custom)
    }
}

#[cfg(test)]
mod tests;
