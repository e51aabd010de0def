use crate::{places, same_every_time, scope};
use policy::attempt::Grant;
use policy::config::Config;
use policy::host::HostName;
use policy::http::credentials::Held;
use policy::http::{HttpRule, Origin, Request, placeholder};
use policy::network::HttpRules;
use policy::scope::Scope;
use policy::verdict::Verdict;
use policy::widening::Bound;
use proptest::prelude::*;
use proptest::{collection::vec, sample::select};
use serde_json::{Value, json};

const OWN: &str = "ghp_planlock0123456789abcdef0123456789ab";
const HOSTS: [&str; 4] = ["a.test", "a.test:80", "*.test", "b.test"];
const VERBS: [&str; 5] = ["GET {}", "POST {}", "read-only {}", "git-fetch {}", "git-push {} refs/heads/*"];
const PATTERNS: [&str; 8] = ["/**", "/x", "/*", "/x/**", "/*/y", "/x*", "/**/y", "/x/"];
const TARGETS: [&str; 8] =
    ["/", "/x", "/xy", "/x/", "/x/y", "/y/x/y", "/x/git-upload-pack", "/x/info/refs?service=git-receive-pack"];

fn origin(name: &str, port: u16) -> Origin {
    Origin { name: HostName::parse(name).ok(), aliases: Vec::new(), address: ([192, 0, 2, 1], port).into() }
}

fn judge(scope: &Scope, origin: &Origin, line: &str, headers: &[(&str, &[u8])]) -> Verdict {
    let ((method, target), rules) = (line.split_once(' ').unwrap(), HttpRules::new(scope, scope));
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let request = Request { method, path, query, headers };
    match rules.read(origin, &request, Held { placeholders: &[OWN], has_cookie: &|_| false, was_linked: &|_| false }) {
        Ok(passage) => rules.judge_request(origin, &request, &passage).into_iter().find(|it| !it.is_allowed()),
        Err(verdict) => Some(*verdict),
    }
    .unwrap_or(Verdict::Allow(()))
}

fn with_rules(rules: &[impl AsRef<str>]) -> Scope {
    scope(json!({"network": ["*.test", "*.test:80"], "http": Vec::from_iter(rules.iter().map(AsRef::as_ref))}))
}

fn any_rules() -> impl Strategy<Value = Vec<String>> {
    let rule = (select(&VERBS[..]), select(&HOSTS[..]), select(&PATTERNS[..]));
    vec(rule.prop_map(|(verb, host, path)| verb.replace("{}", &format!("{host}{path}"))), 0..3)
}

#[test]
fn stars_match_one_segment_or_any_number() {
    let cases = [
        ("GET a.test/v1/*", "/v1/x /v1/a%2Fb /v1/./x /v1//x", "/v1 /v1/ /v1/x/y /v1/x/ /V1/x /v1/../x"),
        ("GET a.test/v1/**", "/v1 /v1/ /v1/x/y", "/v10 /v1/.. /v1/%2e%2e/x /v1/a%2F..%2F..%2Fb /v1/%252e%252e"),
        ("GET a.test/v1/https://b/*", "/v1/https://b/c", "/v1/https:/b/c"),
        ("GET a.test/**/*.tgz", "/a.tgz /x/y/a.tgz", "/a.tgz/x /atgz"),
        ("GET a.test/@team/%2A", "/%40team/* /@team/%2a", "/@team/x"),
        ("git-fetch a.test/o/r", "/o/r.git/info/refs?service=git-upload-pack /o/r/HEAD", "/o/r /o/r2/HEAD /o/r/x/HEAD"),
    ];
    for (rule, allowed, others) in cases {
        for (targets, wanted) in [(allowed, true), (others, false)] {
            for target in targets.split(' ') {
                let verdict = judge(&with_rules(&[rule]), &origin("a.test", 443), &format!("GET {target}"), &[]);
                assert_eq!(verdict.is_allowed(), wanted, "{rule} on {target}");
            }
        }
    }
}

