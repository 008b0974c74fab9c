terraform {
  required_providers {
    aws    = { source = "registry.terraform.io/hashicorp/aws" }
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}

variable "token" {
  default   = "t0ken-that-only-terraform-knows"
  sensitive = true
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = "main" }
}

resource "aws_subnet" "private" {
  count      = 2
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
  tags       = { Name = "private-${count.index}" }
}

resource "aws_route_table" "private" {
  vpc_id = aws_vpc.main.id
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route" "out" {
  route_table_id         = aws_route_table.private.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_lb_target_group" "web" {
  name     = "web"
  port     = 80
  protocol = "HTTP"
  vpc_id   = aws_vpc.main.id
}

resource "aws_route_table_association" "private" {
  count          = 2
  subnet_id      = aws_subnet.private[count.index].id
  route_table_id = aws_route_table.private.id
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id
  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/8"]
  }
  lifecycle {
    create_before_destroy = true
  }
}

resource "random_password" "db" {
  length = 24
}

resource "aws_ssm_parameter" "password" {
  name  = "/db/password"
  type  = "SecureString"
  value = random_password.db.result
}

resource "aws_ssm_parameter" "literal" {
  name  = "/api/key"
  type  = "SecureString"
  value = "a-key-that-is-written-out"
}

resource "aws_iam_user" "deploy" {
  for_each   = { "ci/build" = { token = var.token }, release = {} }
  name       = replace(each.key, "/", "-")
  tags       = each.value
  depends_on = [aws_vpc.main]
}

module "site" {
  source   = "./site"
  for_each = toset(["blog", "shop"])
  name     = each.key
}

output "vpc" {
  value = aws_vpc.main.id
}
