//! `examples/services` on moto, deployed once for all the tests that only plan it.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use tfrelay_tests::{Core, Project, Server, tool};

struct Deployment {
    moto: Arc<Server>,
    state: String,
}

/// A project with the state of so many services and a warm cache, and a distant API of its own
/// before their mock. The mock is shared, so change nothing in it.
pub fn services(size: u64, faraway: &str) -> (Project, [Arc<Server>; 2]) {
    static DEPLOYED: Mutex<BTreeMap<u64, Arc<OnceLock<Deployment>>>> = Mutex::new(BTreeMap::new());
    let mut project = Project::example(Core::Terraform, "services", Some(size));
    let deployment = Arc::clone(DEPLOYED.lock().unwrap().entry(size).or_default());
    let Deployment { moto, state } = deployment.get_or_init(|| deploy(&mut project));
    if !project.path("terraform.tfstate").exists() {
        project
            .use_aws_proxy(moto)
            .write("terraform.tfstate", state);
        project.relayed("validate").success();
    }
    let api = Server::faraway(moto, faraway);
    project.use_aws_proxy(&api);
    (project, [api.into(), moto.clone()])
}

fn deploy(project: &mut Project) -> Deployment {
    let moto = lasting_moto();
    project.use_aws_proxy(&moto);
    // The mock leaves a few values to be read back.
    for _ in 0..2 {
        project.relayed("apply -auto-approve").success();
    }
    Deployment {
        moto: moto.into(),
        state: project.read("terraform.tfstate"),
    }
}

/// Nothing drops a static, so the kernel ends this one, when the thread that started it ends with
/// the process.
fn lasting_moto() -> Server {
    let program = tool("moto", "moto_server");
    let (sender, started) = mpsc::channel();
    std::thread::spawn(move || {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(program);
        command.args(["-H", "127.0.0.1", "-p", "0"]);
        let moto = Server::announced(command.env("AWS_EC2_METADATA_DISABLED", "true"));
        sender.send(moto).unwrap();
        loop {
            std::thread::park();
        }
    });
    started.recv().unwrap()
}
