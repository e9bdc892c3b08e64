//! Google Cloud Storage and Azure Blob Storage as the remote cache, each against its emulator.

use tfrelay_tests::{Core, Project, Server, run, tool};

fn project() -> Project {
    let mut project = Project::with(
        Core::Terraform,
        r#"resource "sdk_thing" "a" { name = "a" }"#,
    );
    project.env("TFRELAY_CACHE_SECRET", "0123456789abcdef0123456789abcdef");
    project
}

fn assert_shared(project: &Project, url: &str) {
    for (runner, has_hits) in [("first", false), ("second", true)] {
        let options =
            format!("--trust-cache * --cache-dir ../{runner} --remote-cache {url}&timeout=1m");
        assert_eq!(
            project.relayed_with(&options, "validate").success().stderr,
            ""
        );
        assert_eq!(
            !project.profile().outcomes("remote_hit").is_empty(),
            has_hits
        );
    }
}

#[test]
#[ignore = "slow: builds fake-gcs-server"]
fn google_cloud_storage() {
    let mut project = project();
    project
        .env("GOOGLE_OAUTH_ACCESS_TOKEN", "dummy")
        .write("../buckets/cache/keep", "");
    let server = Server::start(|port| {
        project.command(
            tool("fake-gcs-server", "fake-gcs-server"),
            &format!("-scheme http -host 127.0.0.1 -port {port} -backend memory -data ../buckets"),
        )
    });
    assert_shared(
        &project,
        &format!("gs://cache/team?endpoint={}", server.url()),
    );
}

#[test]
#[ignore = "slow: installs Azurite"]
fn azure_blob_storage() {
    let (mut project, node, azurite) = (
        project(),
        tool("azurite", "node"),
        tool("azurite", "azurite-blob"),
    );
    project
        .env("AZURITE_ACCOUNTS", "team:ZHVtbXk=")
        .env("AZURE_STORAGE_ACCOUNT_KEY", "ZHVtbXk=");
    let server = Server::start(|port| {
        let options = "--inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent";
        project.command(
            &node,
            &format!(
                "{} --blobHost 127.0.0.1 --blobPort {port} {options}",
                azurite.display()
            ),
        )
    });
    // Making a container takes a signed request.
    let create = r#"
        const headers = { "x-ms-date": new Date().toUTCString(), "x-ms-version": "2021-08-06" };
        const named = Object.entries(headers).map((header) => header.join(":")).join("\n");
        const text = `PUT${"\n".repeat(12)}${named}\n/team/team/cache\nrestype:container`;
        headers.authorization = "SharedKey team:" + require("crypto").createHmac("sha256", "dummy").update(text).digest("base64");
        fetch(process.argv[1] + "/team/cache?restype=container", { method: "PUT", headers }).then((it) => console.log(it.status));"#;
    run(project.command(&node, "-e").arg(create).arg(server.url())).says("201");
    // The metadata service is never asked, whatever becomes of the key.
    project.env("AZURE_IMDS_ENDPOINT", server.url());
    let url = format!(
        "azblob://cache/a?account=team&endpoint={}/team",
        server.url()
    );
    assert_shared(&project, &url);
    project.env("AZURE_STORAGE_ACCOUNT_KEY", "d3Jvbmc=");
    let denied = project.relayed_with(
        &format!("--trust-cache * --remote-cache {url}&timeout=1m"),
        "validate",
    );
    denied.success().says("denied");

    project
        .unset("AZURE_STORAGE_ACCOUNT_KEY")
        .env("ARM_ACCESS_KEY", "ZHVtbXk=");
    let options = format!("--trust-cache * --cache-dir ../third --remote-cache {url}&timeout=1m");
    let with_backends_key = project.relayed_with(&options, "validate");
    assert_eq!(with_backends_key.success().stderr, "");
}
