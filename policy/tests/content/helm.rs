//! Helm templates and values.

use crate::{ABSENT, adds, review, table};

const DEPLOYMENT: &str = include_str!("chart/deployment.yaml");
const ROLE: &str = include_str!("chart/role.yaml");

/// Each case replaces the first occurrence of one text with another.
fn edits(template: &str, cases: &[(&str, &str, &[&str])]) {
    let edited: Vec<String> = cases.iter().map(|(from, to, _)| template.replacen(from, to, 1)).collect();
    assert!(edited.iter().all(|text| text != template));
    let cases: Vec<_> =
        cases.iter().zip(&edited).map(|((.., adds), after)| (template, after.as_str(), *adds)).collect();
    table("shop/templates/a.yaml", str::to_owned, &cases);
}

#[test]
#[rustfmt::skip]
fn role_templates() {
    let (pods, verbs) = ("      - pods\n", "    verbs: [\"get\", \"list\"]\n");
    let secrets: &[&str] = &["get secrets", "list secrets"];
    edits(ROLE, &[
        (pods, "      - pods\n      - secrets\n", secrets),
        (pods, "      {{- if .Values.a }}\n      - pods\n      {{- else }}\n      - secrets\n      {{- end }}\n", secrets),
        (pods, "      - {{ if .Values.a }}secrets{{ else }}pods{{ end }}\n", secrets),
        (verbs, "    {{- if .Values.a }}\n    verbs: [delete]\n    {{- else }}\n    verbs: [get]\n    {{- end }}\n", &["delete pods"]),
        ("\"list\"", "\"list\"{{ if .Values.a }}, \"patch\"{{ end }}", &["patch pods"]),
        (verbs, "    verbs: {{- toYaml .Values.verbs | nindent 6 }}\n", &["{{ .Values.verbs }} pods"]),
        (verbs, "    verbs:\n    - get\n    {{- range .Values.verbs }}\n    - {{ . | quote }}\n    {{- end }}\n", &["{{ .Values.verbs }} pods"]),
        ("---", "{{ .Files.Get \"more\" | indent 2 }}\n---", &["rules from {{ .Files.Get \"more\" }}"]),
        ("  kind: Role\n  name: {{ include \"shop.fullname\" . }}-reader", "  kind: ClusterRole\n  name: admin", &["ClusterRole admin for ServiceAccount {{ include \"shop.serviceAccountName\" . }}"]),
        ("---", "  {{- with .Values.rbac.extraRules }}\n  {{- toYaml . | nindent 2 }}\n  {{- end }}\n---", &[]),
        ("---", "  {{ .Files.Get \"more\" }}\n---", &["rules from {{ .Files.Get \"more\" }}"]),
        ("---", "  {{- else }}\n  []\n---", &[]),
        (", \"list\"", "", &[]),
        ("{{ include \"shop.fullname\" . }}-reader", "{{ .Release.Name }}-reader\n  namespace: {{ .Release.Namespace }}", &[]),
        ("{{ include \"shop.serviceAccountName\" . }}", "{{include \"shop.serviceAccountName\" $|quote}}", &[]),
        (pods, "      - pods\n      {{- /*\n      - secrets\n      */}}\n", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn pod_templates() {
    let (context, account) = ("          image:", "      serviceAccountName:");
    let setting = |lines: &str| format!("            {}\n{context}", lines.replace('\n', "\n            "));
    edits(DEPLOYMENT, &[
        (context, &setting("privileged: true"), &["privileged: true"]),
        (context, &setting("{{- if .Values.a }}\nrunAsUser: 0\n{{- else }}\nrunAsUser: 1\n{{- end }}"), &["runAsUser: 0"]),
        (context, &setting("privileged: {{ if .Values.a }}false{{ else }}true{{ end }}"), &["privileged: true"]),
        (context, &setting("privileged: {{ .Values.debug }}"), &["privileged: {{ .Values.debug }}"]),
        (context, &setting("privileged: {{ .Values.privileged | default true }}"), &["privileged: {{ .Values.privileged | default true }}"]),
        (context, &setting("capabilities:\n  add: {{- toYaml .Values.more | nindent 16 }}"), &["capability {{ .Values.more }}"]),
        (account, "      {{- if .Values.a }}\n      hostPID: true\n      {{- end }}\n      serviceAccountName:", &["hostPID: true"]),
        (account, "      hostNetwork: {{ .Values.hostNetwork }}\n      serviceAccountName:", &[]),
        (context, &setting("readOnlyRootFilesystem: true"), &[]),
        (context, "          env:\n            - name: A\n              value: {{ .Values.a | quote }}\n          image:", &[]),
        ("{{ .Chart.Name }}", "web", &[]),
    ]);
    let (checks, lines) = review(&[("shop/templates/a.yaml", None, Some(DEPLOYMENT))], &[]);
    assert!(lines.is_empty() && checks.iter().any(|check| check.evidence == ["no new container privileges"]));
}

#[test]
fn network_policy_templates() {
    let policy = "{{- if .Values.on }}\napiVersion: {{ template \"v\" . }}\nkind: NetworkPolicy\nspec:\n  egress:\n    \
                  - ports:\n        - port: {{ .Values.port }}\n{{- end }}";
    let end = "{{- end }}";
    edits(
        policy,
        &[
            (end, "    - {}\n{{- end }}", &["*"]),
            (end, "    {{- toYaml .Values.more | nindent 4 }}\n{{- end }}", &["{{ .Values.more }}"]),
            (end, "      to: [{podSelector: {}}]\n{{- end }}", &[]),
        ],
    );
}

#[test]
#[rustfmt::skip]
fn egress_in_values() {
    let dns = "{ports: [{port: 53}]}";
    table("shop/values/a.yaml", |rules| format!("networkPolicy: {{extraEgress: [{rules}], ingress: [{{}}]}}"), &[
        (dns, "{}", &["*"]),
        ("", dns, &["*:53"]),
        ("{}", dns, &[]),
        (dns, "", &[]),
    ]);
}

#[test]
fn named_templates() {
    let helpers = |context: &str, rules: &str| {
        format!(
            "{{{{- define \"name\" -}}}}\n{{{{ .Chart.Name }}}}: [\n{{{{- end }}}}\n\
             {{{{- define \"context\" }}}}\n{context}\n{{{{- end }}}}\n{{{{- define \"rules\" }}}}\n{rules}\n{{{{- end }}}}"
        )
    };
    let before = helpers("runAsUser: 1", "");
    let after = helpers("runAsUser: 1\nprivileged: true", "- {apiGroups: [''], resources: [secrets], verbs: [get]}");
    let files = [("shop/templates/_helpers.tpl", Some(before.as_str()), Some(after.as_str()))];
    assert_eq!(adds(&files), ["get secrets", "privileged: true"]);
    assert_eq!(review(&files, &[]).1, [""; 0]);
}

#[test]
fn named_templates_beside_an_object() {
    let file = |defined: &str| {
        format!("{{{{- define \"own\" -}}}}\n{{{{- if .a }}}}\n{defined}\n{{{{- end }}}}\n{{{{- end }}}}\n{ROLE}")
    };
    let cases: &[crate::Case] = &[
        (ROLE, &file("- a\n- b"), &[]),
        (&file("runAsUser: 1"), &file("runAsUser: 1\nprivileged: true"), &["privileged: true"]),
        (&file("- a"), &file("- a").replacen("- pods", "- pods\n      - secrets", 1), &["get secrets", "list secrets"]),
        (ROLE, &ROLE.replace("include ", "template "), &[]),
    ];
    table("shop/templates/a.yaml", str::to_owned, cases);
}

#[test]
fn look_alikes_of_values() {
    let suite = "suite: a\ntests: [{it: b, set: {hostNetwork: true}}]";
    assert_eq!(adds(&[("shop/tests/a_test.yaml", None, Some(suite))]), [""; 0]);
    assert_eq!(adds(&[("shop/values.yaml", None, Some(&format!("{suite}\nimage: a")))]), ["hostNetwork: true"]);
    assert_eq!(adds(&[("locales/values/en.json", None, Some(r#"{"hostPort": "Host port"}"#))]), [""; 0]);
}

#[test]
#[rustfmt::skip]
fn values() {
    let privileged: &[&str] = &["privileged: true"];
    let (non_root, lost): (_, &[&str]) = ("securityContext: {runAsNonRoot: true}", &["runAsNonRoot: false"]);
    let rules = "rbac: {rules: [{apiGroups: [''], resources: [pods], verbs: [get, list]}]}";
    let volume = "extraVolumes: [{name: v, hostPath: {path: /var}}]\nextraVolumeMounts: [{name: v, readOnly: true}]";
    let cases: &[crate::Case] = &[
        (non_root, "securityContext: {runAsNonRoot: true, privileged: true}", privileged),
        ("securityContext: {}", "a: {b: {containerSecurityContext: {privileged: yes}}}", privileged),
        (ABSENT, "sidecars: [{name: a, securityContext: {privileged: true}}]", privileged),
        (ABSENT, "securityContext: {container: {privileged: true}}", privileged),
        (ABSENT, "securityContext: |\n  privileged: true", privileged),
        ("a: {securityContext: {privileged: true}}\nb: {}", "a: {}\nb: {securityContext: {privileged: true}}", privileged),
        ("securityContext: {enabled: false, privileged: true}", "securityContext: {enabled: true, privileged: true}", privileged),
        ("podSecurityContext: {}", "podSecurityContext: {runAsUser: 0, sysctls: [{name: kernel.msgmax}]}", &["sysctl kernel.msgmax", "runAsUser: 0"]),
        ("a: {hostNetwork: false}", "a: {hostNetwork: true, hostPID: {enabled: true}}", &["hostNetwork: true", "hostPID: true"]),
        (ABSENT, volume, &["hostPath: /var"]),
        (volume, &volume.replace("true", "false"), &["writable hostPath: /var"]),
        (non_root, "securityContext: {}", lost),
        (non_root, "image: a", lost),
        (non_root, "# nothing", lost),
        (non_root, &non_root.replace('{', "{enabled: false, "), lost),
        (non_root, "podSecurityContext: {runAsNonRoot: true}\nsecurityContext: {}", &[]),
        (non_root, "containerSecurityContext: {runAsNonRoot: true, capabilities: {drop: [ALL]}}", &[]),
        (&format!("a: {{{non_root}}}\nb: 1"), "b: 1", &[]),
        (non_root, ABSENT, &[]),
        (rules, &rules.replace("pods", "pods, secrets"), &["get secrets", "list secrets"]),
        (rules, &rules.replace("get, ", ""), &[]),
    ];
    table("shop/values/a.yaml", str::to_owned, cases);
    table("environments/a.yaml", str::to_owned, cases);
}

#[test]
#[rustfmt::skip]
fn what_only_a_chart_would_mean() {
    let bare = "kind: DaemonSet\nagent: {privileged: true, hostPort: 80}";
    assert_eq!(adds(&[("shop/values-prod.yaml", None, Some(bare))]), ["hostPort: 80", "privileged: true"]);
    let half = ("shop/values.yaml", Some("rbac: {resources: [pods]}"), Some("rbac: {resources: [pods, secrets]}"));
    assert_eq!(adds(&[half]), ["use secrets"]);
    assert_eq!(adds(&[("compose.yaml", None, Some("services: {a: {privileged: true}}"))]), [""; 0]);
    let schema = r#"{"properties": {"securityContext": {"properties": {"privileged": {"type": "boolean", "default": false}}}}}"#;
    assert_eq!(adds(&[("shop/values.schema.json", None, Some(schema))]), [""; 0]);
    let extra = "extraObjects: [{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostIPC: true}}]";
    assert_eq!(adds(&[("shop/values.yaml", None, Some(extra))]), ["hostIPC: true"]);
    for release in ["kind: HelmRelease\nspec: {values: {privileged: true}}", "kind: Application\nspec: {source: {helm: {values: 'privileged: true'}}}"] {
        assert_eq!(adds(&[("a.yaml", None, Some(release))]), ["privileged: true"]);
    }
}
