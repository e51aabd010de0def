//! A scope, its profiles and this machine, made into one step's rules and environment.

mod environment;
mod folders;
mod hidden;
mod links;
mod locations;
mod private;
mod protection;
mod real_tree;
mod rules;
mod scratch;

pub use environment::secrets;
pub use folders::MadeFolders;
pub use locations::Locations;
pub use protection::{Protected, by_name};
pub use rules::Grants;
