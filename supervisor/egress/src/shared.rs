//! What all of a step's connections share.

use crate::enforce::Enforce;
use crate::request_log::RequestLog;
use crate::resolver::Resolver;
use crate::tasks::Tasks;
use crate::usage::Usage;
use crate::warnings::Warnings;
use std::sync::Arc;

#[derive(Clone)]
pub struct Shared {
    pub enforcer: Arc<dyn Enforce>,
    pub resolver: Arc<Resolver>,
    pub tasks: Arc<Tasks>,
    pub usage: Arc<Usage>,
    pub log: Arc<RequestLog>,
    pub warnings: Arc<Warnings>,
}
