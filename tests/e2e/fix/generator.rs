//! Seeded modules, full of the places where a local would change something. They use only the
//! built-in provider, so that a thousand are cheap.

use fastrand::Rng;
use tfrelay_tests::Project;

/// With `round = 2`, inputs change, one key goes and another comes.
const PRELUDE: &str = r#"variable "round" { type = number }

locals {
  keys   = ["a", "k${var.round}"]
  by_key = { for key in local.keys : key => var.round }
  secret = sensitive("s${var.round}")
}
"#;

/// Its second output doesn't wait for its resource.
const LEAF: &str = r#"variable "input" {}
resource "terraform_data" "leaf" { input = var.input }
output "output" { value = terraform_data.leaf.output }
output "input" { value = var.input }
"#;

#[derive(Clone)]
struct Block {
    address: String,
    is_counted: bool,
}

impl Block {
    fn is_resource(&self) -> bool {
        self.address.starts_with("terraform_data")
    }
}

struct Generator<'a> {
    project: &'a Project,
    dice: Rng,
}

/// Writes the module `s{seed}`, and gives the root module's call of it.
pub fn write(project: &Project, seed: u64) -> String {
    let dice = Rng::with_seed(seed);
    let mut generator = Generator { project, dice };
    project.write("leaf/main.tf", LEAF);
    let call = generator.module(&format!("s{seed}"), 0);
    let output = format!("output \"s{seed}\" {{\nvalue = module.s{seed}\nsensitive = true\n}}\n");
    call + &output
}

