//! Names that fail with a note, search domains and company proxies, against servers in the test's own network.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Far, Fixture, Outcome, User, as_each_user, rule};

const KUBERNETES: &str = "search team.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n";
/// Takes plain HTTP, and tunnels to port 443 alone.
const PROXY: &str = "http://user:p%40ss@192.0.2.1:3129";

fn wrap(fixture: &Fixture, flags: &str, script: &str) -> Outcome {
    fixture.wrap(&flags.split_whitespace().collect::<Vec<_>>(), script)
}

#[track_caller]
fn assert_noted(outcome: &Outcome, target: &str, rule: &str) {
    let notes = outcome.report["notes"].as_array().cloned().unwrap_or_default();
    assert!(notes.iter().any(|note| note["target"] == target && note["rule"] == rule), "{notes:?} {outcome}");
}

#[test]
fn an_unreachable_name_fails_with_a_note_and_nothing_leaves() {
    let listed = "listed in scope.unreachable";
    let cases = [
        ("--unreachable evil.test", "evil.test", listed),
        ("--unreachable *.evil.test", "a.b.evil.test", listed),
        ("--net *.wild.test:80 --unreachable evil.wild.test", "evil.wild.test", listed),
        ("--unreachable other.example", "other.example", listed),
        ("--profile quiet", "evil.test", "listed as unreachable by the quiet profile"),
        ("", "evil.invalid", "no name under .invalid exists"),
        ("", "_evil._tcp.api.test", "a service label under an approved name; clients fall back to the name"),
    ];
    Far::serve(|far| {
        as_each_user(|user| {
            let mut fixture = far.client(user);
            let profile = "[[profiles.quiet.unreachable]]\nhosts = ['evil.test', 'api.test']\nwhy = 'telemetry'\n";
            fixture.write("planlock.toml", profile).commit();
            if user == User::Unprivileged {
                fixture.set("http_proxy", PROXY);
            }
            for (flags, name, rule) in cases {
                let script = format!("curl -s http://{name}/hello || curl -sS http://api.test/hello");
                assert_noted(
                    wrap(&fixture, &format!("--net api.test:80 {flags}"), &script).expect(0).prints("hello"),
                    name,
                    rule,
                );
            }
            for name in ["evil.test", "_evil._tcp.evil.test", "evil._tcp.api.test", "invalid.evil.test"] {
                let script = format!("curl -s http://{name}/hello");
                let flags = "--net api.test:80 --unreachable *.cdn.test --unreachable a.evil.test";
                wrap(&fixture, flags, &script).stopped("lookup", name, rule::NETWORK_SCOPE);
            }
        });
        assert!(!far.log().contains("evil") && !far.log().contains("192.0.2.66"), "{}", far.log());
        let fixture = far.client(User::Current);
        wrap(&fixture, "--unreachable *.test --net api.test", "curl -sS https://api.test/hello").expect(0);
        fixture.bare("curl -s http://evil.test/hello http://other.example/hello").prints("hello\nhello");
        wrap(&fixture, "--unreachable api.test --net api.test", "true").expect(2).says("is in network too");
        wrap(&fixture, "--unreachable api.test:80", "true").expect(2).says("has a port");
    });
}

