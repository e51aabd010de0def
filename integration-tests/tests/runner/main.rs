//! planlock as a CI runner: signatures, records, reports, engines and crashes.

mod base_branch;
mod github;
mod journal;
mod keys;
mod redaction;
mod signed_plans;
mod signed_reports;
