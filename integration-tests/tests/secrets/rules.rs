//! A host that has a rule takes only what its rules allow.

use crate::{is_stopped, raw, rules, wrap};
use integration_tests::{KeyedHost, User, as_each_user, rule};

const RULES: [&str; 3] = ["POST api.test/v1/messages", "GET api.test:8443/v2/*/files/**", "read-only api.test/public"];

#[test]
fn a_request_outside_the_rules_is_named_with_the_rule_that_would_allow_it() {
    KeyedHost::serve(|host| {
        as_each_user(|user| {
            let (fixture, flags) = (host.client(user), rules(&RULES));
            let honest = "{curl} -d x {host}/v1/messages; {curl} {host}/v2/@scope%2Fname/files/a/b; curl -sSI -o /dev/null {host}/public";
            wrap(&fixture, &flags, honest).expect(0).prints("{}");
            let script = "{curl} -X DELETE '{host}/v1/messages?id=7'";
            is_stopped(host, &fixture, &flags, script, rule::HTTP_RULES)
                .stopped("request", "DELETE api.test:8443/v1/messages", rule::HTTP_RULES)
                .says("--http 'DELETE api.test/v1/messages'");
            wrap(&fixture, &rules(&["DELETE api.test/v1/messages"]), script).expect(0);
        });
    });
}

#[test]
fn the_path_that_was_judged_is_the_one_that_is_sent() {
    KeyedHost::serve(|host| {
        let (fixture, flags) = (host.client(User::Current), rules(&RULES));
        for version in ["--http1.1", "--http2"] {
            wrap(
                &fixture,
                &flags,
                &format!("curl -sS {version} --path-as-is -d x '{{host}}//x/%2e%2E/v1/./m%65ssages?a=/../b'"),
            )
            .expect(0);
            assert!(host.take_requests().ends_with(" POST /v1/messages?a=/../b \n"));
        }
        let ambiguous = "servers would disagree on where this path leads";
        for (rest, rule) in [
            ("{host}/v2/a/files/../../../admin", rule::HTTP_RULES),
            ("{host}/v2/a/b/files/c", rule::HTTP_RULES),
            ("{host}/v2/a/files/..%2F..%2Fadmin", ambiguous),
            ("'{host}/v2/a/files/..;/admin'", ambiguous),
            ("{host}/public -H 'X-HTTP-Method-Override: DELETE'", rule::HTTP_RULES),
            ("{host}/public -H 'X-Original-URL: /admin'", "a header asks the host to take the request for another"),
        ] {
            is_stopped(host, &fixture, &flags, &format!("curl -sS --path-as-is {rest}"), rule);
        }
    });
}

#[test]
fn no_other_way_to_the_host_escapes_its_rules() {
    KeyedHost::serve(|host| {
        let fixture = host.client(User::Current);
        let flags = [rules(&RULES), vec!["--net", "api.test:8081", "--net", "cdn.test:8081", "--net", "cdn.test:8443"]]
            .concat();
        let other_host = rule::OTHER_HOST.replace("api.test", "cdn.test");
        let second_request = "getent hosts api.test; python3 -c 'import socket; s = socket.create_connection((\"cdn.test\", 8081))
s.sendall(b\"GE\"); __import__(\"time\").sleep(1.3); s.sendall(b\"T /x HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n\"); s.recv(9)'";
        for (script, rule) in [
            ("curl -sS -d x http://api.test:8081/public", rule::HTTP_RULES),
            ("curl -sS -H 'Host: cdn.test' {host}/public", rule::OTHER_HOST),
            ("curl -sS --http1.1 -H 'Host: cdn.test' {host}/public", rule::OTHER_HOST),
            ("curl -sS --http1.1 --request-target https://cdn.test/public {host}/", rule::OTHER_HOST),
            (second_request, &other_host),
        ] {
            is_stopped(host, &fixture, &flags, script, rule);
        }
        for name in ["localhost", "127.0.0.1"] {
            let flags = ["--net", "localhost:8443", "--http", "read-only localhost:8443"];
            wrap(&fixture, &flags, &format!("curl -sS https://{name}:8443/public")).expect(0).prints("public");
            is_stopped(host, &fixture, &flags, &format!("curl -sS -d x https://{name}:8443/public"), rule::HTTP_RULES);
        }
        wrap(&fixture, &["--net", "api.test", "--http", "read-only api.test:8443"], "true")
            .says("api.test:443 takes any request");
        let speaks_first = "bash -c 'head -1 < /dev/tcp/api.test/7'";
        wrap(&fixture, &["--net", "api.test:7"], speaks_first).expect(77).says("give them a port, as in host:443");
        let with_port = ["--net", "api.test:7", "--net", "api.test", "--http", "read-only api.test:443"];
        fixture
            .wrap(&with_port, &format!("{speaks_first}; curl -sS https://api.test/hello"))
            .expect(0)
            .prints("hello\nhello");
    });
}

#[test]
fn ambiguous_framing_tunnels_and_other_upgrades_are_refused() {
    let framing = "the request is malformed, or its length is ambiguous";
    let post = |headers: &str| format!(r"POST /v1/messages HTTP/1.1\r\nHost: api.test\r\n{headers}\r\n\r\n0\r\n\r\n");
    KeyedHost::serve(|host| {
        let (fixture, flags) = (host.client(User::Current), rules(&RULES));
        wrap(&fixture, &flags, &raw(&post("Transfer-Encoding: chunked"))).expect(0).says("HTTP/1.1 401");
        // Node refuses these itself, so the bare command shows only that they get as far as the host.
        for headers in [
            r"Transfer-Encoding: chunked\r\nContent-Length: 5",
            r"Content-Length: 5\r\nTransfer-Encoding: chunked",
            r"Content-Length: 5\r\nContent-Length: 0",
            r"Transfer-Encoding : chunked",
        ] {
            host.take_requests();
            wrap(&fixture, &flags, &raw(&post(headers))).stopped_by(framing);
            assert_eq!(host.take_requests(), "");
            fixture.bare(&raw(&post(headers))).expect(0);
        }
        let tunnel =
            raw(r"CONNECT api.test:22 HTTP/1.1\r\nHost: api.test\r\n\r\n").replace("settimeout(5)", "settimeout(1)");
        is_stopped(host, &fixture, &flags, &tunnel, "a host with a secret or a rule takes no CONNECT");
        let upgrade = |to: &str| {
            raw(&format!(r"GET /public HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: {to}\r\n\r\n"))
        };
        is_stopped(
            host,
            &fixture,
            &flags,
            &upgrade("h2c"),
            "a host with a secret or a rule takes no upgrade but to a WebSocket",
        );
        is_stopped(host, &fixture, &flags, &upgrade("websocket"), rule::HTTP_RULES);
        wrap(&fixture, &rules(&["GET api.test/public"]), &upgrade("websocket")).expect(0).says("HTTP/1.1 101");
    });
}

#[test]
fn a_request_that_is_sent_as_the_step_ends_is_still_judged() {
    let parting = raw(r"PUT /x HTTP/1.1\r\nHost: api.test\r\n\r\n")
        .replace("print(s.recv(999)", "__import__(\"os\")._exit(0); print(s");
    KeyedHost::serve(|host| {
        (0..5)
            .for_each(|_| _ = wrap(&host.client(User::Current), &rules(&RULES), &parting).stopped_by(rule::HTTP_RULES));
    });
}
