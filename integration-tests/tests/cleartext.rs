//! Every request of a cleartext connection is checked, against servers in the test's own network namespace.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, Outcome, User, as_each_user, has_programs, in_own_network, rule, wait_until};
use std::process::Child;

const UNREADABLE: &str = "cannot be read";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Gives the test a way to read the server's log.
fn with_server(test: impl FnOnce(&dyn Fn() -> String) + Send) {
    if !has_programs(&["node", "curl"]) {
        return;
    }
    in_own_network(&["192.0.2.1/32"], &[("/etc/hosts", "192.0.2.1 api.test\n")], || {
        let files = Fixture::new(User::Current);
        files.write("server.js", include_str!("programs/cleartext.js")).write("log", "");
        let _server = Server(files.command("node").arg("server.js").spawn().unwrap());
        wait_until("the server is up", || files.read("log").contains("ready"));
        test(&|| files.read("log"));
    });
}

fn wrap(fixture: &Fixture, script: &str) -> Outcome {
    fixture.write("client.sh", script).wrap(&["--net", "api.test:80", "--net", "api.test:81"], "sh client.sh")
}

/// Sends each part on one connection, and waits for a reply to each.
fn sending(parts: &str) -> String {
    format!(
        "python3 - <<'END'\nimport socket\n\
         get = lambda host, more=b'', path=b'/': b'GET %s HTTP/1.1\\r\\nHost: %s\\r\\n%s\\r\\n' % (path, host, more)\n\
         up = lambda to, path=b'/': get(b'api.test', b'Connection: Upgrade\\r\\nUpgrade: %s\\r\\n' % to, path)\n\
         h2 = lambda host: b'PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n' + bytes([0, 0, len(host) + 2, 1, 5, 0, 0, 0, 3, 1, len(host)]) + host\n\
         s = socket.create_connection(('api.test', 80))\n\
         for part in [{parts}]: s.sendall(part); assert s.recv(9999)\nEND"
    )
}

#[test]
fn no_request_for_another_host_is_passed_on() {
    let streams = "node -e \"const c = http2.connect('http://api.test:81'), get = (host, then) => \
        c.request({':authority': host}).resume().on('end', then); get('api.test', () => get('HOST', () => c.close()))\"";
    let cases = [
        "curl -sS --http2-prior-knowledge -H 'Host: HOST' http://api.test:81/".to_owned(),
        streams.to_owned(),
        "curl -sS http://api.test/ --next -H 'Host: HOST' http://api.test/".to_owned(),
        sending("get(b'api.test', b'Content-Length: 2\\r\\n') + b'..' + get(b'HOST')"),
        sending("up(b'h2c'), h2(b'HOST')"),
        sending("up(b'websocket', b'/refuse'), get(b'HOST')"),
    ];
    with_server(|log| {
        for (case, number) in cases.iter().zip(1..) {
            let other = format!("other{number}.test");
            as_each_user(|user| {
                let fixture = Fixture::new(user);
                wrap(&fixture, &case.replace("HOST", &other)).stopped("connect", &other, rule::OTHER_HOST);
                wrap(&fixture, &case.replace("HOST", "api.test")).expect(0);
            });
            assert!(!log().contains(&other), "{case}");
            Fixture::new(User::Current).bare(&case.replace("HOST", &other)).expect(0);
            wait_until("the unconfined request arrives", || log().contains(&other));
        }
    });
}

#[test]
fn what_cannot_be_read_is_not_passed_on() {
    let cases = [
        sending("up(b'websocket', b'/refuse'), b'\\x81unreadable'"),
        sending("get(b'api.test'), get(b'api.test', b'Content-Length: 1\\r\\nTransfer-Encoding: chunked\\r\\n')"),
    ];
    with_server(|log| {
        let fixture = Fixture::new(User::Unprivileged);
        cases.iter().for_each(|case| _ = wrap(&fixture, case).stopped("connect", UNREADABLE, rule::OTHER_HOST));
        assert!(!log().contains("unreadable"));
        wrap(&fixture, &sending("up(b'websocket'), b'\\x81frame', get(b'only.text')")).expect(0);
        cases.iter().for_each(|case| _ = fixture.bare(case).expect(0));
        assert!(log().contains("unreadable"));
    });
}

#[test]
fn bodies_pass_whole_whatever_they_hold() {
    let body = "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n".repeat(200_000);
    let (got, twice) = (format!("got {}", body.len()), "-T body http://api.test/ -T body http://api.test/");
    let cases = [
        (format!("curl -sS -H 'Expect: 100-continue' --expect100-timeout 600 {twice}"), 2),
        (format!("curl -sS -H 'Transfer-Encoding: chunked' {twice}"), 2),
        (format!("curl -sS --http2-prior-knowledge -H 'Long: {}' -T body http://api.test:81/", "~".repeat(30_000)), 1),
    ];
    with_server(|_| {
        let fixture = Fixture::new(User::Unprivileged);
        fixture.write("body", &body);
        for (script, requests) in &cases {
            let outcome = wrap(&fixture, script);
            let host = &outcome.expect(0).prints(&vec![got.as_str(); *requests].join("\n")).report["hosts"][0];
            assert!(host["connections"] == 1 && host["bytesSent"].as_u64() > Some((body.len() * requests) as u64));
        }
    });
}
