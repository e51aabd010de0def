//! One file per rule.

mod allow_list;
mod iam;
mod network_policy;
mod oauth;
mod rbac;
mod security_context;
mod workflow;

pub static ALL: &[super::rule::Rule] = &[
    oauth::RULE,
    rbac::RULE,
    security_context::RULE,
    iam::RULE,
    workflow::RULE,
    network_policy::RULE,
    allow_list::RULE,
];
