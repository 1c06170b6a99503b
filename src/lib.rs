#![allow(dead_code, unused_imports)]
mod checks;
mod decide;
mod event;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod lifecycle;
mod model;
mod policy;
pub use policy::Policy;
