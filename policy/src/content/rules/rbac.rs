//! Kubernetes roles and bindings, and the rules that Helm values give a role.

use crate::attempt::Invariant;
use crate::content::cover::Selector;
use crate::content::index::{Index, Patterns, Positions, Selectors, common};
use crate::content::kubernetes;
use crate::content::rule::{Rule, Source, Subject, Watches};
use crate::content::value::{entries, is_templated, items, text, texts};
use crate::content::widening::Widening;
use crate::content::work::{GRANT, Work};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};

pub const RULE: Rule = Rule {
    name: "rbac",
    invariant: Invariant::Permissions,
    clean: "no RBAC role delta",
    watches: Watches::Words(&[GROUP, "rbac:", "verbs", "roleRef", "aggregationRule", "aggregate-to-"]),
    marks: &[
        "rbac.authorization.k8s.io",
        "roleRef",
        "apiGroups",
        "kubernetes_role",
        "kubernetes_cluster_role",
        "path: /rules",
        "path: /subjects",
    ],
    subjects,
    widenings,
};

const GROUP: &str = "rbac.authorization.k8s.io";
const KINDS: [&str; 4] = ["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"];
const HEADING: &str = "new RBAC permission";

fn subjects(source: &Source) -> Vec<Subject> {
    let is_rbac = |object: &Value| {
        let may_be_kind = kubernetes::has_kind(object, &KINDS) || kubernetes::has_templated(object, "kind");
        kubernetes::is_in_group(object, GROUP) || (kubernetes::has_templated(object, "apiVersion") && may_be_kind)
    };
    let objects = kubernetes::objects(source).into_iter().filter(|object| is_rbac(object));
    let mut found: Vec<_> =
        objects.map(|object| Subject::new(kubernetes::name(&object), object.into_owned())).collect();
    for values in kubernetes::values(source) {
        let mut by_place = BTreeMap::new();
        let mut place = vec![if values.name.is_empty() { "values" } else { &values.name }];
        find_rules(&values.tree, values.is_certain, &mut place, &mut by_place);
        let subject = |(place, rules): (String, _)| Subject::new(&place, json!({"place": place, "rules": rules}));
        found.extend(by_place.into_iter().map(subject));
    }
    found
}

/// Charts name their lists of rules as they like, so a rule is known by its shape.
fn find_rules<'a>(
    value: &'a Value,
    is_certain: bool,
    place: &mut Vec<&'a str>,
    found: &mut BTreeMap<String, Vec<Value>>,
) {
    let has = |key: &str| !value[key].is_null() && !value[key].is_object();
    if has("verbs") && (has("nonResourceURLs") || (has("resources") && (is_certain || has("apiGroups")))) {
        let mut rule = value.clone();
        if !has("apiGroups") {
            rule["apiGroups"] = json!([""]);
        }
        found.entry(place.join(".")).or_default().push(rule);
    } else if let Value::Array(list) = value {
        list.iter().for_each(|item| find_rules(item, is_certain, place, found));
    } else if !(is_certain && kubernetes::is_object(value)) {
        let depth = place.len();
        // A chart may fix one half of a rule and leave the other to its values.
        let is_list = |key: &str| value[key].as_array().is_some_and(|list| list.first().is_some_and(Value::is_string));
        let is_about_roles = |key: &&str| ["rbac", "role"].iter().any(|word| key.to_lowercase().contains(word));
        if is_certain && (is_list("verbs") || is_list("resources")) && place.iter().any(is_about_roles) {
            let half = |key: &str, other: &str| value.get(key).cloned().unwrap_or_else(|| other.into());
            let rule = json!({"apiGroups": half("apiGroups", ""), "verbs": half("verbs", "use"), "resources": half("resources", "resources")});
            found.entry(place.join(".")).or_default().push(rule);
        }
        for (key, field) in entries(value) {
            place.extend(value["name"].as_str().into_iter().chain([key.as_str()]));
            find_rules(field, is_certain, place, found);
            place.truncate(depth);
        }
    }
}