#[test]
fn a_get_rule_opens_no_websocket_under_read_only() {
    let (get, read_only, origin) =
        (with_rules(&["GET a.test/x"]), with_rules(&["read-only a.test"]), origin("a.test", 443));
    let request = Request { method: "GET", path: "/x", query: "", headers: &[("upgrade", b"websocket")] };
    let opens = |rules: HttpRules| {
        let passage = rules
            .read(&origin, &request, Held { placeholders: &[], has_cookie: &|_| false, was_linked: &|_| false })
            .unwrap();
        rules.judge_request(&origin, &request, &passage)[0].is_allowed()
    };
    assert!(opens(HttpRules::new(&get, &get).under(&Scope::default())));
    assert!(!opens(HttpRules::new(&get, &read_only)) && !opens(HttpRules::new(&get, &get).under(&read_only)));
}

#[test]
fn only_git_s_own_spelling_of_a_push_is_read_as_one() {
    let scope = with_rules(&["git-push a.test/r refs/heads/*", "POST a.test/files/**"]);
    let passes =
        |line: &str, headers: &[(&str, &[u8])]| judge(&scope, &origin("a.test", 443), line, headers).is_allowed();
    assert!(passes("POST /r.git/git-receive-pac%6B", &[]) && passes("POST /files/git-receive-pack.txt", &[]));
    assert!(!passes("POST /r/git-receive-pack", &[("content-encoding", b"gzip")]));
    for line in [
        "DELETE /r/git-receive-pack",
        "POST /r/git-receive-pack?_method=DELETE",
        "POST /rgit-receive-pack",
        "POST /files/r/GIT-RECEIVE-PACK",
        "POST /files/r/git-receive-pack;x",
        "POST /files/r%2Fgit-receive-pack/",
    ] {
        assert!(!passes(line, &[]), "{line}");
    }
}

#[test]
fn a_bad_rule_says_what_is_wrong() {
    for (rule, problem) in [
        ("GET", "needs a method"),
        ("GET https://a.test/x", "has a URL"),
        ("GET a.test", "has no path"),
        ("GET a.test/x?y=1", "has a query"),
        ("GET a.test/x**", "has ** inside"),
        ("GET a.test/x/../y", "has .."),
        ("GET a.test/x b.test/y", "has more than one"),
        ("CONNECT a.test/", "allows a tunnel"),
        ("readonly a.test", "starts with neither"),
        ("git-fetch a.test", "names no repository"),
        ("git-push a.test/r", "names no reference"),
        ("git-push a.test/r main", "needs whole references"),
        ("read-only unix:/run/x", "has a URL"),
    ] {
        assert!(rule.parse::<HttpRule>().unwrap_err().starts_with(problem), "{rule}");
    }
}

#[test]
fn honest_headers_and_parameters_are_no_credentials() {
    let keyed = scope(json!({"network": ["a.test"], "secrets": [{"env": "KEY", "hosts": ["a.test"]}]}));
    let passes = |target: &str, header: &str| {
        let (name, value) = header.split_once(": ").unwrap();
        let value = value.replace("OWN", OWN);
        judge(&keyed, &origin("a.test", 443), &format!("GET {target}"), &[(name, value.as_bytes())]).is_allowed()
    };
    for header in [
        "authorization: token OWN",
        "authorization: Token token=\"OWN\"",
        "authorization: Bearer",
        "cookie: session=OWN",
        "npm-auth-type: web",
        "npm-session: 4f2a",
        "session_id: 4f2a",
        "x-stainless-retry-count: 0",
        "x-idempotency-key: 4f2a",
        "sec-websocket-key: 4f2a",
        "x-author: someone",
    ] {
        assert!(passes("/?page_token=4f2a&max_tokens=9&key=name&token=4f2a", header), "{header}");
    }
    let other = OWN.replace("planlock", "somebody");
    for header in
        ["x-goog-api-key: k", "job-token: k", "apikey: k", "proxy-authorization: Basic YTpi", "authorization: k"]
    {
        assert!(!passes("/", header), "{header}");
    }
    for query in [
        "API%5Fkey=k".to_owned(),
        "X-Amz-Credential=k".to_owned(),
        "key=AbCd3fgh1234abcdefgh1234".to_owned(),
        format!("a=1&anything={other}"),
    ] {
        assert!(!passes(&format!("/?{query}"), "accept: */*"), "{query}");
    }
}

