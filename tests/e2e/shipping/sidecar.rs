//! The real Dockerfiles, and a plan across two containers that share only volumes.

use std::path::{Path, PathBuf};
use std::process::Command;

use tfrelay_tests::{Core, Outcome, Profile, Project, repository, run, tools, wait_until};

use super::{BuildDirectory, build};

const SOCKET: &str = "/run/tfrelay/relay.sock";
const USER: &str = "65532:65532";

/// buildah and podman, with images and containers of their own that end with this value.
struct Engine {
    directory: tempfile::TempDir,
}

impl Engine {
    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(repository())
            .env("TMPDIR", self.directory.path());
        for option in ["root", "runroot"] {
            command
                .arg(format!("--{option}"))
                .arg(self.directory.path().join(option));
        }
        command.args(["--storage-driver", "vfs"]);
        if program == "podman" {
            command.args(["--runtime", "runc", "--events-backend", "none"]);
        }
        command.args(arguments.split_whitespace());
        command
    }

    fn import(&self, image: &str, files: &Path, variables: &[String]) {
        let container = build(&mut self.command("buildah", "from scratch"));
        build(
            self.command("buildah", "copy")
                .arg(&container)
                .arg(files)
                .arg("/"),
        );
        for variable in variables {
            build(
                self.command("buildah", "config --env")
                    .args([variable, &container]),
            );
        }
        build(
            self.command("buildah", "commit --rm --disable-compression")
                .args([&container, image]),
        );
    }

    /// The base images come from Debian's packages and the local toolchain; nothing is pulled.
    fn build_images(&self) {
        let bases = tools("containers").join("packages/bases");
        let intermediates = BuildDirectory::take();
        let toolchain = build(Command::new("rustc").args(["--print", "sysroot"]));
        let cargo_home = std::env::var("CARGO_HOME").unwrap();
        let compiled = intermediates.path.display().to_string();
        // At the host's paths, cargo finds the dependencies already fetched and compiled.
        let variables = [
            format!("PATH={toolchain}/bin:/usr/bin:/bin"),
            format!("CARGO_HOME={cargo_home}"),
            format!("CARGO_BUILD_BUILD_DIR={compiled}"),
            "CARGO_NET_OFFLINE=true".into(),
            "CARGO_INCREMENTAL=0".into(),
        ];
        self.import("builder", &bases.join("build"), &variables);
        self.import(
            "runtime",
            &bases.join("runtime"),
            &["PATH=/usr/local/bin:/usr/bin".into()],
        );
        self.import("core", &Core::Terraform.path().canonicalize().unwrap(), &[]);

        let image = |arguments: &str| {
            let options = "build --isolation chroot --pull-never --disable-compression";
            self.command("buildah", &format!("{options} {arguments}"))
        };
        let mut sidecar = image(
            "--tag tfrelay --build-arg PROFILE=dev \
             --build-arg BUILD_IMAGE=builder --build-arg RUNTIME_IMAGE=runtime",
        );
        for path in [toolchain, format!("{cargo_home}/registry"), compiled] {
            sidecar.arg(format!("--volume={path}:{path}"));
        }
        build(sidecar.arg("."));
        build(&mut image(
            "--tag job --file deploy/job.Dockerfile --build-arg TFRELAY_IMAGE=tfrelay \
             --build-arg CORE_IMAGE=core --build-arg CORE_PATH=/terraform deploy",
        ));
    }

    fn run(&self, volumes: &[(PathBuf, &str)], arguments: &str) -> Outcome {
        let mut command = self.command(
            "podman",
            "run --pull never --network none --ulimit nofile=1024 --ulimit nproc=4096 \
             --volume sockets:/run/tfrelay",
        );
        for (source, target) in volumes {
            command.arg(format!("--volume={}:{target}", source.display()));
        }
        run(command.args(arguments.split_whitespace()))
    }

    fn podman(&self, arguments: &str) -> Outcome {
        run(&mut self.command("podman", arguments))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.podman("rm --all --force --time 0");
    }
}

#[test]
#[ignore = "slow: builds images, as root on Debian"]
fn a_job_plans_through_its_sidecar() {
    let engine = Engine {
        directory: tempfile::tempdir().unwrap(),
    };
    engine.build_images();
    let user = engine.podman("inspect --format {{.Config.User}} tfrelay");
    assert_eq!(user.stdout.trim(), USER);

    let project = Project::new(Core::Terraform);
    let echo = r#"
data "framework_echo" "job" { env = "ONLY_IN_THE_JOB" }
output "seen" { value = "${data.framework_echo.job.env_value} in ${data.framework_echo.job.cwd}" }
"#;
    project
        .write("main.tf", [super::THINGS, echo].concat())
        .init();
    // `init` links to the mirror, which the containers don't have; a download would be a copy.
    let workspace = project.root().join("workspace");
    build(
        Command::new("cp")
            .arg("-RL")
            .arg(project.path(""))
            .arg(&workspace),
    );
    build(Command::new("chown").args(["-R", USER]).arg(&workspace));
    let volumes = [(workspace.clone(), "/workspace")];

    engine
        .run(&volumes, "--detach --name sidecar tfrelay")
        .success();
    wait_until("the sidecar is healthy", || {
        let probe = engine.podman(&format!("exec sidecar tfrelay probe --server {SOCKET}"));
        let running = engine.podman("inspect --format {{.State.Running}} sidecar");
        assert_eq!(
            running.stdout.trim(),
            "true",
            "{}",
            engine.podman("logs sidecar")
        );
        probe.code == 0
    });

    let job = |arguments: &str| {
        let variables = "--env CHECKPOINT_DISABLE=1 --env ONLY_IN_THE_JOB=hello \
                         --env TFRELAY_PROFILE=/workspace/profile --env TFRELAY_TRUST_CACHE=*";
        engine.run(&volumes, &format!("--rm {variables} {arguments}"))
    };
    let direct = job("--entrypoint terraform job plan");
    direct.success().says("hello in /workspace");
    // Each job's container is new, so a hit can only come from the sidecar's cache.
    for schema in ["miss", "hit"] {
        let relayed = job("job");
        assert_eq!(relayed.success().stderr, "");
        let normal = tfrelay_tests::normalize_output;
        assert_eq!(normal(&relayed.stdout), normal(&direct.stdout));
        let profile = Profile::read(&workspace.join("profile"));
        assert_eq!(profile.calls("GetProviderSchema")[0]["cache"], schema);
        assert_eq!(profile.calls("PlanResourceChange").len(), 2);
    }

    engine.podman("stop --time 120 sidecar").success();
    let exit = engine.podman("inspect --format {{.State.ExitCode}} sidecar");
    assert_eq!(exit.stdout.trim(), "0", "{}", engine.podman("logs sidecar"));
}
