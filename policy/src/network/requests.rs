//! One step's secrets and HTTP rules, and their verdicts on requests.

use crate::attempt::{Grant, Operation};
use crate::host::{Destination, HostName};
use crate::http::credentials::Held;
use crate::http::path::NormalPath;
use crate::http::push::Command;
use crate::http::rule::{GitCall, is_method, only_reads};
use crate::http::{HostPattern, HttpRule, Origin, Request, Secret, Unreadable};
use crate::scope::{Scope, entries};
use crate::verdict::{Denial, Rule, Target, Verdict};
use std::net::Ipv4Addr;

const MOST_OF_A_PATH: usize = 400;
/// Stands for `GET` in what `learn` is told, since `read-only` would not do for it.
pub const WEBSOCKET: &str = "WEBSOCKET";

#[derive(Clone, Debug, Default)]
pub struct HttpRules {
    rules: Vec<HttpRule>,
    /// Each variable's name with one of its hosts.
    secrets: Vec<(String, HostPattern)>,
    /// The hosts of all the plan's secrets. A step that goes without one may still use nobody else's key there.
    keyed: Vec<HostPattern>,
    /// The rules of the plan and of the ceiling. `GET` passes for narrower than `read-only`, which allows no WebSocket.
    bounds: Vec<Vec<HttpRule>>,
    is_learning: bool,
}

/// What is known of a request that may be sent as far as its form goes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passage {
    /// What to send in place of the step's path. Absent on a host with no rule.
    pub path: Option<NormalPath>,
    /// The repository, if this is a push, whose commands [`HttpRules::judge_push`] must see first.
    pub pushes_to: Option<NormalPath>,
}

impl HttpRules {
    pub fn new(scope: &Scope, plan: &Scope) -> Self {
        let pairs = |scope: &Scope| Vec::from_iter(scope.secrets.iter().flatten().flat_map(Secret::pairs));
        Self {
            rules: rules_of(scope),
            bounds: vec![rules_of(plan)],
            secrets: pairs(scope),
            keyed: [scope, plan].into_iter().flat_map(pairs).map(|(_, host)| host).collect(),
            is_learning: false,
        }
    }

    pub fn under(mut self, ceiling: &Scope) -> Self {
        self.bounds.push(rules_of(ceiling));
        self
    }

