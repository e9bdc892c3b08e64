# A hundred module blocks in all, each of a module with 60 variables.
module "team_01" { source = "./team" }
module "team_02" { source = "./team" }
module "team_03" { source = "./team" }
module "team_04" { source = "./team" }
module "team_05" { source = "./team" }
module "team_06" { source = "./team" }
module "team_07" { source = "./team" }
module "team_08" { source = "./team" }
module "team_09" { source = "./team" }
module "team_10" { source = "./team" }
