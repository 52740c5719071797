//! What the harness needs of the machine it runs on: programs, child processes and folders.

mod causes;
mod files;
mod http;
mod own;
mod process;
pub mod programs;
mod progress;
mod scratch;
mod stream;
mod timeouts;
pub mod tls;
mod wait;

pub use causes::{causes, root_cause, with_causes};
pub use files::{FileError, cache_dir, replace_file};
pub use http::{http_client, install_crypto};
pub use own::{OwnError, OwnFile, OwnFolder};
pub use process::{Daemon, Exit, Finished, RunError, RunOptions, run};
pub use programs::ProgramError;
pub use progress::Progress;
pub use scratch::{Leftover, Scratch};
pub use stream::Stream;
pub use timeouts::{TimeoutScale, timeouts};
pub use wait::Wait;
