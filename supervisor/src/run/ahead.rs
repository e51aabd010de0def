//! The part of start-up that another core can do meanwhile. Whichever thread needs a result first works it out, so
//! nothing but speed depends on this one.

use super::descriptors;
use super::grants::{Private, Standing, SystemPaths};
use crate::project::Project;
use policy::plan::Plan;
use policy::scope::{Reads, entries};
use sandbox_profiles::filter::{self, Watch};
use sandbox_profiles::profile::Catalog;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, LazyLock};

type Job = Box<dyn FnOnce() + Send>;

/// Jobs are given in the order in which the main thread needs their results. The thread ends when this is dropped.
pub struct Ahead {
    jobs: Sender<Job>,
    pub standing: Option<Arc<Standing>>,
    pub system_paths: Arc<SystemPaths>,
    pub descriptors: Arc<descriptors::Open>,
}

impl Ahead {
    pub fn start() -> Self {
        let (jobs, queue) = channel::<Job>();
        sandbox::sys::on_another_core("ahead", move || {
            Catalog::read_ahead();
            queue.iter().for_each(|job| job());
        });
        let descriptors: Arc<descriptors::Open> = descriptors::Open::new(descriptors::open).into();
        Self { jobs, standing: None, system_paths: Arc::default(), descriptors }
    }

    /// Finds what is protected where the steps run, if the plan may write. Only the first call counts.
    pub fn find_protected(&mut self, workdir: &Project, plan: &Plan) {
        let grants_writes: bool = !entries(&plan.scope.write).is_empty() || !entries(&plan.scope.profiles).is_empty();
        if self.standing.is_none() && (grants_writes || plan.file_steps().next().is_some()) {
            let standing: Arc<Standing> = self.standing.insert(Standing::of(workdir).into()).clone();
            self.give(move || drop(standing.whole()));
        }
    }

    pub fn prepare_first_step(&self, plan: &Plan, private: &Private) {
        let forks: bool = plan.scope.limits.is_some_and(|limits| limits.processes.is_some());
        let watch = Watch { reads: plan.scope.reads != Some(Reads::Block), forks };
        let (system_paths, open) = (self.system_paths.clone(), self.descriptors.clone());
        let (spares, private) = (private.spares.clone(), private.root.clone());
        self.give(move || {
            system_paths.follow();
            LazyLock::force(&open);
            filter::shared_program(watch);
            spares.make_in(&private);
        });
    }

    fn give(&self, job: impl FnOnce() + Send + 'static) {
        // With one core there is no thread to take it.
        let _ = self.jobs.send(Box::new(job));
    }
}
