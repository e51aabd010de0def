//! OAuth scopes in OpenAPI descriptions and app manifests.

use crate::attempt::Invariant;
use crate::content::rule::{Rule, Source, Subject, Watches};
use crate::content::value::{entries, items, text, texts};
use crate::content::widening::Widening;
use crate::content::work::{LOOK_UP, Work};
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;

pub const RULE: Rule = Rule {
    name: "oauth-scopes",
    invariant: Invariant::Permissions,
    clean: "no new OAuth scopes",
    watches: Watches::Words(&[
        "openapi",
        "swagger",
        "oauth_config",
        "oauthScopes",
        "oauth2",
        "default_permissions",
        "requiredResourceAccess",
    ]),
    marks: &[],
    subjects,
    widenings,
};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

fn subjects(source: &Source) -> Vec<Subject> {
    let subject = |document: &Value| {
        let mut scopes = manifest_scopes(document);
        let mut operations = Map::new();
        if document.get("paths").or(document.get("components")).or(document.get("securityDefinitions")).is_some()
            && document.get("openapi").or(document.get("swagger")).is_some()
        {
            operations = security_by_operation(document);
            scopes.extend(scheme_scopes(document));
            let requirements = operations.values().chain([&document["security"]]).flat_map(items);
            scopes.extend(requirements.flat_map(required_scopes));
        }
        let is_relevant = !scopes.is_empty() || !operations.is_empty();
        let body = || json!({"scopes": scopes, "operations": operations, "default": document["security"]});
        is_relevant.then(|| Subject::new("", body()))
    };
    source.documents.iter().filter_map(subject).collect()
}

fn manifest_scopes(manifest: &Value) -> BTreeSet<String> {
    let mut scopes = BTreeSet::from_iter(texts(&manifest["oauthScopes"]));
    scopes.extend(texts(&manifest["oauth2"]["scopes"]));
    for (token, names) in entries(&manifest["oauth_config"]["scopes"]) {
        let named = |name: String| if token == "bot" { name } else { format!("{name} ({token})") };
        scopes.extend(texts(names).into_iter().map(named));
    }
    let granted = entries(&manifest["default_permissions"]).filter(|(_, level)| level.is_string() && *level != "none");
    scopes.extend(granted.map(|(name, level)| format!("{name}: {}", text(level))));
    for resource in items(&manifest["requiredResourceAccess"]) {
        let app = text(&resource["resourceAppId"]);
        let named = |access: &Value| format!("{} {} of {app}", text(&access["type"]), text(&access["id"]));
        scopes.extend(items(&resource["resourceAccess"]).iter().map(named));
    }
    scopes
}

fn scheme_scopes(api: &Value) -> impl Iterator<Item = String> {
    let version_2 = entries(&api["securityDefinitions"]);
    let version_3 = entries(&api["components"]["securitySchemes"]).flat_map(|(_, scheme)| entries(&scheme["flows"]));
    version_2.chain(version_3).flat_map(|(_, flow)| entries(&flow["scopes"])).map(|(scope, _)| scope.clone())
}

/// `true` stands for the API's default.
fn security_by_operation(api: &Value) -> Map<String, Value> {
    let mut operations = Map::new();
    for (path, item) in entries(&api["paths"]) {
        for (method, operation) in entries(item).filter(|(key, _)| METHODS.contains(&key.as_str())) {
            let security = operation.get("security").unwrap_or(&Value::Bool(true));
            operations.insert(format!("{} {path}", method.to_uppercase()), security.clone());
        }
    }
    operations
}

fn required_scopes(requirement: &Value) -> Vec<String> {
    entries(requirement).flat_map(|(_, scopes)| texts(scopes)).collect()
}

fn widenings(before: &Value, after: &Value, work: &Work) -> Vec<Widening> {
    let [held, wanted] = [before, after].map(|side| BTreeSet::from_iter(texts(&side["scopes"])));
    let new = wanted.difference(&held).filter(|scope| !broader(scope).iter().any(|own| held.contains(own)));
    let mut found: Vec<_> = new.map(|scope| Widening::new("new OAuth scope", scope)).collect();
    let [old_default, new_default] = [before, after].map(|side| Security::new(&side["default"], &wanted));
    let is_default_weaker = new_default.is_weaker_than(&old_default, work);
    for (operation, new) in entries(&after["operations"]) {
        let own = |security: &Value| (*security != true).then(|| Security::new(security, &wanted));
        let is_weaker = match (own(&before["operations"][operation]), own(new)) {
            (None, None) => is_default_weaker,
            (old, new) => {
                new.as_ref().unwrap_or(&new_default).is_weaker_than(old.as_ref().unwrap_or(&old_default), work)
            }
        };
        if is_weaker {
            found.push(Widening::new("weaker security requirement", format!("wider access to {operation}")));
        }
    }
    found
}

struct Security {
    is_open: bool,
    /// The scopes of each way in.
    ways: BTreeSet<BTreeSet<String>>,
}

impl Security {
    /// A scope that the API no longer has cannot be asked for, so only those in `known` count.
    fn new(security: &Value, known: &BTreeSet<String>) -> Self {
        let ways = items(security);
        let scopes = |way| required_scopes(way).into_iter().filter(|scope| known.contains(scope)).collect();
        Self {
            is_open: ways.is_empty() || ways.iter().any(|way| entries(way).next().is_none()),
            ways: ways.iter().map(scopes).collect(),
        }
    }

    fn is_weaker_than(&self, old: &Self, work: &Work) -> bool {
        let asks_as_much = |new: &BTreeSet<String>| {
            let is_within = |old: &BTreeSet<String>| work.spend(LOOK_UP * (1 + old.len())) && old.is_subset(new);
            work.spend(LOOK_UP * (1 + new.len()))
                && (old.ways.contains(new) || old.ways.iter().take_while(|_| !work.is_spent()).any(is_within))
        };
        !old.is_open && (self.is_open || !self.ways.iter().all(asks_as_much))
    }
}

/// The scopes that include this one, by GitHub's levels and Google's naming.
fn broader(scope: &str) -> Vec<String> {
    match scope.rsplit_once(": ") {
        Some((name, "read")) => vec![format!("{name}: write"), format!("{name}: admin")],
        Some((name, "write")) => vec![format!("{name}: admin")],
        _ => scope.strip_suffix(".readonly").map(str::to_owned).into_iter().collect(),
    }
}