    /// For `learn`: every request to this origin is a stop, whose fix is the rule that it needs.
    pub fn closed_to(&self, origin: &Origin) -> Self {
        Self {
            rules: vec![HttpRule::closing(HostPattern::of(origin))],
            is_learning: true,
            bounds: Vec::new(),
            ..self.clone()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty() && self.keyed.is_empty()
    }

    /// Whether the relay must read each request to this origin.
    pub fn guards(&self, origin: &Origin) -> bool {
        self.is_keyed(origin) || self.has_rules(origin)
    }

    pub fn is_keyed(&self, origin: &Origin) -> bool {
        self.keyed.iter().any(|host| host.guards(origin))
    }

    pub fn has_rules(&self, origin: &Origin) -> bool {
        self.rules_for(origin).next().is_some()
    }

    /// The names that are guarded on this port, less the wildcards.
    pub fn guarded_names(&self, port: u16) -> std::collections::BTreeSet<&HostName> {
        let hosts = self.rules.iter().map(|rule| &rule.host).chain(&self.keyed);
        hosts.filter_map(|host| host.name_on(port)).collect()
    }

    /// A warning for each web port that `network` grants on a name whose rules are all for other ports.
    pub fn unguarded_ports(scope: &Scope) -> Vec<String> {
        let rules: Vec<HttpRule> = rules_of(scope);
        let warning = |entry: &String| {
            let Ok(Destination::Host(name, port @ (80 | 443 | 8080 | 8443))) = entry.parse() else { return None };
            let origin =
                Origin { name: Some(name), aliases: Vec::new(), address: (Ipv4Addr::UNSPECIFIED, port).into() };
            let other = rules.iter().find(|rule| rule.host.on_every_port().guards(&origin))?;
            rules.iter().all(|rule| !rule.host.guards(&origin)).then(|| {
                let (open, ruled) = (origin.with_port(), &other.host);
                format!(
                    "{open} takes any request, since the rules are for {ruled}; with no port they hold on every one"
                )
            })
        };
        entries(&scope.network).iter().filter_map(warning).collect()
    }

    /// The variables whose values may go to this origin.
    pub fn secrets_for<'a>(&'a self, origin: &'a Origin) -> impl Iterator<Item = &'a str> {
        self.secrets.iter().filter(|(_, host)| host.is(origin)).map(|(name, _)| name.as_str())
    }

    /// All that no rule can allow. `Ok` is for [`Self::judge_request`].
    pub fn read(&self, origin: &Origin, request: &Request<'_>, held: Held<'_>) -> Result<Passage, Box<Verdict>> {
        let refuse = |rule: Rule| Box::new(Verdict::forbid(Operation::Request, target(origin, request), rule));
        let unreadable = |why: Unreadable| refuse(Rule::Unreadable(why));
        if request.method.eq_ignore_ascii_case("CONNECT") {
            return Err(unreadable(Unreadable::Tunnel));
        }
        if request.values("upgrade").next().is_some() && !request.is_websocket() {
            return Err(unreadable(Unreadable::Upgrade));
        }
        if let Some(place) = self.is_keyed(origin).then(|| held.find_foreign(request)).flatten() {
            return Err(refuse(Rule::ForeignCredential(place.to_string())));
        }
        if !self.has_rules(origin) {
            return Ok(Passage::default());
        }
        let path: NormalPath = NormalPath::parse(request.path).ok_or_else(|| unreadable(Unreadable::Path))?;
        if request.is_rerouted() {
            return Err(unreadable(Unreadable::Rerouted));
        }
        let methods: Vec<String> = request.methods();
        if methods.iter().all(|method| only_reads(method)) || !path.may_name("git-receive-pack") {
            return Ok(Passage { path: Some(path), pushes_to: None });
        }
        // No other rule may allow what a server could take for a push.
        match GitCall::of(&methods.concat(), &path, &[]) {
            Some(GitCall::Push(to)) if request.values("content-encoding").next().is_none() => {
                Ok(Passage { path: Some(path), pushes_to: Some(to) })
            }
            _ => Err(unreadable(Unreadable::Push)),
        }
    }

    /// One verdict for each method that the request has or asks for. A push is judged by its commands instead.
    pub fn judge_request(&self, origin: &Origin, request: &Request<'_>, passage: &Passage) -> Vec<Verdict> {
        let Passage { path: Some(path), pushes_to: None } = passage else { return Vec::new() };
        let services = Vec::from_iter(request.parameters().filter(|(name, _)| name == "service").map(|it| it.1));
        let judge = |method: String| {
            let git: Option<GitCall> = GitCall::of(&method, path, &services);
            let allows = |rule: &HttpRule| {
                rule.host.guards(origin) && rule.allows(&method, path, git.as_ref(), request.is_websocket())
            };
            let bars =
                |rules: &Vec<HttpRule>| rules.iter().any(|it| it.host.guards(origin)) && !rules.iter().any(allows);
            if self.rules.iter().any(allows) && !(request.is_websocket() && self.bounds.iter().any(bars)) {
                return Verdict::Allow(());
            }
            let host: String = self.spelling(origin);
            let rule: Option<String> = match git.filter(|_| method == "POST" || !services.is_empty()) {
                Some(GitCall::Fetch(repository)) => Some(format!("git-fetch {host}{}", repository.escaped())),
                Some(GitCall::OfferPush(to)) => Some(format!("git-push {host}{} refs/heads/*", to.escaped())),
                _ if self.is_learning && request.is_websocket() => {
                    Some(format!("{WEBSOCKET} {host}{}", path.escaped()))
                }
                _ => is_method(&method).then(|| format!("{method} {host}{}", path.escaped())),
            };
            let asked = Request { method: &method, path: path.as_str(), ..*request };
            stop(target(origin, &asked), rule)
        };
        request.methods().into_iter().map(judge).collect()
    }

    /// Stops at the first command that no rule covers.
    pub fn judge_push(&self, origin: &Origin, repository: &NormalPath, commands: &[Command]) -> Verdict {
        let rules: Vec<&HttpRule> = self.rules_for(origin).collect();
        let allows = |reference: &str| rules.iter().any(|rule| rule.allows_reference(repository, reference));
        let rule_for =
            |reference: &str| format!("git-push {}{} {reference}", self.spelling(origin), repository.escaped());
        let push = |what: &str| Target::Request(format!("POST {origin}{repository}/git-receive-pack, a push{what}"));
        if let Some(Command { reference, .. }) = commands.iter().find(|command| command.deletes) {
            return Verdict::forbid(
                Operation::Request,
                push(&format!(" that deletes {reference}")),
                Rule::DeletesReference,
            );
        }
        let call = GitCall::Push(repository.clone());
        match commands.iter().find(|command| !allows(&command.reference)) {
            Some(Command { reference, .. }) => stop(push(&format!(" to {reference}")), Some(rule_for(reference))),
            None if rules.iter().any(|rule| rule.allows("POST", repository, Some(&call), false)) => Verdict::Allow(()),
            None => stop(push(""), Some(rule_for("refs/heads/*"))),
        }
    }

    /// For bytes that are no request, or a request that turns out to be unreadable.
    pub fn refuse(origin: &Origin, why: Unreadable) -> Verdict {
        let what: &str = if why == Unreadable::NotHttp { "another protocol than HTTP" } else { "a request" };
        Verdict::forbid(Operation::Request, Target::Request(format!("{what} to {origin}")), Rule::Unreadable(why))
    }

    fn rules_for<'a>(&'a self, origin: &'a Origin) -> impl Iterator<Item = &'a HttpRule> {
        self.rules.iter().filter(|rule| rule.host.guards(origin))
    }

    /// As the host's other rules spell it, so that a new one guards no more ports than they do.
    fn spelling(&self, origin: &Origin) -> String {
        let exact = self.rules_for(origin).find(|rule| !rule.host.is_wildcard());
        exact.map_or_else(|| origin.to_string(), |rule| rule.host.to_string())
    }
}

fn rules_of(scope: &Scope) -> Vec<HttpRule> {
    entries(&scope.http).iter().filter_map(|entry| entry.parse().ok()).collect()
}

fn target(origin: &Origin, request: &Request<'_>) -> Target {
    Target::Request(format!("{:.20} {origin}{:.MOST_OF_A_PATH$}", request.method, request.path))
}

/// A path may be too long for a rule.
fn stop(target: Target, rule: Option<String>) -> Verdict {
    let fix: Option<Grant> = rule.filter(|rule| rule.parse::<HttpRule>().is_ok()).map(Grant::Http);
    Verdict::Stop(Denial { fix, ..Denial::new(Operation::Request, target, Rule::OutsideHttp) })
}
