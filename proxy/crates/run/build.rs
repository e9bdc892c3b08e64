//! Compiles the control service with protox, so that building needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto/control.proto");
    tonic_prost_build::compile_fds(protox::compile(["control.proto"], ["proto"])?)?;
    Ok(())
}
