//! A scope, its profiles and this machine, made into one step's rules and environment.

mod environment;
mod folders;
mod hidden;
mod links;
mod locations;
pub mod passed_in;
mod private;
mod protection;
mod real_tree;
mod rules;
mod scratch;

pub use folders::MadeFolders;
pub use locations::Locations;
pub use passed_in::secrets;
pub use protection::{Protected, by_name};
pub use rules::Grants;
