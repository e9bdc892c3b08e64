# Thousands of calls of a provider function. Uses the fixture provider.
terraform {
  required_providers {
    framework = { source = "hashicorp/framework" }
  }
}

variable "n" { default = 6000 }

locals {
  names = [for pair in setproduct(range(var.n / 100), range(100)) : provider::framework::upper("name-${pair[0]}-${pair[1]}")]
}

resource "framework_thing" "names" {
  name  = "names"
  value = sha256(join(",", local.names))
}
