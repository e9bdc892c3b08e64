terraform {
  required_providers {
    null = { source = "registry.terraform.io/hashicorp/null" }
  }
}

resource "null_resource" "service" {
  triggers = { setting = var.setting_01 }
}

variable "setting_01" { default = "on" }
variable "setting_02" { default = "on" }
variable "setting_03" { default = "on" }
variable "setting_04" { default = "on" }
variable "setting_05" { default = "on" }
variable "setting_06" { default = "on" }
variable "setting_07" { default = "on" }
variable "setting_08" { default = "on" }
variable "setting_09" { default = "on" }
variable "setting_10" { default = "on" }
variable "setting_11" { default = "on" }
variable "setting_12" { default = "on" }
variable "setting_13" { default = "on" }
variable "setting_14" { default = "on" }
variable "setting_15" { default = "on" }
variable "setting_16" { default = "on" }
variable "setting_17" { default = "on" }
variable "setting_18" { default = "on" }
variable "setting_19" { default = "on" }
variable "setting_20" { default = "on" }
variable "setting_21" { default = "on" }
variable "setting_22" { default = "on" }
variable "setting_23" { default = "on" }
variable "setting_24" { default = "on" }
variable "setting_25" { default = "on" }
variable "setting_26" { default = "on" }
variable "setting_27" { default = "on" }
variable "setting_28" { default = "on" }
variable "setting_29" { default = "on" }
variable "setting_30" { default = "on" }
variable "setting_31" { default = "on" }
variable "setting_32" { default = "on" }
variable "setting_33" { default = "on" }
variable "setting_34" { default = "on" }
variable "setting_35" { default = "on" }
variable "setting_36" { default = "on" }
variable "setting_37" { default = "on" }
variable "setting_38" { default = "on" }
variable "setting_39" { default = "on" }
variable "setting_40" { default = "on" }
variable "setting_41" { default = "on" }
variable "setting_42" { default = "on" }
variable "setting_43" { default = "on" }
variable "setting_44" { default = "on" }
variable "setting_45" { default = "on" }
variable "setting_46" { default = "on" }
variable "setting_47" { default = "on" }
variable "setting_48" { default = "on" }
variable "setting_49" { default = "on" }
variable "setting_50" { default = "on" }
variable "setting_51" { default = "on" }
variable "setting_52" { default = "on" }
variable "setting_53" { default = "on" }
variable "setting_54" { default = "on" }
variable "setting_55" { default = "on" }
variable "setting_56" { default = "on" }
variable "setting_57" { default = "on" }
variable "setting_58" { default = "on" }
variable "setting_59" { default = "on" }
variable "setting_60" { default = "on" }
