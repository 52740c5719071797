//! The `shakedown` program.

fn main() -> std::process::ExitCode {
    shakedown::main()
}
