# ../large-state with the advice of `large-state`: each instance keeps a hash.
# Apply it first, then plan.
terraform {
  required_providers {
    null = { source = "registry.terraform.io/hashicorp/null" }
  }
}

variable "n" { default = 35 }

locals {
  line     = join("", [for i in range(100) : "0123456789"])
  document = join("\n", [for i in range(1000) : local.line])
}

resource "null_resource" "upload" {
  count    = var.n
  triggers = { document = sha256("${count.index}${local.document}") }
}
