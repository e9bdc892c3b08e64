terraform {
  required_providers {
    null = { source = "registry.terraform.io/hashicorp/null" }
  }
}

variable "after" { default = "" }

output "id" { value = null_resource.part_01.id }

resource "null_resource" "part_01" {
  triggers = { after = var.after }
}

resource "null_resource" "part_02" {}
resource "null_resource" "part_03" {}
resource "null_resource" "part_04" {}
resource "null_resource" "part_05" {}
resource "null_resource" "part_06" {}
resource "null_resource" "part_07" {}
resource "null_resource" "part_08" {}
resource "null_resource" "part_09" {}
resource "null_resource" "part_10" {}
resource "null_resource" "part_11" {}
resource "null_resource" "part_12" {}
resource "null_resource" "part_13" {}
resource "null_resource" "part_14" {}
resource "null_resource" "part_15" {}
resource "null_resource" "part_16" {}
resource "null_resource" "part_17" {}
resource "null_resource" "part_18" {}
resource "null_resource" "part_19" {}
resource "null_resource" "part_20" {}
resource "null_resource" "part_21" {}
resource "null_resource" "part_22" {}
resource "null_resource" "part_23" {}
resource "null_resource" "part_24" {}
resource "null_resource" "part_25" {}
resource "null_resource" "part_26" {}
resource "null_resource" "part_27" {}
resource "null_resource" "part_28" {}
resource "null_resource" "part_29" {}
resource "null_resource" "part_30" {}
resource "null_resource" "part_31" {}
resource "null_resource" "part_32" {}
resource "null_resource" "part_33" {}
resource "null_resource" "part_34" {}
resource "null_resource" "part_35" {}
resource "null_resource" "part_36" {}
resource "null_resource" "part_37" {}
resource "null_resource" "part_38" {}
resource "null_resource" "part_39" {}
resource "null_resource" "part_40" {}
resource "null_resource" "part_41" {}
resource "null_resource" "part_42" {}
resource "null_resource" "part_43" {}
resource "null_resource" "part_44" {}
resource "null_resource" "part_45" {}
resource "null_resource" "part_46" {}
resource "null_resource" "part_47" {}
resource "null_resource" "part_48" {}
resource "null_resource" "part_49" {}
resource "null_resource" "part_50" {}
