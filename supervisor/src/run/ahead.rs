//! The part of start-up that another core can do meanwhile. Whichever thread needs a result first works it out, so
//! nothing but speed depends on this one.

use super::descriptors;
use super::grants::{Private, Standing, SystemPaths};
use crate::project::Project;
use policy::plan::Plan;
use policy::scope::{Reads, entries};
use sandbox_profiles::filter::{self, Watch};
use sandbox_profiles::profile::Catalog;
use std::sync::{Arc, LazyLock};

pub struct Found {
    /// Absent if the plan cannot write.
    pub standing: Option<Arc<Standing>>,
    pub system_paths: Arc<SystemPaths>,
}

/// Call once the run's signals are blocked, so that the thread takes none.
pub fn start(workdir: &Project, plan: &Plan, private: &Private, open: Arc<descriptors::Open>) -> Found {
    let scope = &plan.scope;
    let may_write: bool =
        !entries(&scope.write).is_empty() || !entries(&scope.profiles).is_empty() || plan.file_steps().next().is_some();
    let standing: Option<Arc<Standing>> = may_write.then(|| Standing::of(workdir).into());
    let forks: bool = scope.limits.is_some_and(|limits| limits.processes.is_some());
    let (watch, system_paths) =
        (Watch { reads: scope.reads != Some(Reads::Block), forks }, Arc::<SystemPaths>::default());
    let found = Found { standing: standing.clone(), system_paths: system_paths.clone() };
    let (spares, private) = (private.spares.clone(), private.root.clone());
    // In the order in which the main thread needs them.
    sandbox::sys::on_another_core("ahead", move || {
        Catalog::read_ahead();
        standing.inspect(|standing| drop(standing.whole()));
        system_paths.follow();
        LazyLock::force(&open);
        filter::shared_program(watch);
        spares.make_in(&private);
    });
    found
}
