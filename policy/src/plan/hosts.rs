//! Secrets and HTTP rules must be for hosts that the plan may reach.

use crate::error::InputError;
use crate::host::Destination;
use crate::http::{HostPattern, HttpRule, Secret};
use crate::scope::{Scope, entries};
use std::collections::HashSet;

/// `scope` is the plan's, or a step's own keys.
pub(super) fn check(scope: &Scope, plan: &Scope, place: &str) -> Result<(), InputError> {
    let secrets = scope.secrets.iter().flatten();
    let is_plain = |secret: &&Secret| [scope, plan].iter().any(|it| entries(&it.env).contains(&secret.env));
    if let Some(Secret { env, .. }) = secrets.clone().find(is_plain) {
        let problem = format!("{env} is in env too, which would give the step its value");
        return Err(InputError::new(format!("{place}.secrets"), problem, "remove it from env"));
    }
    let of_rules = entries(&scope.http).iter().filter_map(|entry| Some(("http", entry.parse::<HttpRule>().ok()?.host)));
    let named: Vec<(&str, HostPattern)> =
        secrets.flat_map(Secret::pairs).map(|(_, host)| ("secrets", host)).chain(of_rules).collect();
    if named.is_empty() {
        return Ok(());
    }
    let granted: Vec<Destination> = entries(&plan.network).iter().filter_map(|entry| entry.parse().ok()).collect();
    let mut seen: HashSet<&HostPattern> = HashSet::new();
    let is_granted = |host: &HostPattern| granted.iter().any(|entry| host.within(entry).is_some());
    named.iter().find(|(_, host)| seen.insert(host) && !is_granted(host)).map_or(Ok(()), |(key, host)| {
        let entry: String =
            Some(host.to_string()).filter(|it| it.parse::<Destination>().is_ok()).unwrap_or(format!("{host}:443"));
        let fix = format!("add {entry:?} to network (--net {entry}), or correct the host");
        Err(InputError::new(format!("{place}.{key}"), format!("{host} is not in network"), fix))
    })
}