fn widenings(before: &Value, after: &Value, work: &Work) -> Vec<Widening> {
    let old = items(&before["rules"]);
    let unchanged: HashSet<&Value> = old.iter().collect();
    let changed = || items(&after["rules"]).iter().filter(|rule| !unchanged.contains(rule));
    let held = Held::new(old);
    let mut found: Vec<_> = changed().flat_map(|rule| held.new_resources(rule, work)).collect();
    found.extend(changed().flat_map(|rule| held.new_urls(rule, work)));
    let printed = changed().filter_map(Value::as_str).filter(|action| is_out_of_sight(action));
    found.extend(printed.map(|action| Widening::new(HEADING, format!("rules from {action}"))));
    found.extend(aggregation(before, after, work).into_iter().map(|adds| Widening::new(HEADING, adds)));
    let bound: HashSet<String> = bindings(before, work).collect();
    let new_bindings = bindings(after, work).filter(|binding| !bound.contains(binding));
    found.extend(new_bindings.map(|adds| Widening::new("new RBAC binding", adds)));
    found
}

/// Rules that a template takes from values or from a named template are judged there.
fn is_out_of_sight(action: &str) -> bool {
    is_templated(action)
        && !action.contains(".Values")
        && !action.contains("include \"")
        && !action.contains("template \"")
}

/// A null item is the empty string, which names the core group.
fn words(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().map(|item| item.as_str().unwrap_or_default())
}

/// The earlier rules by each word that they list.
struct Held<'a> {
    verbs: Index<&'a str>,
    groups: Index<&'a str>,
    resources: Index<&'a str>,
    /// `None` is every object.
    names: Index<Option<String>>,
    urls: Index<&'a str>,
    url_prefixes: Patterns,
}

/// A word of a changed rule, with the earlier rules that allow it.
type Listed<'a> = (String, Positions<'a>);

impl<'a> Held<'a> {
    fn new(rules: &'a [Value]) -> Self {
        let listing = |key: &'a str| {
            rules.iter().zip(0..).flat_map(move |(rule, at)| words(&rule[key]).map(move |word| (word, at)))
        };
        let is_prefix = |url: &str| url.strip_suffix('*').is_some_and(|start| !start.contains(['*', '?']));
        let prefixes =
            listing("nonResourceURLs").filter(|(url, _)| is_prefix(url)).map(|(url, at)| (url.to_owned(), at));
        Self {
            verbs: listing("verbs").collect(),
            groups: listing("apiGroups").collect(),
            resources: listing("resources").collect(),
            names: rules.iter().zip(0..).flat_map(|(rule, at)| names(rule).map(move |name| (name, at))).collect(),
            urls: listing("nonResourceURLs").collect(),
            url_prefixes: Patterns::new(prefixes.collect()),
        }
    }

    fn new_resources(&self, rule: &'a Value, work: &Work) -> Vec<Widening> {
        let mut resources = listed(&self.resources, &rule["resources"]);
        for (resource, positions) in &mut resources {
            positions.extend(
                resource.split_once('/').map(|(_, subresource)| self.resources.get(&*format!("*/{subresource}"))),
            );
        }
        let named = |name: Option<String>| {
            let positions = vec![self.names.get(&name), self.names.get(&None)];
            (name.map(|name| format!(" named {name}")).unwrap_or_default(), positions)
        };
        let (groups, verbs) = (listed(&self.groups, &rule["apiGroups"]), listed(&self.verbs, &rule["verbs"]));
        not_held([groups, resources, verbs, names(rule).map(named).collect()], work, |[group, resource, verb, name]| {
            format!("{verb} {resource}{}{group}{name}", if group.is_empty() { "" } else { " in " })
        })
    }

    fn new_urls(&self, rule: &Value, work: &Work) -> Vec<Widening> {
        let reach =
            |url: &str| (url.to_owned(), [self.url_prefixes.covering(url, work), vec![self.urls.get(url)]].concat());
        let lists = [listed(&self.verbs, &rule["verbs"]), words(&rule["nonResourceURLs"]).map(reach).collect()];
        not_held(lists, work, |[verb, url]| format!("{verb} {url}"))
    }
}

