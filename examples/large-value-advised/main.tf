# ../large-value with the advice of `large-value`: the resource holds a path, and a hash to notice a change.
# Make its input first: yes 0123456789abcde | head -c 15000000 >payload.txt
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}

resource "terraform_data" "payload" {
  input = filesha256("payload.txt")
}

resource "local_file" "copy" {
  filename = "copy.txt"
  source   = "payload.txt"

  lifecycle {
    replace_triggered_by = [terraform_data.payload]
  }
}
