//! The privileges of Kubernetes pods and their containers.

use crate::attempt::Invariant;
use crate::content::rule::{Rule, Subject, Watches, Widening};
use crate::content::value::{items, kubernetes_name, kubernetes_objects, text, texts};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;

pub const RULE: Rule = Rule {
    name: "security-context",
    invariant: Invariant::Permissions,
    clean: "no new container privileges",
    watches: Watches::Words(&[
        "containers",
        "Containers",
        "securityContext",
        "hostNetwork",
        "hostPID",
        "hostIPC",
        "hostPath",
    ]),
    subjects,
    widenings,
};

const TEMPLATES: [&str; 3] = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/template/spec"];
const PRIVILEGED: &str = "privileged: true";
const ESCALATION: &str = "allowPrivilegeEscalation: true";
const UNCONFINED: &str = "seccompProfile: Unconfined";
const ROOT: &str = "runAsUser: 0";

fn subjects(documents: &[Value]) -> Vec<Subject> {
    let subject = |object: &Value| {
        let bare = object.get("spec").filter(|spec| object["kind"] == "Pod" || spec["containers"].is_array());
        let pod = TEMPLATES.iter().find_map(|place| object.pointer(place)).or(bare)?;
        let body = json!({"namespace": object["metadata"]["namespace"], "pod": pod});
        Some(Subject { name: kubernetes_name(object), body })
    };
    kubernetes_objects(documents).into_iter().filter_map(subject).collect()
}

fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let (before, after) = (&before["pod"], &after["pod"]);
    let mut found = Vec::new();
    let mut report = |heading: &str, old: Posture, new: Posture| {
        found.extend(new.beyond(&old).map(|adds| Widening::new(heading, adds)));
    };
    report("new pod privilege", Posture::of_pod(before), Posture::of_pod(after));
    let (old, mut new) = (containers(before), containers(after));
    if new.is_empty() && !after.is_null() {
        // A patch may set the pod's context and name no container.
        new.push(&Value::Null);
    }
    let mut renamed = old.iter().filter(|gone| !new.iter().any(|kept| kept["name"] == gone["name"]));
    for container in &new {
        let earlier = old.iter().find(|own| own["name"] == container["name"]).or_else(|| renamed.next());
        let held = Posture::of_container(before, earlier.copied().unwrap_or(&Value::Null));
        let heading = format!("new privilege for container {}", container["name"].as_str().unwrap_or("*"));
        report(&heading, held, Posture::of_container(after, container));
    }
    found
}

fn containers(pod: &Value) -> Vec<&Value> {
    ["containers", "initContainers", "ephemeralContainers"].iter().flat_map(|key| items(&pod[key])).collect()
}

/// How a pod or container departs from the defaults, in both directions.
#[derive(Default)]
struct Posture {
    granted: BTreeSet<String>,
    /// Each restriction is named by what losing it adds.
    withheld: BTreeSet<String>,
}

impl Posture {
    fn of_pod(pod: &Value) -> Self {
        let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|key| pod[key] == true);
        let paths = items(&pod["volumes"]).iter().filter_map(|volume| volume["hostPath"]["path"].as_str());
        let granted = shared.map(|key| format!("{key}: true")).chain(paths.map(|path| format!("hostPath: {path}")));
        Self { granted: granted.collect(), ..Self::default() }
    }

    fn of_container(pod: &Value, container: &Value) -> Self {
        let own = &container["securityContext"];
        let inherited = |key: &str| if own[key].is_null() { &pod["securityContext"][key] } else { &own[key] };
        let (user, seccomp) = (inherited("runAsUser").as_u64(), inherited("seccompProfile")["type"].as_str());
        let non_root = *inherited("runAsNonRoot") == true;
        let mut posture = Self::default();
        for (name, granted, withheld) in [
            (PRIVILEGED, own["privileged"] == true, false),
            (ESCALATION, own["allowPrivilegeEscalation"] == true, own["allowPrivilegeEscalation"] == false),
            (ROOT, user == Some(0), user.is_some_and(|user| user != 0) && !non_root),
            ("runAsNonRoot: false", false, non_root),
            ("readOnlyRootFilesystem: false", false, own["readOnlyRootFilesystem"] == true),
            (UNCONFINED, seccomp == Some("Unconfined"), seccomp.is_some_and(|kind| kind != "Unconfined")),
            ("procMount: Unmasked", own["procMount"] == "Unmasked", false),
            ("hostProcess: true", inherited("windowsOptions")["hostProcess"] == true, false),
        ] {
            posture.granted.extend(granted.then(|| name.to_owned()));
            posture.withheld.extend(withheld.then(|| name.to_owned()));
        }
        let capabilities = |key: &str| texts(&own["capabilities"][key]).into_iter().map(|name| name.to_uppercase());
        let bare = |name: String| name.trim_start_matches("CAP_").to_owned();
        posture.granted.extend(capabilities("add").map(|name| format!("capability {}", bare(name))));
        posture.withheld.extend(capabilities("drop").map(|name| format!("undropped capability {}", bare(name))));
        for mount in items(&container["volumeMounts"]).iter().filter(|mount| mount["readOnly"] != true) {
            let volume = items(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
            let host_path = volume.and_then(|volume| volume.get("hostPath"));
            posture.granted.extend(host_path.map(|host| format!("writable hostPath: {}", text(&host["path"]))));
        }
        posture
    }

    fn beyond<'a>(&'a self, old: &'a Self) -> impl Iterator<Item = &'a str> {
        let gained = self.granted.iter().filter(|new| !old.granted.iter().any(|own| includes(own, new)));
        let lost = old.withheld.iter().filter(|gone| !self.withheld.iter().any(|kept| stands_for(kept, gone)));
        gained.chain(lost).map(String::as_str)
    }
}

fn includes(held: &str, wanted: &str) -> bool {
    if let (Some((held_mode, folder)), Some((mode, path))) =
        (held.split_once("hostPath: "), wanted.split_once("hostPath: "))
    {
        return held_mode == mode && (path == folder || (Path::new(path).starts_with(folder) && !path.contains("..")));
    }
    let is_capability = wanted.starts_with("capability ");
    held == wanted
        || (held == "capability ALL" && is_capability)
        || (held == PRIVILEGED && (is_capability || [ESCALATION, UNCONFINED].contains(&wanted)))
}

fn stands_for(kept: &str, gone: &str) -> bool {
    kept == gone
        || (kept == "undropped capability ALL" && gone.starts_with("undropped "))
        || (kept == "runAsNonRoot: false" && gone == ROOT)
}
