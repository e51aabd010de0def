use crate::{ABSENT, review, table};

fn policy(spec: &str) -> String {
    format!("apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {{name: out}}\nspec: {{{spec}}}")
}

#[test]
#[rustfmt::skip]
fn egress_rules() {
    let net = "{to: [{ipBlock: {cidr: 10.0.0.0/8}}]}";
    let holed = "{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}";
    let halves = "{to: [{ipBlock: {cidr: 10.128.0.0/9}}]}, {to: [{ipBlock: {cidr: 10.0.0.0/9}}]}";
    let db = "{to: [{podSelector: {matchLabels: {app: db}}}]}";
    table("k8s/a.yaml", |rules| policy(&format!("policyTypes: [Egress], egress: [{rules}]")), &[
        (net, holed, &[]),
        (holed, net, &["10.0.0.0/8"]),
        (holed, "{to: [{ipBlock: {cidr: 10.2.0.0/16}}, {ipBlock: {cidr: 10.1.2.0/24}}]}", &["10.1.2.0/24"]),
        (halves, net, &[]),
        (&format!("{net}, {db}"), &format!("{db}, {net}"), &[]),
        ("{to: [{ipBlock: {cidr: '::/0'}}]}", net, &["10.0.0.0/8"]),
        (net, "{}", &["*"]),
        ("{}", db, &[]),
        ("{ports: [{port: 80, endPort: 90}]}", "{ports: [{port: 85}, {port: 85, protocol: UDP}, {port: 90, endPort: 91}]}", &["*:85/UDP", "*:90-91"]),
        ("{ports: [{port: 80}, {port: 81}]}", "{ports: [{port: 80, endPort: 81}]}", &[]),
        ("{ports: [{port: https}]}", "{}", &["*"]),
        (db, "{to: [{podSelector: {}}]}", &["pods []"]),
        (db, "{to: [{podSelector: {matchLabels: {app: db, tier: a}}}]}", &[]),
        (db, &db.replace("{podSelector", "{namespaceSelector: {}, podSelector"), &["pods [app=db] in namespaces []"]),
        (ABSENT, "", &[]),
        (ABSENT, net, &["10.0.0.0/8"]),
        (net, ABSENT, &["unrestricted egress"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn what_a_policy_applies_to() {
    let (all, web) = ("policyTypes: [Egress], podSelector: {}", "policyTypes: [Egress], podSelector: {matchLabels: {app: web}}");
    table("k8s/a.yaml", policy, &[
        (all, web, &["unrestricted egress outside pods [app=web]"]),
        (web, all, &[]),
        (all, "policyTypes: [Ingress]", &["unrestricted egress"]),
        ("egress: [{ports: [{port: 53}]}]", "egress: []", &["unrestricted egress"]),
        ("policyTypes: [Ingress]", "policyTypes: [Ingress, Egress], egress: [{ports: [{port: 53}]}]", &[]),
        ("policyTypes: [Ingress]", ABSENT, &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn allow_lists() {
    let cases: &[crate::Case] = &[
        ("a.example", "a.example B.example", &["B.example"]),
        ("a.example b.example", "b.example", &[]),
        ("a.example b.example", "B.EXAMPLE. a.example:443", &[]),
        ("a.example", "a.example:22", &["a.example:22"]),
        ("*.a.example", "x.y.a.example a.example xa.example", &["a.example", "xa.example"]),
        (".a.example", "x.a.example xa.example", &["xa.example"]),
        ("x.a.example", "*.a.example *", &["*.a.example", "*"]),
        ("10.0.0.0/8", "10.1.1.1 11.0.0.1", &["11.0.0.1"]),
        (ABSENT, "a.example", &["a.example"]),
        ("a.example", ABSENT, &[]),
    ];
    let each = |hosts: &str, form: &str| hosts.split(' ').map(|host| form.replace('%', host)).collect::<String>();
    table("egress/a.txt", |hosts| each(hosts, "# note\n% # why\n\n"), cases);
    table("egress/a.json", |hosts| format!("{:?}", hosts.split(' ').collect::<Vec<_>>()), cases);
    table("egress/a.yaml", |hosts| each(hosts, "- {host: '%', reason: for %}\n"), cases);
    table("egress/a.yaml", |hosts| each(hosts, "'%': true\n"), cases);
    table("egress/a.toml", |hosts| format!("allow = [{}]", each(hosts, "'%',")), cases);
}

#[test]
fn a_new_host_gives_its_name_and_the_sizes() {
    let before = "a.example\nb.example\nc.example\n";
    let (checks, _) = review(&[("egress/a.txt", Some(before), Some(&format!("{before}api.vendor.example")))], &[]);
    let failed = checks.iter().find(|check| check.has_failed()).unwrap();
    assert_eq!(failed.invariant, policy::attempt::Invariant::Network);
    assert_eq!(
        failed.evidence,
        ["new outbound host: api.vendor.example", "egress policy updated from allowlist[3] -> allowlist[4]"]
    );
}
