//! The privileges of Kubernetes pods, in manifests and in Helm values, and the level that a namespace enforces.

mod namespace;
mod pod;
mod posture;
mod setting;
mod values;

use crate::attempt::Invariant;
use crate::content::kubernetes;
use crate::content::rule::{Rule, Source, Subject, Watches};
use crate::content::widening::Widening;
use crate::content::work::Work;
use serde_json::Value;

pub const RULE: Rule = Rule {
    name: "security-context",
    invariant: Invariant::Permissions,
    clean: "no new container privileges",
    watches: Watches::Words(&[
        "containers",
        "Containers",
        "securityContext",
        "SecurityContext",
        "pod-security.kubernetes.io",
        "security.beta.kubernetes.io",
        "security.alpha.kubernetes.io",
        "hostNetwork",
        "hostPID",
        "hostIPC",
        "hostUsers",
        "hostPath",
        "hostPort",
        "hostProcess",
        "privileged",
        "allowPrivilegeEscalation",
        "runAsUser",
        "runAsNonRoot",
        "readOnlyRootFilesystem",
        "capabilities:",
        "seccompProfile",
        "appArmorProfile",
        "seLinuxOptions",
        "procMount",
        "sysctls",
        "Probe:",
    ]),
    marks: &[
        "securityContext",
        "security_context",
        "hostNetwork",
        "host_network",
        "hostPID",
        "hostIPC",
        "hostPath",
        "host_path",
        "hostPort",
    ],
    subjects,
    widenings,
};

fn subjects(source: &Source) -> Vec<Subject> {
    let objects = kubernetes::objects(source);
    let of_objects = objects.iter().filter_map(|object| pod::subject(object).or_else(|| namespace::subject(object)));
    of_objects.chain(kubernetes::values(source).iter().map(values::subject)).collect()
}

fn widenings(before: &Value, after: &Value, work: &Work) -> Vec<Widening> {
    if after.is_null() {
        return Vec::new();
    }
    let mut found = pod::widenings(&before["pod"], &after["pod"], "", work);
    found.extend(values::widenings(&before["values"], &after["values"], "", work));
    found.extend(namespace::widenings(before, after));
    found
}
