//! The life cycle on the real AWS provider, against moto.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use serde_json::{Value, json};
use tfrelay_tests::{Core, Outcome, Profile, Project, Server, normalize_output, tools};

use super::steps::assert_trimmed;

/// Runs the command in whichever way is being recorded.
pub type Step<'a> = &'a mut dyn FnMut(&str) -> Outcome;

/// moto's data can't be put back after one command, so the whole script runs direct from an empty
/// moto, then relayed from an empty one, and the two transcripts are compared.
pub fn compare_script(
    project: &Project,
    moto: &Server,
    check: fn(&Profile, &str),
    script: impl Fn(Step),
) {
    let start = project.snapshot();
    let [direct, relayed] = [false, true].map(|relayed| {
        moto.request("POST", "/moto-api/reset", "");
        project.restore(&start);
        let mut transcript = Vec::new();
        script(&mut |arguments| {
            let outcome = if relayed {
                project.relayed(arguments)
            } else {
                project.direct(arguments)
            };
            if relayed {
                check(&project.profile(), arguments);
            }
            let state = project.direct("state pull").stdout;
            let state = serde_json::from_str(&state)
                .map(tfrelay_tests::normalize_json)
                .ok();
            let stdout = normalize_output(&outcome.stdout);
            transcript.push((
                arguments.to_owned(),
                outcome.code,
                stdout,
                outcome.stderr.clone(),
                state,
            ));
            outcome
        });
        transcript
    });
    for (direct, relayed) in direct.iter().zip(&relayed) {
        assert_eq!(direct, relayed);
    }
    project.assert_nothing_left();
}

/// Calls one of AWS's JSON interfaces in us-east-1, behind core's back.
pub fn call(moto: &Server, service: &str, target: &str, body: &Value) {
    let body = body.to_string();
    let head = [
        format!("Host: 127.0.0.1:{}", moto.port),
        format!(
            "Authorization: AWS4-HMAC-SHA256 Credential=test/20200101/us-east-1/{service}/aws4_request, Signature=0"
        ),
        format!("X-Amz-Target: {target}"),
        "Content-Type: application/x-amz-json-1.1".to_owned(),
        format!("Content-Length: {}", body.len()),
    ];
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, moto.port)).unwrap();
    write!(
        stream,
        "POST / HTTP/1.0\r\n{}\r\n\r\n{body}",
        head.join("\r\n")
    )
    .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.contains(" 200 "), "{response}");
}

pub fn current_provider(core: Core) {
    tools("aws");
    life_cycle(core, "6.46.0");
}

pub fn old_provider(core: Core) {
    tools("old-aws");
    life_cycle(core, "4.67.0");
}

fn life_cycle(core: Core, version: &str) {
    let moto = Server::moto();
    let endpoints = ["ssm", "cloudwatchlogs", "sts", "iam"]
        .map(|name| format!("{name} = \"{}\"\n", moto.url()));
    let endpoints = endpoints.concat();
    let main = format!(
        r#"
terraform {{
  required_providers {{
    aws = {{ version = "{version}" }}
  }}
}}
provider "aws" {{
  region                  = "us-east-1"
  skip_metadata_api_check = true
  endpoints {{
    {endpoints}
  }}
}}
data "aws_caller_identity" "me" {{}}
resource "aws_ssm_parameter" "setting" {{
  name  = "setting"
  type  = "String"
  value = data.aws_caller_identity.me.account_id
}}
"#
    );
    let project = Project::with(core, &main);
    project.write(
        "logs.tf",
        "resource \"aws_cloudwatch_log_group\" \"logs\" { name = \"logs\" }\n",
    );
    compare_script(&project, &moto, assert_trimmed, |step| {
        step("apply -auto-approve -no-color").says("2 added");
        let drift =
            json!({"Name": "setting", "Type": "String", "Value": "drifted", "Overwrite": true});
        call(&moto, "ssm", "AmazonSSM.PutParameter", &drift);
        project.write("logs.tf", "");
        step("plan -no-color -out=saved").says("1 to change, 1 to destroy");
        step("show -json saved").says("drifted");
        step("apply -no-color saved").says("1 changed, 1 destroyed");
        step("destroy -auto-approve -no-color").says("1 destroyed");
    });
}
