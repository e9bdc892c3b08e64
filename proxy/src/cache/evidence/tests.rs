use proptest::prelude::*;

use super::*;

/// `A=1 B=true`. The package names the variables that start with `NAMED`.
fn variables(text: &str) -> Fingerprint {
    let variable = |word: &str| {
        let (name, value) = word.split_once('=').unwrap();
        let mark = match value {
            "true" | "false" | "off" => Mark::Switch(value.into()),
            _ => Mark::Text(value.into()),
        };
        (name.to_owned(), mark)
    };
    text.split_whitespace().map(variable).collect()
}

fn schema(number: u8) -> Hash {
    blake3::hash(&[number])
}

impl Evidence {
    fn see(&mut self, text: &str, number: u8) -> Hash {
        let variables = variables(text);
        let names = self.open_questions(&variables).into_iter();
        self.note_names(names.map(|name| (name.clone(), name.starts_with("NAMED"))));
        self.learn(&Observation {
            variables: &variables,
            id: blake3::hash(text.as_bytes()),
            schema: schema(number),
            at: 0,
        })
    }

    fn after(runs: &[(&str, u8)]) -> Self {
        let mut evidence = Self::default();
        for (text, number) in runs {
            evidence.see(text, *number);
        }
        evidence
    }

    fn serves(&self, text: &str) -> Option<Hash> {
        Some(self.class_of(&variables(text))?.schema)
    }
}

#[test]
fn variables_that_change_together_leave_together() {
    let evidence = Evidence::after(&[("A=1 B=1 C=1", 0), ("A=2 B=2 C=1", 0)]);
    let class = evidence.class_of(&variables("A=3 B=4 C=1")).unwrap();
    assert_eq!(class.id, blake3::hash(b"A=1 B=1 C=1"));
    for unproven in ["A=3 B=4 C=2", "A=3 C=1", "A=3 B=4 C=1 D=1"] {
        assert_eq!(evidence.serves(unproven), None, "{unproven}");
    }
}

#[test]
fn it_takes_both_proofs() {
    assert_eq!(
        Evidence::after(&[("A=1", 0), ("A=2", 1)]).serves("A=3"),
        None
    );
    let named = Evidence::after(&[("NAMED=1", 0), ("NAMED=2", 0)]);
    assert_eq!(named.serves("NAMED=3"), None);

    let mut unsearched = Evidence::after(&[("A=1", 0)]);
    unsearched.learn(&Observation {
        variables: &variables("A=2"),
        id: schema(9),
        schema: schema(0),
        at: 0,
    });
    assert_eq!(unsearched.serves("A=3"), None);
}

#[test]
fn presence_and_value_are_proven_apart() {
    let mut evidence = Evidence::after(&[("", 0), ("A=1", 0)]);
    assert_eq!((evidence.classes.len(), evidence.serves("A=2")), (1, None));
    evidence.see("A=2", 0);
    assert!(evidence.serves("A=3").is_some() && evidence.serves("").is_some());
}

#[test]
fn a_switch_is_never_presumed() {
    let evidence = Evidence::after(&[("A=false", 0), ("A=off", 0)]);
    assert_eq!(
        [evidence.serves("A=true"), evidence.serves("A=x")],
        [None; 2]
    );
    assert_eq!(
        Evidence::after(&[("A=1", 0), ("A=2", 0)]).serves("A=true"),
        None
    );
}

#[test]
fn a_proof_holds_only_beside_the_variables_that_it_was_made_with() {
    let evidence = Evidence::after(&[("A=1 NAMED=1", 0), ("A=2 NAMED=1", 0), ("A=2 NAMED=2", 0)]);
    assert_eq!(evidence.serves("A=3 NAMED=2"), None);
}

#[test]
fn a_variable_that_once_changed_the_schema_stays_although_two_values_agree() {
    let runs = [
        ("X=a JOB=1", 0),
        ("X=b JOB=2", 1),
        ("X=c JOB=3", 0),
        ("X=a JOB=4", 0),
    ];
    let evidence = Evidence::after(&runs);
    assert_eq!(evidence.serves("X=a JOB=5"), Some(schema(0)));
    assert_eq!(
        [evidence.serves("X=b JOB=5"), evidence.serves("X=d JOB=5")],
        [None; 2]
    );
}

#[test]
fn refuted_proofs_come_back_neither_from_another_machine_nor_by_new_ones() {
    let stale = Evidence::after(&[("X=a", 0), ("X=b", 0)]);
    let mut evidence = stale.clone();
    evidence.see("X=c", 1);
    evidence.merge(stale);
    evidence.see("X=e", 1);
    assert_eq!(
        [evidence.serves("X=c"), evidence.serves("X=d")],
        [Some(schema(1)), None]
    );
}

#[test]
fn merging_keeps_what_each_machine_learned() {
    let mut one = Evidence::after(&[("A=1 B=1", 0), ("A=2 B=1", 0)]);
    one.merge(Evidence::after(&[
        ("A=1 B=1", 0),
        ("A=1 B=2", 0),
        ("NAMED=1", 1),
    ]));
    assert!(one.serves("A=3 B=3").is_some() && one.serves("NAMED=1").is_some());
}

#[test]
fn only_what_keeps_a_run_out_is_blamed_or_searched_for() {
    let mut evidence = Evidence::after(&[("JOB=1 NAMED=1", 0), ("JOB=2 NAMED=1", 0)]);
    let now = variables("JOB=3 NAMED=2 NEW=1");
    assert_eq!(evidence.open_questions(&now), ["NAMED", "NEW"]);
    evidence.note_names([("NAMED".into(), true)]);
    assert_eq!(evidence.open_questions(&now), [""; 0]);
    assert_eq!(Vec::from_iter(evidence.culprits(&now).unwrap()), ["NAMED"]);
}

#[test]
fn new_names_and_new_classes_stay_bounded_and_spare_what_was_learned() {
    let mut evidence = Evidence::after(&[("JOB=1", 0), ("JOB=2", 0)]);
    for job in 0..5 {
        let names: String = (0..NAMES / 4).map(|at| format!(" N{job}_{at}=1")).collect();
        evidence.see(&format!("JOB=3{names}"), 0);
    }
    for job in 0..2 * CLASSES {
        evidence.see(&format!("NAMED={job}"), 0);
    }
    assert_eq!(evidence.classes.len(), CLASSES);
    assert!(evidence.named.len() <= NAMES && evidence.classes[0].variables.len() <= NAMES);
    assert!(evidence.serves("JOB=9").is_some());
}

proptest! {
    #![proptest_config(crate::wire::testing::seeded())]

    /// The schema depends on a named variable, and on a hidden one in which any change shows.
    #[test]
    fn two_machines_never_serve_another_schema(
        runs in prop::collection::vec((0u8..3, 0u8..4, 0u8..50, 0usize..2, any::<bool>()), 1..30),
    ) {
        let mut machines = [Evidence::default(), Evidence::default()];
        for (named, hidden, job, machine, meets) in runs {
            let word = |name, value| if value == 0 { String::new() } else { format!("{name}={value} ") };
            let text = word("NAMED", named) + &word("HIDDEN", hidden) + &word("JOB", job);
            let truth = named / 2 * 10 + hidden;
            if meets {
                let other = machines[1 - machine].clone();
                machines[machine].merge(other);
            }
            match machines[machine].serves(&text) {
                Some(served) => prop_assert_eq!(served, schema(truth)),
                None => _ = machines[machine].see(&text, truth),
            }
            prop_assert!(machines[machine].serves(&text).is_some());
        }
    }
}