#[test]
fn a_placeholder_has_the_shape_of_its_value_and_nothing_else_of_it() {
    for (value, start) in [
        ("sk-proj-QQQQQQQQQQQQQQQQQQQQQQQQ", "sk-proj-planlock"),
        ("Bearer ghp_QQQQQQQQQQQQQQQQQQQQ", "Bearer ghp_planlock"),
        ("QQQQQ:QQQQQQQQQQQQQQQQQ", "planl:ck"),
        ("sk-QQQQ", ""),
        ("QQQQQéé", ""),
    ] {
        let made = placeholder::of("KEY", value);
        assert!(made.len() == value.len() && made.starts_with(start) && !made.contains('Q'), "{made}");
        assert_eq!(made, placeholder::of("KEY", &value.replace('Q', "Z")));
        assert_ne!(made, placeholder::of("OTHER", value));
    }
    assert!(placeholder::of("KEY", &"0f".repeat(20)).bytes().all(|byte| byte.is_ascii_hexdigit()));
}

#[test]
fn a_ceiling_bounds_secrets_and_rules() {
    let passes = |ceiling: &str, keys: Value| {
        let config = Config::parse(format!("[ceiling]\n{ceiling}").as_bytes()).unwrap();
        let plan = crate::plan(json!({"scope": crate::with(keys, "network", json!(["a.test", "b.test"]))}));
        policy::admission::ceiling(&plan, &places(), &config, &places()).iter().all(|check| !check.has_failed())
    };
    let secret = |host: &str| json!({"secrets": [{"env": "KEY", "hosts": [host]}]});
    let listed = "secrets = [{env = 'KEY', hosts = ['a.test']}]";
    assert!(passes(listed, secret("a.test")) && passes(listed, json!({})) && !passes(listed, secret("b.test")));
    assert!(passes("env = ['KEY']", secret("a.test")) && !passes("env = ['OTHER']", secret("a.test")));
    assert!(!passes("env = []\nsecrets = [{env = 'KEY', hosts = ['a.test']}]", json!({"env": ["KEY"]})));
    assert!(!passes(listed, json!({"env": ["KEY"]})));
    let read_only = "http = ['read-only a.test']";
    assert!(passes(read_only, json!({"http": ["GET a.test/x", "PUT b.test/x"]})));
    assert!(!passes(read_only, json!({})) && !passes(read_only, json!({"http": ["PUT a.test/x"]})));
}

proptest! {
    #![proptest_config(same_every_time(400))]

    #[test]
    fn what_is_no_widening_allows_no_more(outer in any_rules(), inner in any_rules()) {
        let (outer, inner) = (with_rules(&outer), with_rules(&inner));
        assert!(Bound::new(&outer, &places()).widenings(&outer, &places()).is_empty());
        if Bound::new(&outer, &places()).widenings(&inner, &places()).is_empty() {
            for origin in [origin("a.test", 443), origin("a.test", 80), origin("b.test", 443), origin("c.test", 80)] {
                for line in TARGETS.iter().flat_map(|target| ["GET", "HEAD", "POST"].map(|it| format!("{it} {target}"))) {
                    let [before, after] = [&outer, &inner].map(|scope| judge(scope, &origin, &line, &[]).is_allowed());
                    assert!(before || !after, "{line} to {origin}");
                }
            }
        }
    }

    #[test]
    fn the_rule_that_a_stop_names_allows_the_request(rules in any_rules(), method in select(&["GET", "POST", "PUT"][..]), target in select(&TARGETS[..])) {
        let (line, origin) = (format!("{method} {target}"), origin("a.test", 443));
        if let Some(denial) = judge(&with_rules(&rules), &origin, &line, &[]).into_stop() {
            let Some(Grant::Http(rule)) = denial.fix else { panic!("no rule for {line}") };
            assert!(judge(&with_rules(&[rules, vec![rule]].concat()), &origin, &line, &[]).is_allowed());
        }
    }
}