#[test]
fn search_domains_work_whichever_name_is_listed() {
    let cases = [
        ("db:80", "db"),
        ("db.team.svc.cluster.local:80", "db"),
        ("db:80 --net db.team.svc.cluster.local:80", "db"),
        ("db.team.svc.cluster.local:80", "db.team.svc.cluster.local"),
        ("cache.other:80", "cache.other"),
        ("cache.other.svc.cluster.local:80", "cache.other"),
        ("*.other.svc.cluster.local:80", "cache.other"),
        ("*.other.svc:80", "cache.other.svc"),
        ("api.test:80 --net *.svc.cluster.local:80", "api.test"),
    ];
    Far::serve_with_resolver(KUBERNETES, |far| {
        let fixture = far.client(User::Unprivileged);
        for (entries, host) in cases {
            wrap(&fixture, &format!("--net {entries}"), &format!("curl -sS http://{host}/hello"))
                .expect(0)
                .prints("hello");
        }
        let (db, other_host) = ("--net db.team.svc.cluster.local:80", "curl -s -H Host:cache http://db/hello");
        assert_eq!(wrap(&fixture, db, other_host).expect(77).report["attempts"][0]["target"], "cache:80");
        for host in ["db", "cache.other", "evil.test"] {
            let stopped = wrap(&fixture, "--net api.test", &format!("curl -s http://{host}/hello"));
            assert_eq!(stopped.stopped_by(rule::NETWORK_SCOPE).report["attempts"][0]["target"], host);
        }
        // What a step chooses under a wildcard goes to no search domain.
        wrap(&fixture, "--net *.wild.test:80", "curl -sS http://data.wild.test/hello").expect(0).prints("hello");
        assert!(!far.log().contains("data.wild.test.") && !far.log().contains("evil"), "{}", far.log());
        wrap(&fixture, "--net *.svc.cluster.local:80", "curl -s http://evil.test/").stopped_by(rule::NETWORK_SCOPE);
        fixture.bare(&format!("{other_host} http://data.wild.test/hello")).prints("hello\nhello");
        assert!(far.log().contains("data.wild.test.cluster.local"));
    });
}

#[test]
fn a_request_takes_the_way_that_curl_would_take() {
    let cases = [
        ("http_proxy https_proxy", "", "http://inside.example/hello"),
        ("http_proxy https_proxy", "", "http://inside.example:8080/hello"),
        ("http_proxy https_proxy", "", "https://inside.example/hello"),
        ("http_proxy", "", "http://inside.example:8080/hello"),
        ("http_proxy", "", "https://api.test/hello"),
        ("https_proxy", "", "http://api.test/hello"),
        ("https_proxy", "", "http://api.test:8080/hello"),
        ("ALL_PROXY", "", "http://192.0.2.1/hello"),
        ("ALL_PROXY", "10.0.0.0/8, 192.0.2.0/24", "http://192.0.2.1/hello"),
        ("ALL_PROXY", "192.0.2.0/24", "http://api.test/hello"),
        ("ALL_PROXY", "2001:db8::1", "http://[2001:db8::1]/hello"),
        ("ALL_PROXY", "a,.TEST", "https://api.test/hello"),
        ("ALL_PROXY", "pi.test", "https://api.test/hello"),
        ("ALL_PROXY", "api.test:8080", "http://api.test/hello"),
        ("ALL_PROXY", "*", "http://api.test/hello"),
    ];
    let hosts = ["inside.example", "api.test", "192.0.2.1", "[2001:db8::1]"];
    let flags: String = hosts.map(|host| format!("--net {host}:80 --net {host}:443 --net {host}:8080 ")).concat();
    Far::serve(|far| {
        let served = |run: &dyn Fn() -> Outcome| {
            let before = far.log().len();
            run().expect(0).prints("hello");
            far.log()[before..].lines().filter(|line| line.starts_with("proxy ")).collect::<String>()
        };
        for (variables, exceptions, url) in cases {
            let (mut fixture, script) = (far.client(User::Unprivileged), format!("curl -sS '{url}'"));
            variables.split(' ').for_each(|name| _ = fixture.set(name, PROXY).set("no_proxy", exceptions));
            let bare = served(&|| fixture.bare(&script));
            assert_eq!(served(&|| wrap(&fixture, &flags, &script)), bare, "{variables} {exceptions} {url}");
        }
        assert!(!far.log().contains("dns inside"), "{}", far.log());

        let mut fixture = far.client(User::Current);
        fixture.set("http_proxy", PROXY).set("https_proxy", PROXY).set("no_proxy", "api.test:8080");
        assert_eq!(served(&|| wrap(&fixture, &flags, "curl -sS http://api.test:8080/hello")), "");
        // A protocol that no variable names goes directly, as its own client would.
        let greeted = "bash -c 'exec 3<> /dev/tcp/api.test/7; head -1 <&3'";
        assert_eq!(served(&|| wrap(&fixture, "--net api.test:7", greeted)), "");
        fixture.set("https_proxy", "socks5h://192.0.2.1:1080");
        let socks = served(&|| wrap(&fixture, &flags, "curl -sS https://inside.example/hello"));
        assert_eq!(socks, "proxy socks inside.example:443");
    });
}