fn names(rule: &Value) -> impl Iterator<Item = Option<String>> {
    let names = items(&rule["resourceNames"]);
    names.iter().map(|name| Some(text(name))).chain(names.is_empty().then_some(None))
}

fn listed<'a>(index: &'a Index<&str>, list: &Value) -> Vec<Listed<'a>> {
    words(list).map(|word| (word.to_owned(), vec![index.get(word), index.get("*")])).collect()
}

fn not_held<const N: usize>(lists: [Vec<Listed>; N], work: &Work, describe: fn([&str; N]) -> String) -> Vec<Widening> {
    let is_held = |sets: &[&Positions]| common(sets, work).next().is_some();
    // One rule that covers the whole saves multiplying the lists out.
    if lists.iter().any(Vec::is_empty) || is_held(&lists.iter().flatten().map(|(_, rules)| rules).collect::<Vec<_>>()) {
        return Vec::new();
    }
    work.judge_each(lists.each_ref().map(Vec::as_slice), |grant| {
        let adds = (!is_held(&grant.map(|(_, rules)| rules))).then(|| describe(grant.map(|(word, _)| word.as_str())));
        adds.filter(|adds| work.spend(adds.len())).map(|adds| Widening::new(HEADING, adds))
    })
}

/// Rules that a ClusterRole newly takes from others, or gives to them.
fn aggregation(before: &Value, after: &Value, work: &Work) -> Vec<String> {
    let [old, new] = [before, after].map(|role| {
        items(&role["aggregationRule"]["clusterRoleSelectors"]).iter().map(Selector::new).collect::<Vec<_>>()
    });
    let index = Selectors::new(&old.iter().map(|selector| vec![selector]).collect::<Vec<_>>());
    let is_held =
        |new: &Selector| index.candidates(&[new]).take_while(|_| work.spend(1)).any(|at| old[at].covers(new, work));
    let takes = new.iter().filter(|new| !is_held(new));
    let is_set = |value: &Value| texts(value).iter().any(|value| value == "true" || is_templated(value));
    let is_cluster_role = kubernetes::has_kind(after, &["ClusterRole"]) || kubernetes::has_templated(after, "kind");
    let gives = entries(&after["metadata"]["labels"]).filter(|(label, value)| {
        is_cluster_role
            && label.contains("aggregate-to-")
            && is_set(value)
            && !is_set(&before["metadata"]["labels"][label])
    });
    takes.map(|new| format!("rules of roles {new}")).chain(gives.map(|(label, _)| format!("label {label}"))).collect()
}

fn bindings(binding: &Value, work: &Work) -> impl Iterator<Item = String> {
    // The branches of a template may each give a field its own value.
    let choices = |value: &Value| {
        let mut choices = texts(value);
        choices.sort();
        choices.join("|")
    };
    let role = format!("{} {}", choices(&binding["roleRef"]["kind"]), choices(&binding["roleRef"]["name"]));
    let own_namespace = kubernetes::namespace(binding);
    let describe = move |subject: &Value| {
        let (kind, name) = (choices(&subject["kind"]), choices(&subject["name"]));
        let namespace = Some(choices(&subject["namespace"])).filter(|name| !name.is_empty()).or(own_namespace.clone());
        match namespace.filter(|name| name != kubernetes::RELEASE_NAMESPACE) {
            _ if subject.is_string() => format!("{role} for {}", text(subject)),
            Some(namespace) if kind.contains("ServiceAccount") => format!("{role} for {kind} {namespace}/{name}"),
            _ => format!("{role} for {kind} {name}"),
        }
    };
    items(&binding["subjects"]).iter().map(describe).take_while(|adds| work.spend(GRANT + adds.len()))
}