impl Generator<'_> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.dice.u8(..chances) == 0
    }

    fn module(&mut self, directory: &str, depth: usize) -> String {
        let (mut files, mut blocks) = ([PRELUDE.to_owned(), String::new()], Vec::new());
        for number in 0..self.dice.usize(3..=4 - depth) {
            let (block, text) = self.block(directory, depth, &format!("b{number}"), &blocks);
            if block.is_resource() && self.one_in(12) {
                let repetition = if block.is_counted {
                    "count = 2"
                } else {
                    "for_each = local.by_key"
                };
                let text =
                    format!("resource \"terraform_data\" \"b{number}\" {{ {repetition} }}\n");
                self.project
                    .write(format!("{directory}/b{number}_override.tf"), text);
            }
            files[self.dice.usize(..2)] += &text;
            blocks.push(block);
        }
        if self.one_in(4) {
            let taken = r#"{"locals": {"terraform_data_b0": 1, "terraform_data_b1_for_each": 2}}"#;
            self.project
                .write(format!("{directory}/taken.tf.json"), taken);
        }
        if depth == 0 && self.one_in(6) {
            files[1] += &self.module(&format!("{directory}/inner"), 1);
        }
        let last = self.pick(&blocks);
        files[0] += &format!(
            "output \"all\" {{ value = [for it in {} : it.{}] }}\n",
            last.address,
            self.attribute(&last)
        );
        for (name, text) in ["main", "more"].into_iter().zip(files) {
            self.project.write(format!("{directory}/{name}.tf"), text);
        }
        let name = directory.rsplit('/').next().unwrap();
        let repetition = self.pick(&[
            "",
            "",
            "",
            "",
            "count = 0",
            "count = var.round",
            "for_each = toset([\"x\"])",
        ]);
        format!(
            "module \"{name}\" {{\nsource = \"./{name}\"\n{repetition}\nround = var.round\n}}\n"
        )
    }

    fn block(
        &mut self,
        directory: &str,
        depth: usize,
        name: &str,
        earlier: &[Block],
    ) -> (Block, String) {
        let is_counted = self.one_in(3);
        let repetition = self.repetition(is_counted, earlier);
        let value = self.value(is_counted, earlier);
        let (address, text) = match self.dice.u8(..6) {
            0 => {
                let settings = "backend = \"local\"\nconfig = { path = \"empty.tfstate\" }";
                let body = format!("{repetition}\n{settings}\ndefaults = {{ input = {value}\n}}");
                let address = format!("data.terraform_remote_state.{name}");
                (
                    address,
                    format!("data \"terraform_remote_state\" \"{name}\" {{\n{body}\n}}\n"),
                )
            }
            1 => {
                let source = format!("source = \"{}leaf\"", "../".repeat(depth + 1));
                let body = format!("{source}\n{repetition}\ninput = {value}");
                (
                    format!("module.{name}"),
                    format!("module \"{name}\" {{\n{body}\n}}\n"),
                )
            }
            _ => {
                let extra = self.extra(is_counted, earlier);
                let comment = if value.contains('\n') { "" } else { "# why" };
                let body = format!("{repetition}\ninput = {value}{comment}\n{extra}");
                let text = format!(
                    "# Of {directory}.\nresource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n"
                );
                (format!("terraform_data.{name}"), text)
            }
        };
        (
            Block {
                address,
                is_counted,
            },
            text,
        )
    }

    fn repetition(&mut self, is_counted: bool, earlier: &[Block]) -> String {
        if is_counted {
            return self
                .pick(&["count = 2", "count = length(local.keys) # two"])
                .into();
        }
        let mut choices = Vec::from(
            [
                "local.by_key",
                "toset(local.keys) # a set",
                "toset([\nfor key in local.keys :\nkey\n])",
                "{\nfor key in local.keys : key => local.secret\n}",
                "{ for key in local.keys : key => timestamp() }",
                "var.round > 0 ? toset(local.keys) : toset([])",
                "setunion([\"a\"], local.keys)",
                "try(local.by_key.missing, local.by_key)",
            ]
            .map(String::from),
        );
        for block in earlier.iter().filter(|it| !it.is_counted) {
            let (address, attribute) = (&block.address, self.attribute(block));
            choices.push(address.clone());
            choices.push(format!(
                "{{ for key, it in {address} : key => it.{attribute} }}"
            ));
        }
        format!("for_each = {}", self.pick(&choices))
    }

    /// `output` is unknown until the apply.
    fn attribute(&mut self, block: &Block) -> &'static str {
        match block.address.starts_with("data") {
            true => "defaults.input",
            false => self.pick(&["input", "output"]),
        }
    }

    fn value(&mut self, is_counted: bool, earlier: &[Block]) -> String {
        if earlier.is_empty() {
            return self.pick(&["var.round", "local.secret", "\"same\""]).into();
        }
        let target = self.pick(earlier);
        let (address, attribute) = (&target.address, self.attribute(&target));
        let key = match (is_counted, target.is_counted) {
            (true, true) => "count.index",
            (true, false) => "local.keys[count.index]",
            (false, true) => "index(local.keys, each.key)",
            (false, false) => "each.key",
        };
        let one = format!("{address}[{key}].{attribute}");
        let (first, all) = match target.is_counted {
            true => ("0", format!("{address}[*].{attribute}")),
            false => ("\"a\"", format!("values({address})[*].{attribute}")),
        };
        let mut choices = vec![
            one.clone(),
            format!("[{one}, local.secret]"),
            format!("{address}[{first}].{attribute}"),
            all,
            format!("[for it in {address} : it.{attribute}]"),
            format!("try({one}.missing, {one})"),
            format!("can({address}[\"${{{key}}}0x\"])"),
            format!("[for local in [{key}] : {address}[local].{attribute}]"),
            format!("[for local in [{one}] : local]"),
            format!(
                "\"%{{for local in [{key}]}}${{jsonencode({address}[local].{attribute})}}%{{endfor}}\""
            ),
            format!("{{\n\"k${{length({address})}}\" = 1\nother = {one} # one\nlast = 2 # two\n}}"),
            format!("trimspace(<<-EOT\n  {address} # ${{jsonencode({one})}}\n  EOT\n)"),
        ];
        if target.is_resource() {
            let name = address.trim_start_matches("terraform_data.");
            choices.push(format!("resource.{one}"));
            choices.push(format!(
                "[for terraform_data in [{{ {name} = 7 }}] : {address}]"
            ));
        }
        self.pick(&choices)
    }

    fn extra(&mut self, is_counted: bool, earlier: &[Block]) -> String {
        let value = self.value(is_counted, earlier);
        let condition =
            format!("condition = length([{value}]) <= var.round\nerror_message = \"No.\"");
        let mut choices = vec![
            String::new(),
            format!("triggers_replace = [{value}]"),
            "triggers_replace = var.round # new\nlifecycle { create_before_destroy = true }".into(),
            format!("lifecycle {{\nprecondition {{\n{condition}\n}}\n}}"),
            format!("lifecycle {{\npostcondition {{\n{condition}\n}}\n}}"),
            "provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"true ${self.id}\"\n}".into(),
        ];
        for block in earlier {
            choices.push(format!("depends_on = [{}]", block.address));
            if block.is_resource() && block.is_counted == is_counted {
                let key = if is_counted {
                    "count.index"
                } else {
                    "each.key"
                };
                choices.push(format!(
                    "lifecycle {{ replace_triggered_by = [{}[{key}]] }}",
                    block.address
                ));
            }
        }
        self.pick(&choices)
    }
}
