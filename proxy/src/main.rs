//! The `tfrelay` command.

fn main() -> std::process::ExitCode {
    tfrelay::main()
}
