# ../many-variables with the advice of `many-variables`: one module block, with 100 instances.
locals {
  services = { for i in range(100) : "service-${i}" => i }
}

module "service" {
  source   = "./service"
  for_each = local.services
}
