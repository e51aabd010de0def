//! Gathers the facts by which `policy::git` lets a protected path change. Start from [`GitVetter`].

mod branches;
mod content;
mod judge;
mod markers;
mod settings;
mod summary;
mod vetter;

pub use vetter::GitVetter;
