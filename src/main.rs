//! The `shakedown` program.

/// A stack is millions of small JSON values, which glibc's allocator is slow to make and to free.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    shakedown::main()
}
