//! OAuth scopes in OpenAPI descriptions and app manifests.

use crate::attempt::Invariant;
use crate::content::rule::{Rule, Subject, Watches, Widening};
use crate::content::value::{entries, items, text, texts};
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
    subjects,
    widenings,
};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

fn subjects(documents: &[Value]) -> Vec<Subject> {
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
        is_relevant.then(|| Subject { name: String::new(), body: json!({"scopes": scopes, "operations": operations}) })
    };
    documents.iter().filter_map(subject).collect()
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

fn security_by_operation(api: &Value) -> Map<String, Value> {
    let mut operations = Map::new();
    for (path, item) in entries(&api["paths"]) {
        for (method, operation) in entries(item).filter(|(key, _)| METHODS.contains(&key.as_str())) {
            let security = operation.get("security").unwrap_or(&api["security"]);
            operations.insert(format!("{} {path}", method.to_uppercase()), security.clone());
        }
    }
    operations
}

fn required_scopes(requirement: &Value) -> Vec<String> {
    entries(requirement).flat_map(|(_, scopes)| texts(scopes)).collect()
}

fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let [held, wanted] = [before, after].map(|side| BTreeSet::from_iter(texts(&side["scopes"])));
    let new = wanted.difference(&held).filter(|scope| !broader(scope).iter().any(|own| held.contains(own)));
    let mut found: Vec<_> = new.map(|scope| Widening::new("new OAuth scope", scope)).collect();
    for (operation, security) in entries(&after["operations"]) {
        let old = &before["operations"][operation];
        if is_open(old) {
            continue;
        }
        // A scope that the API no longer has cannot be asked for.
        let asks_as_much = |new: &Value, old: &Value| {
            required_scopes(old).iter().all(|scope| required_scopes(new).contains(scope) || !wanted.contains(scope))
        };
        if is_open(security) || !items(security).iter().all(|new| items(old).iter().any(|old| asks_as_much(new, old))) {
            found.push(Widening::new("weaker security requirement", format!("wider access to {operation}")));
        }
    }
    found
}

fn is_open(security: &Value) -> bool {
    items(security).is_empty() || items(security).iter().any(|requirement| entries(requirement).next().is_none())
}

/// The scopes that include this one, by GitHub's levels and Google's naming.
fn broader(scope: &str) -> Vec<String> {
    match scope.rsplit_once(": ") {
        Some((name, "read")) => vec![format!("{name}: write"), format!("{name}: admin")],
        Some((name, "write")) => vec![format!("{name}: admin")],
        _ => scope.strip_suffix(".readonly").map(str::to_owned).into_iter().collect(),
    }
}
