//! bucketwatch hears of changes to S3 versioning, lifecycle and tags, and says what they will do to your objects.
//!
//! The product is its two programs, and this library only starts them. `docs/architecture.md` maps the modules.

// Without the command line, parts that only it uses are idle.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod app;
#[cfg(feature = "function")]
mod aws;
mod checks;
#[cfg(feature = "cli")]
mod cli;
mod decide;
mod event;
mod explain;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod impact;
#[cfg(feature = "function")]
mod lambda;
mod lifecycle;
mod model;
mod policy;
mod ports;
mod render;
mod replay;
mod sandbox;
mod starter;
mod terraform;

#[cfg(feature = "cli")]
pub use cli::run_command_line;
#[cfg(feature = "function")]
pub use lambda::run_function;
pub use policy::Policy;
