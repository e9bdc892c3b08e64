//! Compiles the protocols of core and its plugins with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = ["planfile.proto", "plugin.proto", "tfplugin.proto"];
    for file in files {
        println!("cargo::rerun-if-changed=proto/{file}");
    }
    prost_build::Config::new()
        .bytes([".tfplugin"])
        .compile_fds(protox::compile(files, ["proto"])?)?;
    Ok(())
}
