//! A scope, its profiles and this machine, made into one step's rules and environment.

pub mod auto;
mod cargo;
mod certificates;
mod environment;
mod folders;
mod hidden;
pub mod home;
mod late_protection;
mod links;
mod locations;
mod monorepo;
pub mod passed_in;
mod private;
mod protection;
mod real_tree;
mod rules;
mod scratch;
pub mod secret_values;
mod seeds;
mod sign_in;
mod system_paths;
mod trust;
mod withheld;

pub use folders::MadeFolders;
pub use locations::{Locations, machine};
pub use passed_in::secrets;
pub use private::Private;
pub use protection::{Protected, Standing, by_name};
pub use rules::{Grants, Included};
pub use system_paths::SystemPaths;
pub use withheld::{Withheld, texts_of};
