#![allow(dead_code, unused_imports)]
mod checks;
mod decide;
mod event;
mod files;
mod lifecycle;
mod model;
mod policy;
pub use policy::Policy;
