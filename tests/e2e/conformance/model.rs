//! A small model of a configuration, which a seed fills and which can be written in either syntax.

use serde_json::{Map, Value, json};
use tfrelay_tests::Project;

/// SplitMix64, written out so that a seed means the same configuration for ever.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

const PROVIDERS: [&str; 2] = ["framework", "sdk"];
/// Each module's directory and address.
pub const MODULES: [(&str, &str); 3] = [
    ("", ""),
    ("a/", "module.a."),
    ("a/b/", "module.a.module.b."),
];
pub const VALUES: [&str; 5] = ["plain", "", "two\nlines", "é \"quoted\" ☃", "main.tf"];

#[derive(Clone, Debug)]
pub struct Item {
    pub provider: &'static str,
    pub kind: &'static str,
    /// Names the object, and stays when the block is renamed or moved.
    pub number: usize,
    pub label: String,
    pub module: usize,
    pub aliased: bool,
    pub count: Option<usize>,
    pub value: &'static str,
    /// It takes its value from the block before it in its module.
    pub refers: bool,
    pub in_json: bool,
    /// Its value stands in an override file.
    pub overridden: bool,
}

impl Item {
    pub fn new(dice: &mut Dice, number: usize) -> Self {
        Self {
            provider: dice.pick(&PROVIDERS),
            kind: dice.pick(&["thing", "thing", "set", "checked", "echo"]),
            number,
            label: format!("r{number}"),
            module: dice.below(MODULES.len()),
            aliased: dice.below(3) == 0,
            count: dice.pick(&[None, None, None, Some(0), Some(3)]),
            value: dice.pick(&VALUES),
            refers: dice.below(3) == 0,
            in_json: dice.below(3) == 0,
            overridden: dice.below(4) == 0,
        }
    }

    pub fn is_managed(&self) -> bool {
        self.kind != "echo"
    }

    fn local_address(&self) -> String {
        let prefix = if self.is_managed() { "" } else { "data." };
        format!("{prefix}{}_{}.{}", self.provider, self.kind, self.label)
    }

    pub fn address(&self) -> String {
        format!("{}{}", MODULES[self.module].1, self.local_address())
    }

    /// Its arguments, and those of its override.
    fn arguments(&self, previous: Option<&Self>) -> [Map<String, Value>; 2] {
        let [mut base, mut changed] = [Map::new(), Map::new()];
        let mut set = |name: &str, value| base.insert(name.to_owned(), value);
        if self.aliased {
            set("provider", json!(format!("{}.other", self.provider)));
        }
        let mut name = format!("n{}", self.number);
        if let Some(count) = self.count {
            set("count", json!(count));
            name += "-${count.index}";
        }
        let value = match previous.filter(|_| self.refers) {
            Some(previous) => format!("${{length({}[*])}}", previous.local_address()),
            None => self.value.to_owned(),
        };
        let argument = match self.kind {
            "thing" => {
                set("name", json!(name));
                "value"
            }
            "set" => "name",
            "echo" => "input",
            _ => return [base, changed],
        };
        set(
            argument,
            json!(if self.overridden { "replaced" } else { &value }),
        );
        if self.overridden {
            changed.insert(argument.to_owned(), json!(value));
        }
        [base, changed]
    }
}

#[derive(Default)]
struct Files {
    native: String,
    json: Vec<Value>,
}

impl Files {
    fn add(&mut self, item: &Item, arguments: &Map<String, Value>, in_json: bool) {
        let block = if item.is_managed() {
            "resource"
        } else {
            "data"
        };
        let type_name = format!("{}_{}", item.provider, item.kind);
        if in_json {
            self.json
                .push(json!({block: {type_name: {&item.label: arguments}}}));
            return;
        }
        self.native += &format!("{block} \"{type_name}\" \"{}\" {{\n", item.label);
        for (name, value) in arguments {
            self.native += &match (name.as_str(), value) {
                ("provider", Value::String(reference)) => format!("  provider = {reference}\n"),
                _ => format!("  {name} = {value}\n"),
            };
        }
        self.native += "}\n";
    }
}

/// Writes all three modules. Each passes both configurations of both providers to the next.
pub fn write(project: &Project, items: &[Item]) {
    for (module, (directory, _)) in MODULES.into_iter().enumerate() {
        let [mut main, mut overrides] = [Files::default(), Files::default()];
        let mut previous = None;
        for item in items.iter().filter(|item| item.module == module) {
            let [base, changed] = item.arguments(previous);
            main.add(item, &base, item.in_json);
            if !changed.is_empty() {
                overrides.add(item, &changed, !item.in_json);
            }
            previous = Some(item);
        }
        for (stem, files) in [("main", main), ("override", overrides)] {
            project.write(format!("{directory}{stem}.tf"), files.native);
            project.write(
                format!("{directory}{stem}.tf.json"),
                json!(files.json).to_string(),
            );
        }
        project.write(format!("{directory}wiring.tf"), wiring(module));
    }
}

fn wiring(module: usize) -> String {
    let each = |line: &str| {
        PROVIDERS
            .map(|provider| line.replace('P', provider))
            .concat()
    };
    let providers = if module == 0 {
        each(
            "provider \"P\" { region = \"north\" }\nprovider \"P\" {\n alias = \"other\"\n region = \"south\"\n}\n",
        )
    } else {
        let required =
            each("P = { source = \"hashicorp/P\", configuration_aliases = [P.other] }\n");
        format!("terraform {{\n required_providers {{\n{required}}}\n}}\n")
    };
    let call = ["a", "b"].get(module).map(|name| {
        let passed = each("P = P\nP.other = P.other\n");
        format!("module \"{name}\" {{\n source = \"./{name}\"\n providers = {{\n{passed}}}\n}}\n")
    });
    providers + &call.unwrap_or_default()
}
