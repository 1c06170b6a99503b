#![allow(dead_code, unused_imports)]
mod checks;
mod decide;
mod event;
mod explain;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod impact;
mod lifecycle;
mod model;
mod policy;
mod starter;
pub use policy::Policy;
