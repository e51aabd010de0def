//! What is fixed about one inspected connection, and how its verdicts are carried out.

use super::inspection::Inspection;
use crate::shared::Shared;
use crate::upload::Upload;
use policy::attempt::{Caller, Grant};
use policy::http::{Origin, Unreadable};
use policy::network::{HttpRules, Route};
use policy::verdict::{Denial, Rule, Verdict};
use std::sync::Arc;

pub struct Link {
    pub shared: Shared,
    pub inspection: Arc<Inspection>,
    pub origin: Origin,
    /// Narrowed to the origin, so that a request may name no other host.
    pub route: Route,
    pub caller: Caller,
    /// Whether the host's certificate has been verified.
    pub is_tls: bool,
    /// For plain HTTP through a company proxy, the header line that signs in to it, which may be empty.
    pub proxy_account: Option<String>,
    pub upload: Upload,
}

impl Link {
    /// Read for each request, since a person may amend them. For `learn` they allow nothing, so that each need is seen.
    pub fn rules(&self) -> Arc<HttpRules> {
        let rules: Arc<HttpRules> = self.shared.enforcer.network_rules().http.clone();
        if self.inspection.is_learning() { Arc::new(rules.closed_to(&self.origin)) } else { rules }
    }

    /// Gives the words for the step if it may not go ahead.
    pub fn enforce(&self, verdict: Verdict) -> Result<(), String> {
        let Verdict::Stop(Denial { rule, fix, target, .. }) = &verdict else { return Ok(()) };
        if self.inspection.is_learning() && !matches!(rule, Rule::ForeignCredential(_)) {
            let wanted = if let Some(Grant::Http(rule)) = fix { Some(rule.clone()) } else { None };
            self.shared.log.want(&self.origin, wanted);
            if fix.is_some() || !self.shared.enforcer.network_rules().http.guards(&self.origin) {
                return Ok(());
            }
        }
        let words: String = format!("planlock refused {target}: {rule}\n");
        self.shared.enforcer.permits(&self.caller, verdict).then_some(()).ok_or(words)
    }

    pub fn refuse(&self, why: Unreadable) -> Result<(), String> {
        self.enforce(HttpRules::refuse(&self.origin, why))
    }

    pub fn judge_host(&self, host: &str) -> Result<(), String> {
        self.enforce(self.route.judge_host(&self.route.in_full(host, &self.shared.resolver.names.naming)).split().1)
    }

    pub fn warn(&self, warning: String) {
        self.shared.warnings.add(warning);
    }
}
