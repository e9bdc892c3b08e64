# ../module-chain with the advice of `module-depends-on`: one block of each module waits for one of the last.
module "layer_1" {
  source = "./layer"
}

module "layer_2" {
  source = "./layer"
  after  = module.layer_1.id
}

module "layer_3" {
  source = "./layer"
  after  = module.layer_2.id
}

module "layer_4" {
  source = "./layer"
  after  = module.layer_3.id
}

module "layer_5" {
  source = "./layer"
  after  = module.layer_4.id
}

module "layer_6" {
  source = "./layer"
  after  = module.layer_5.id
}

module "layer_7" {
  source = "./layer"
  after  = module.layer_6.id
}

module "layer_8" {
  source = "./layer"
  after  = module.layer_7.id
}
