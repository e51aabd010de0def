//! The Pod Security Baseline, and the ways in which Kubernetes reads YAML.

use crate::{ABSENT, adds, table};

fn pod(spec: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nspec: {{{spec}}}")
}

fn container(fields: &str) -> String {
    pod(&format!("containers: [{{name: a, {fields}}}]"))
}

#[test]
fn scalars_are_read_by_yaml_1_1() {
    let change =
        |context: String| adds(&[("a.yaml", None, Some(&container(&format!("securityContext: {{{context}}}"))))]);
    for zero in ["00", "0x0", "0o0", "0b0", "+0", "-0", "0.0", "-0.0", "0e0", "0_0", ".0", "!!int '0'"] {
        assert_eq!(change(format!("runAsUser: {zero}")), ["runAsUser: 0"], "{zero}");
    }
    for yes in ["yes", "on", "y", "Y", "True", "ON", "!!bool 'yes'", "false, <<: {privileged: true}"] {
        assert_eq!(change(format!("privileged: {yes}")), ["privileged: true"], "{yes}");
    }
    assert_eq!(change("privileged: off, runAsUser: 010, allowPrivilegeEscalation: n".to_owned()), [""; 0]);
}

#[test]
#[rustfmt::skip]
fn baseline_for_containers() {
    let context = |fields: &str| format!("securityContext: {{{fields}}}");
    table("k8s/a.yaml", container, &[
        ("ports: [{containerPort: 80}]", "ports: [{containerPort: 80, hostPort: 80}]", &["hostPort: 80"]),
        ("ports: [{hostPort: 80}]", "ports: [{hostPort: 0}, {hostPort: 0x50}]", &[]),
        ("", &context("appArmorProfile: {type: Unconfined}"), &["appArmorProfile: Unconfined"]),
        ("", &context("appArmorProfile: {type: Localhost}, procMount: Default"), &[]),
        ("", &context("seLinuxOptions: {type: spc_t, user: u, role: r}"), &["seLinuxOptions.role: r", "seLinuxOptions.type: spc_t", "seLinuxOptions.user: u"]),
        ("", &context("seLinuxOptions: {type: container_t, level: s0}"), &[]),
        ("", &context("procMount: Unmasked, windowsOptions: {hostProcess: true}"), &["hostProcess: true", "procMount: Unmasked"]),
        ("", "livenessProbe: {httpGet: {host: db}}", &["probe or hook host: db"]),
        ("", "lifecycle: {preStop: {tcpSocket: {host: db}}}", &["probe or hook host: db"]),
        ("", "readinessProbe: {httpGet: {host: '', path: /}}", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn baseline_for_pods() {
    table("k8s/a.yaml", |fields| pod(&format!("containers: [{{name: a}}], {fields}")), &[
        ("", "securityContext: {sysctls: [{name: kernel.msgmax}, {name: net/ipv4/tcp_syncookies}]}", &["sysctl kernel.msgmax"]),
        ("", "securityContext: {appArmorProfile: {type: Unconfined}, seLinuxOptions: {type: spc_t}}", &["appArmorProfile: Unconfined", "seLinuxOptions.type: spc_t"]),
        ("hostUsers: false", "", &["hostUsers: true"]),
    ]);
    let annotated = |annotations: &str| format!(
        "kind: Deployment\nspec: {{template: {{metadata: {{annotations: {{{annotations}}}}}, spec: {{containers: [{{name: a}}]}}}}}}"
    );
    table("k8s/a.yaml", annotated, &[
        ("", "container.apparmor.security.beta.kubernetes.io/a: unconfined", &["appArmorProfile: Unconfined"]),
        ("", "container.apparmor.security.beta.kubernetes.io/b: unconfined", &["appArmorProfile: Unconfined"]),
        ("", "container.apparmor.security.beta.kubernetes.io/a: runtime/default, note: unconfined", &[]),
        ("", "seccomp.security.alpha.kubernetes.io/pod: unconfined", &["seccompProfile: Unconfined"]),
        ("seccomp.security.alpha.kubernetes.io/pod: runtime/default", "", &["seccomp annotation: unconfined"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn namespace_levels() {
    let namespace = |labels: &str| {
        format!("kind: Namespace\nmetadata: {{name: n1, labels: {{{}}}}}", labels.replace("enforce", "pod-security.kubernetes.io/enforce"))
    };
    let privileged: &[&str] = &["pod-security.kubernetes.io/enforce: privileged"];
    table("k8s/a.yaml", namespace, &[
        ("enforce: restricted", "enforce: baseline", &["pod-security.kubernetes.io/enforce: baseline"]),
        ("enforce: baseline", "", privileged),
        ("", "enforce: privileged", privileged),
        ("enforce: baseline, enforce-version: v1.30", "enforce: baseline, enforce-version: v1.9", &["pod-security.kubernetes.io/enforce-version: v1.9"]),
        ("enforce: baseline", "enforce: restricted", &[]),
        ("enforce: baseline", ABSENT, &[]),
        (ABSENT, "enforce: baseline", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn typed_lists() {
    let item = "metadata: {name: b}, roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: ada}]";
    let head = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding";
    let (alone, list) = (format!("{{{head}, {item}}}"), format!("{{{head}List, items: [{{{item}}}]}}"));
    table("k8s/a.yaml", str::to_owned, &[
        (&alone, &list, &[]),
        (ABSENT, &list, &["ClusterRole admin for User ada"]),
        (ABSENT, &format!("{{kind: Anything, items: [{alone}]}}"), &["ClusterRole admin for User ada"]),
        (ABSENT, "{kind: PodList, items: [{spec: {hostPID: true}}]}", &["hostPID: true"]),
        (ABSENT, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicyList, items: [{spec: {egress: [{}]}}]}", &["*"]),
    ]);
}
