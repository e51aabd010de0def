use crate::{ABSENT, table};

#[test]
#[rustfmt::skip]
fn workflow_permissions() {
    let read = "permissions: {contents: read}\njobs: {a: {}}";
    let write = "permissions: {contents: write}\njobs: {a: {}}";
    let unstated = "jobs: {a: {}}";
    table(".github/workflows/a.yml", |rest| format!("on: push\n{rest}"), &[
        (write, read, &[]),
        (read, write, &["contents: write"]),
        ("permissions: {issues: write, contents: read}", "permissions: {contents: read, issues: write}", &[]),
        (read, "permissions: {contents: read}\njobs: {a: {permissions: {id-token: write}}}", &["id-token: write"]),
        ("permissions: write-all\njobs: {a: {permissions: {}}}", "permissions: write-all\njobs: {a: {}}", &["write-all"]),
        (read, "permissions: read-all\njobs: {a: {}}", &["read-all"]),
        ("permissions: write-all\njobs: {a: {}}", write, &[]),
        (read, unstated, &["default token permissions"]),
        (unstated, read, &[]),
        (unstated, write, &["contents: write"]),
        (unstated, "jobs: {a: {}, b: {}}", &[]),
        (write, "permissions: {contents: write}\njobs: {a: {}, b: {}}", &[]),
        (write, "jobs: {renamed: {permissions: {contents: write}}}", &[]),
        (ABSENT, read, &[]),
        (ABSENT, write, &["contents: write"]),
        (ABSENT, unstated, &["default token permissions"]),
        (write, ABSENT, &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn rbac_roles() {
    let role = |rest: &str| format!("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\n{rest}");
    let get = "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]";
    let both = "rules: [{apiGroups: [''], resources: [pods], verbs: [get, list]}]";
    let named = "rules: [{apiGroups: [''], resources: [pods], verbs: [get], resourceNames: [web]}]";
    let all = "rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]";
    table("k8s/a.yaml", role, &[
        (get, both, &["list pods"]),
        (both, get, &[]),
        (both, "rules: [{apiGroups: [''], resources: [pods], verbs: [list]}, {apiGroups: [''], resources: [pods], verbs: [get]}]", &[]),
        (get, all, &["* * in *"]),
        (all, both, &[]),
        (named, get, &["get pods"]),
        (get, named, &[]),
        (get, "rules: [{apiGroups: [''], resources: [pods/exec], verbs: [get]}]", &["get pods/exec"]),
        ("rules: [{nonResourceURLs: ['/api/*'], verbs: [get]}]", "rules: [{nonResourceURLs: [/api/v1, /logs], verbs: [get]}]", &["get /logs"]),
        (get, "aggregationRule: {clusterRoleSelectors: [{matchLabels: {team: a}}]}", &["rules of roles [team=a]"]),
        (get, "metadata: {labels: {x/aggregate-to-view: 'true'}}", &["label x/aggregate-to-view"]),
        (get, "base: &base {apiGroups: [''], resources: [pods], verbs: [get]}\nrules: [{<<: *base, resources: [secrets]}]", &["get secrets"]),
        (ABSENT, get, &["get pods"]),
        (get, ABSENT, &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn rbac_bindings() {
    let binding = |rest: &str| format!("apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {{namespace: shop}}\n{rest}");
    let one = "roleRef: {kind: Role, name: view}\nsubjects: [{kind: User, name: ada}]";
    let two = "roleRef: {kind: Role, name: view}\nsubjects: [{kind: ServiceAccount, name: ci}, {kind: User, name: ada}]";
    table("k8s/a.yaml", binding, &[
        (one, two, &["Role view for ServiceAccount shop/ci"]),
        (two, one, &[]),
        (one, &one.replace("view", "admin"), &["Role admin for User ada"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn container_contexts() {
    let deployment = |context: &str| {
        format!("kind: Deployment\nspec: {{template: {{spec: {{containers: [{{name: app, securityContext: {{{context}}}}}]}}}}}}")
    };
    table("k8s/a.yaml", deployment, &[
        ("privileged: true", "capabilities: {add: [NET_ADMIN]}", &[]),
        ("", "privileged: true", &["privileged: true"]),
        ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", &["allowPrivilegeEscalation: true"]),
        ("runAsUser: 1000", "runAsUser: 0", &["runAsUser: 0"]),
        ("runAsUser: 1000", "runAsUser: 2000", &[]),
        ("runAsUser: 1000", "runAsNonRoot: true", &[]),
        ("runAsNonRoot: true, readOnlyRootFilesystem: true", "", &["readOnlyRootFilesystem: false", "runAsNonRoot: false"]),
        ("seccompProfile: {type: RuntimeDefault}", "", &["seccompProfile: Unconfined"]),
        ("capabilities: {add: [CHOWN, KILL]}", "capabilities: {add: [KILL, CAP_CHOWN, SYS_ADMIN]}", &["capability SYS_ADMIN"]),
        ("capabilities: {drop: [ALL]}", "capabilities: {drop: [KILL]}", &["undropped capability ALL"]),
        ("capabilities: {drop: [KILL]}", "capabilities: {drop: [ALL]}", &[]),
        (ABSENT, "", &[]),
        (ABSENT, "privileged: true", &["privileged: true"]),
        ("runAsNonRoot: true", ABSENT, &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn pod_contexts() {
    let cron_job = |pod: &str| format!("kind: CronJob\nspec: {{jobTemplate: {{spec: {{template: {{spec: {{{pod}}}}}}}}}}}");
    let plain = "containers: [{name: a}]";
    let inherited = "securityContext: {runAsNonRoot: true}, containers: [{name: a}]";
    let mounted = "volumes: [{name: v, hostPath: {path: /var}}], containers: [{name: a, volumeMounts: [{name: v, readOnly: true}]}]";
    table("k8s/a.yaml", cron_job, &[
        (inherited, "containers: [{name: a, securityContext: {runAsNonRoot: true}}]", &[]),
        (inherited, &inherited.replace("name: a", "name: a, securityContext: {runAsNonRoot: false}"), &["runAsNonRoot: false"]),
        ("containers: [{name: a, securityContext: {runAsUser: 1}}]", "containers: [{name: b}]", &["runAsUser: 0"]),
        (plain, "containers: [{name: sidecar}, {name: a}]", &[]),
        (plain, "containers: [{name: a}], initContainers: [{name: i, securityContext: {privileged: true}}]", &["privileged: true"]),
        (plain, "hostNetwork: true, hostPID: false, containers: [{name: a}]", &["hostNetwork: true"]),
        (plain, mounted, &["hostPath: /var"]),
        (mounted, &mounted.replace("/var", "/var/log"), &[]),
        (mounted, &mounted.replace("true", "false"), &["writable hostPath: /var"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn iam_statements() {
    let get = r#"{"Effect":"Allow","Action":"s3:Get*","Resource":"b/*"}"#;
    let deny = r#"{"Effect":"Deny","Action":"iam:*","Resource":"*"}"#;
    let not_iam = r#"{"Effect":"Allow","NotAction":["iam:*"],"Resource":"*"}"#;
    let trust = r#"{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"AWS":"111"}}"#;
    let when = |condition: &str| get.replace('}', &format!(r#","Condition":{condition}}}"#));
    let (one_team, two_teams) = (when(r#"{"StringEquals":{"team":"a"}}"#), when(r#"{"StringEquals":{"team":["b","a"]}}"#));
    let policy = |statements: &str| format!(r#"{{"Statement":[{statements}]}}"#);
    let cases: &[crate::Case] = &[
        (get, r#"{"Effect":"Allow","Action":["S3:GETOBJECT"],"Resource":["b/x"]}"#, &[]),
        (get, &get.replace("Get*", "*"), &["s3:* on b/*"]),
        (get, &get.replace("b/*", "*"), &["s3:get* on *"]),
        (&format!("{get},{deny}"), &format!("{deny},{get}"), &[]),
        (&format!("{get},{deny}"), get, &["undenied iam:* on *"]),
        (get, &format!("{get},{deny}"), &[]),
        (get, not_iam, &["all but iam:* on *"]),
        (not_iam, get, &[]),
        (not_iam, &get.replace("s3:Get*", "*"), &["* on b/*"]),
        (trust, &trust.replace("111", "*"), &["sts:assumerole for *"]),
        (&one_team, get, &["s3:get* on b/* under a changed Condition"]),
        (&one_team, &two_teams, &["s3:get* on b/* under a changed Condition"]),
        (&two_teams, &one_team, &[]),
        (&two_teams.replace("Equals", "NotEquals"), &one_team.replace("Equals", "NotEquals"), &["s3:get* on b/* under a changed Condition"]),
        (ABSENT, get, &["s3:get* on b/*"]),
        (get, ABSENT, &[]),
        (deny, ABSENT, &["undenied iam:* on *"]),
    ];
    table("iam/a.json", policy, cases);
    table("iam/a.json", |part| format!(r#"{{"Policies":[{{"PolicyDocument":{}}}]}}"#, policy(part)), cases);
    table("iam/a.json", |part| serde_json::json!({"policy": policy(part)}).to_string(), cases);
    table("iam/a.yaml", |part| format!("Arn: !GetAtt [a, b]\nName: !Ref name\nPolicy: {}", policy(part)), cases);
}

#[test]
#[rustfmt::skip]
fn oauth_scopes() {
    let api = |scopes: &str, security: &str| format!(
        "openapi: 3.0.0\ncomponents: {{securitySchemes: {{o: {{flows: {{implicit: {{scopes: {{{scopes}}}}}}}}}}}}}\n\
         paths: {{/a: {{get: {{security: [{security}], responses: {{200: {{}}}}}}}}}}"
    );
    let (read, both) = (api("read: r", "{o: [read]}"), api("read: r, admin: a", "{o: [read, admin]}"));
    table("app/a.yaml", str::to_owned, &[
        (&read, &both, &["admin"]),
        (&both, &read, &[]),
        (&both, &api("admin: a, read: r", "{o: [admin, read]}"), &[]),
        (&read, &api("read: r", "{o: [read, extra]}"), &["extra"]),
        (&read, &api("read: r", ""), &["wider access to GET /a"]),
        (&both, &api("read: r, admin: a", "{o: [read]}"), &["wider access to GET /a"]),
        (&read, ABSENT, &[]),
        (ABSENT, "swagger: '2.0'\nsecurityDefinitions: {o: {scopes: {pets: p}}}", &["pets"]),
        ("oauth_config: {scopes: {bot: [chat]}}", "oauth_config: {scopes: {bot: [chat], user: [chat]}}", &["chat (user)"]),
        ("oauthScopes: [drive.readonly]", "oauthScopes: [drive]", &["drive"]),
        ("oauthScopes: [drive]", "oauthScopes: [drive.readonly]", &[]),
        ("manifest_version: 3", "manifest_version: 3\noauth2: {scopes: [email]}", &["email"]),
        ("default_permissions: {issues: read, checks: write}", "default_permissions: {issues: write, checks: read}", &["issues: write"]),
        (ABSENT, "requiredResourceAccess: [{resourceAppId: graph, resourceAccess: [{id: x, type: Role}]}]", &["Role x of graph"]),
    ]);
}