#[test]
fn a_proxy_gets_one_checked_request_and_its_refusal_is_shown() {
    let raw = |bytes: &str| format!("bash -c 'exec 3<> /dev/tcp/api.test/80; printf \"{bytes}\" >&3; cat <&3'");
    Far::serve(|far| {
        let mut fixture = far.client(User::Unprivileged);
        fixture.set("http_proxy", PROXY).set("https_proxy", PROXY).write("body", "x".repeat(600_000));
        let flags = "--net api.test:80 --net api.test:8443 --net denied.test --net loop.test:7";
        let post = "curl -sS -H Expect: --data-binary @body http://api.test/a";
        let several = format!("{post} http://api.test/b; {post} -H Transfer-Encoding:chunked");
        wrap(&fixture, flags, &several).expect(0).prints("600000\n600000\n600000");

        wrap(&fixture, flags, "curl -s -H Host:evil.test http://api.test/").stopped(
            "connect",
            "evil.test",
            rule::OTHER_HOST,
        );
        let second =
            raw("GET /hello HTTP/1.1\\r\\nHost: api.test:9\\r\\n\\r\\nGET http://evil.test/ HTTP/1.1\\r\\n\\r\\n");
        wrap(&fixture, flags, &second).expect(0).says("hello");
        for line in ["GET http://api.test:9/", "CONNECT api.test:443", "TRACE /"] {
            let tunnelled = wrap(&fixture, flags, &raw(&format!("{line} HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")));
            tunnelled.expect(1).says("the proxy in http_proxy refused for api.test:80: 403 Forbidden");
        }
        let local = wrap(&fixture, flags, "bash -c 'exec 3<> /dev/tcp/loop.test/7; echo ping >&3; head -1 <&3'");
        local.stopped("lookup", "loop.test (127.0.0.1)", rule::LOCAL_ADDRESS);
        assert!(
            ["evil", "proxy api.test", "http://api.test:9", "tcp 127"].iter().all(|it| !far.log().contains(it)),
            "{}",
            far.log()
        );

        let refused = "warning: the proxy in https_proxy refused for";
        wrap(&fixture, flags, "curl -s https://denied.test/")
            .expect(7)
            .says(&format!("{refused} denied.test:443: 403"));
        wrap(&fixture, flags, "curl -s https://api.test:8443/")
            .expect(35)
            .says(&format!("{refused} api.test:8443: 403"));
        fixture.set("http_proxy", "192.0.2.1:3129");
        wrap(&fixture, flags, "curl -sf http://api.test/").expect(22).says("407 Proxy Authentication Required");
        for (proxy, problem) in
            [("http://u:decoy@192.0.2.1:81", "could not be reached"), ("ftp://u:decoy@a", "cannot be used")]
        {
            let failed = wrap(fixture.set("http_proxy", proxy), flags, "curl -s http://api.test/");
            assert!(!format!("{}{}", failed.expect(7).says(problem), failed.report).contains("decoy"));
        }
    });
}

#[test]
fn names_that_share_an_address_in_the_hosts_file_are_told_apart() {
    Far::serve(|far| {
        let fixture = far.client(integration_tests::User::Current);
        let (named, unnamed) = ("curl -sS http://second.example/hello", "curl -sS -K options");
        fixture.write("options", "url = http://second.example/hello").bare(unnamed).prints("hello");
        for (flags, script) in [(&[][..], named), (&["--net", "first.example:80"], unnamed)] {
            fixture.wrap(flags, script).stopped("connect", "second.example:80", integration_tests::rule::NETWORK_SCOPE);
        }
        fixture.wrap(&["--unreachable", "second.example"], named).expect(7);
        fixture
            .planlock(&["learn", "--", "sh", "-c", unnamed])
            .expect(0)
            .says("hello")
            .says("read-only second.example:80");
    });
}
