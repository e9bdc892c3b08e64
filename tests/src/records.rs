//! A Route 53 zone on moto, whose records are one resource's large set.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::{Core, Project, Server, tools};

const PROVIDER: &str = r#"
terraform {
  required_providers {
    aws = { version = "6.46.0" }
  }
}
provider "aws" {
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}
"#;

impl Project {
    /// With the current AWS provider, initialised.
    pub fn on_moto(core: Core, moto: &Server, main: &str) -> Self {
        tools("aws");
        let mut project = Self::new(core);
        project.use_aws_endpoint(moto);
        project
            .write("provider.tf", PROVIDER)
            .write("main.tf", main)
            .init();
        project
    }
}

pub struct Zone {
    pub id: String,
}

impl Zone {
    /// Not through the provider, which waits half a minute for a new zone.
    pub fn create(moto: &Server) -> Self {
        let body = "<CreateHostedZoneRequest><Name>example.com</Name>\
            <CallerReference>test</CallerReference></CreateHostedZoneRequest>";
        let head = [
            "POST /2013-04-01/hostedzone HTTP/1.0",
            &format!("Host: 127.0.0.1:{}", moto.port),
            "Authorization: AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/route53/aws4_request, Signature=0",
            &format!("Content-Length: {}", body.len()),
        ];
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, moto.port)).unwrap();
        write!(stream, "{}\r\n\r\n{body}", head.join("\r\n")).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (_, rest) = response.split_once("<Id>/hostedzone/").expect(&response);
        let id = rest.split('<').next().unwrap().into();
        Self { id }
    }

    /// One record for each number of the expression.
    pub fn configuration(&self, numbers: &str) -> String {
        format!(
            r#"resource "aws_route53_records_exclusive" "all" {{
  zone_id = "{}"
  dynamic "resource_record_set" {{
    for_each = {numbers}
    content {{
      name = "host${{resource_record_set.value}}.example.com"
      type = "A"
      ttl  = 30
      resource_records {{ value = "127.0.0.1" }}
    }}
  }}
}}
"#,
            self.id
        )
    }
}
