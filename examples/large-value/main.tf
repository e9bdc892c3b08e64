# One resource that holds the contents of a file of 15 MB.
# Make its input first: yes 0123456789abcde | head -c 15000000 >payload.txt
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}

resource "local_file" "copy" {
  filename = "copy.txt"
  content  = file("payload.txt")
}
