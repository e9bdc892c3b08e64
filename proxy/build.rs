//! Compiles `proto/` with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = [
        "control.proto",
        "planfile.proto",
        "plugin.proto",
        "tfplugin.proto",
    ];
    for file in files {
        println!("cargo::rerun-if-changed=proto/{file}");
    }
    tonic_prost_build::configure()
        .bytes(".tfplugin")
        .compile_fds(protox::compile(files, ["proto"])?)?;
    Ok(())
}
