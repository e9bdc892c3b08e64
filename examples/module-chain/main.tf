# Eight modules of 50 blocks, each of which depends on the whole of the one before.
module "layer_1" {
  source = "./layer"
}

module "layer_2" {
  source     = "./layer"
  depends_on = [module.layer_1]
}

module "layer_3" {
  source     = "./layer"
  depends_on = [module.layer_2]
}

module "layer_4" {
  source     = "./layer"
  depends_on = [module.layer_3]
}

module "layer_5" {
  source     = "./layer"
  depends_on = [module.layer_4]
}

module "layer_6" {
  source     = "./layer"
  depends_on = [module.layer_5]
}

module "layer_7" {
  source     = "./layer"
  depends_on = [module.layer_6]
}

module "layer_8" {
  source     = "./layer"
  depends_on = [module.layer_7]
}
