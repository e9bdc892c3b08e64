//! `tfrelay fix`, on real cores. The `fix` crate's own tests have each rewrite's text and exceptions.

mod conditions;
mod counts;
mod destroying;
mod files;
mod generated;
mod generator;
mod proving;

/// Two blocks of `n` instances, where each of the second's refers to the first.
const PAIR: &str = r#"variable "n" { default = 3 }

resource "terraform_data" "a" {
  count = var.n
  input = count.index
}

resource "terraform_data" "b" {
  count = var.n
  input = terraform_data.a[count.index].output
}
"#;

/// What a fixed [`PAIR`] has.
const CURED: &str = "local.terraform_data_a[count.index].output";
