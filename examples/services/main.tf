# A deployed stack, planned with nothing to change: nearly all waiting for the cloud's API, in dependency order.
# Apply it once against moto; then plan it through `faraway` (see ../../docs/maintainers/benchmarks.md).
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

provider "aws" {
  region = "us-east-1"

  access_key              = "test"
  secret_key              = "test"
  skip_metadata_api_check = true
  s3_use_path_style       = true
}

variable "n" { default = 20 }

data "aws_availability_zones" "all" {}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "private" {
  count             = 3
  vpc_id            = aws_vpc.main.id
  cidr_block        = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
  availability_zone = data.aws_availability_zones.all.names[count.index]
}

resource "aws_route_table" "private" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table_association" "private" {
  count          = 3
  subnet_id      = aws_subnet.private[count.index].id
  route_table_id = aws_route_table.private.id
}

module "service" {
  source = "./service"
  count  = var.n

  name   = "service-${count.index}"
  vpc_id = aws_vpc.main.id
  cidrs  = aws_subnet.private[*].cidr_block
}
