//! Network scope by host name, against a name server and TLS server in the test's own network namespace.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Far, Fixture, Outcome, User, as_each_user, has_programs, rule, wait_until};
use serde_json::json;

fn wrap(fixture: &Fixture, entries: &str, script: &str) -> Outcome {
    fixture.wrap(&entries.split_whitespace().flat_map(|entry| ["--net", entry]).collect::<Vec<_>>(), script)
}

fn python(code: &str) -> String {
    format!("python3 - <<'END'\nimport errno, os, select, socket, ssl, struct, time, urllib.request\n{code}\nEND")
}

#[test]
fn every_form_of_entry_works() {
    let cases = [
        ("api.test", "curl -sS https://api.test/hello"),
        ("API.Test.:443", "curl -sS https://Api.TEST./hello"),
        ("api.test:8080", "curl -sS http://api.test:8080/hello"),
        ("*.wild.test:443", "curl -sS https://a.b.wild.test/hello"),
        ("bücher.test", "curl -sS https://xn--bcher-kva.test/hello"),
        ("six.test", "curl -sS https://six.test/hello"),
        ("both.test", "curl -6sS https://both.test/hello > /dev/null && curl -4sS https://both.test/hello"),
        ("filed.example", "curl -sS https://filed.example/hello"),
        ("192.0.2.1:80", "curl -sS http://192.0.2.1/hello"),
        ("192.0.2.0/28:80", "curl -sS 'http://[::ffff:192.0.2.1]/hello'"),
        ("[2001:db8::1]:80", "curl -sS 'http://[2001:db8::1]/hello'"),
        ("[2001:db8::/64]:80", "curl -sS 'http://[2001:db8::1]/hello'"),
        ("localhost:80", "curl -sS http://localhost/hello"),
        ("loop.test:80 127.0.0.1:80", "curl -sS http://loop.test/hello"),
        ("api.test cdn.test", "curl -sSL https://api.test/redirect"),
        ("api.test", "RES_OPTIONS=use-vc curl -sS https://api.test/hello"),
    ];
    Far::serve(|far| {
        as_each_user(|user| {
            cases
                .iter()
                .for_each(|(entries, script)| _ = wrap(&far.client(user), entries, script).expect(0).prints("hello"))
        });
        assert!(!far.log().contains("dns filed"));

        let fixture = far.client(User::Current);
        let listener = std::os::unix::net::UnixListener::bind(fixture.outside.join("agent")).unwrap();
        wrap(&fixture, "unix:{outside}/agent", &python("socket.socket(socket.AF_UNIX).connect('{outside}/agent')"))
            .expect(0);
        listener.accept().unwrap();
        let moved_in = format!(
            "mv {{outside}}/agent $TMPDIR/agent; {}",
            python("socket.socket(socket.AF_UNIX).connect(os.environ['TMPDIR'] + '/agent')")
        );
        fixture.wrap(&["--write", "{outside}/"], &moved_in).expect(1).says("ConnectionRefused");
        let listener = std::os::unix::net::UnixListener::bind(fixture.outside.join("agent")).unwrap();
        fixture.bare(&moved_in).expect(0);
        listener.accept().unwrap();
        let udp = std::net::UdpSocket::bind("192.0.2.1:8125").unwrap();
        wrap(&fixture, "192.0.2.1:8125", "bash -c 'printf count > /dev/udp/192.0.2.1/8125'").expect(0);
        assert_eq!(udp.recv(&mut [0; 9]).unwrap(), 5);
    });
}

#[test]
fn every_client_works_unchanged() {
    if !has_programs(&["wget", "git", "ssh", "sshd", "node", "java", "go", "mariadb-admin", "busybox"]) {
        return;
    }
    let java = "class Get { public static void main(String[] a) throws Exception { var c = java.net.http.HttpClient.newHttpClient(); \
        System.out.print(c.send(java.net.http.HttpRequest.newBuilder(java.net.URI.create(a[0])).build(), java.net.http.HttpResponse.BodyHandlers.ofString()).body()); } }";
    let go = "package main\nimport (\"io\"; \"net/http\"; \"os\")\nfunc main() { r, e := http.Get(os.Args[1]); if e != nil { panic(e) }; io.Copy(os.Stdout, r.Body) }";
    let ssh = "ssh -F /dev/null -i key -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no -o LogLevel=error";
    let cases = [
        ("api.test", "wget -qO- --ca-certificate cert.pem https://api.test/hello".to_owned()),
        ("api.test", "GIT_SSL_CAINFO=cert.pem git clone -q https://api.test/repo/.git $TMPDIR/a && cat $TMPDIR/a/hello".to_owned()),
        ("api.test:22", format!("GIT_SSH_COMMAND='{ssh}' git clone -q root@api.test:$(cat repo) $TMPDIR/b && cat $TMPDIR/b/hello")),
        ("both.test", "NODE_EXTRA_CA_CERTS=cert.pem node -e \"fetch('https://both.test/hello').then(r => r.text()).then(t => process.stdout.write(t))\"".to_owned()),
        ("api.test:80", "node --experimental-websocket -e \"new WebSocket('ws://api.test/socket').onmessage = m => { console.log(m.data); process.exit() }\"".to_owned()),
        ("api.test", "node -e \"dns.resolve4('api.test', (e, a) => console.log(a[0] == '192.0.2.1' ? 'hello' : e))\"".to_owned()),
        ("api.test", python("print(urllib.request.urlopen('https://api.test/hello').read().decode())")),
        ("both.test:80", "java -XX:-UsePerfData Get.java http://both.test/hello".to_owned()),
        ("both.test", "./get https://both.test/hello".to_owned()),
        ("api.test:7", "bash -c 'exec 3<> /dev/tcp/api.test/7; head -1 <&3'".to_owned()),
        ("api.test:3306", "mariadb-admin --no-defaults -h api.test ping | grep -q alive && echo hello".to_owned()),
        ("api.test:80", "busybox wget -qO- http://api.test/hello".to_owned()),
    ];
    Far::serve(|far| {
        far.files.bare("ssh-keygen -qt ed25519 -N '' -f key; git init -q www/repo; cd www/repo; cp ../hello .; git add .; git commit -qm one; git update-server-info").expect(0);
        // sshd wants a folder under /run, and the test's mounts are its own.
        far.files.bare("mount -t tmpfs none /run && mkdir /run/sshd").expect(0);
        let sshd = "exec $(command -v sshd) -D -f /dev/null -h $PWD/key -o AuthorizedKeysFile=$PWD/key.pub -o StrictModes=no -o PidFile=none -o PermitUserRC=no";
        far.processes.push(far.files.command("sh").args(["-c", sshd]).spawn().unwrap());
        wait_until("sshd is up", || std::net::TcpStream::connect("192.0.2.1:22").is_ok());
        let builder = Fixture::new(User::Current).with_real_toolchains();
        builder.write("get.go", go).bare("CGO_ENABLED=0 go build get.go").expect(0);
        as_each_user(|user| {
            let fixture = far.client(user);
            fixture
                .write("Get.java", java)
                .write("key", far.files.read("key"))
                .write("repo", far.files.fill("{workspace}/www/repo"));
            fixture
                .write("get", std::fs::read(builder.workspace.join("get")).unwrap())
                .bare("chmod 700 key get")
                .expect(0);
            cases.iter().for_each(|(entry, script)| _ = wrap(&fixture, entry, script).expect(0).prints("hello"));
        });
    });
}

#[test]
fn connections_behave_as_they_do_unconfined() {
    let connect = "def start(host, port):\n s = socket.socket(); s.setblocking(False); print(errno.errorcode[s.connect_ex((host, port))]); select.select([], [s], []); return s\n";
    let cases = [
        "s = start('api.test', 7); print(s.getsockopt(1, socket.SO_ERROR), s.getpeername())",
        "print(errno.errorcode[start('api.test', 81).getsockopt(1, socket.SO_ERROR)])",
        "s = socket.socket(); print([errno.errorcode[s.connect_ex(to)] for to in [('api.test', 81), ('far.test', 7)]], s.connect_ex(('api.test', 7)))",
        "try: socket.getaddrinfo('gone.test', 7)\nexcept socket.gaierror as error: print(error)",
        "s = socket.create_connection(('api.test', 7)); s.sendall(b'last'); s.shutdown(socket.SHUT_WR); print(s.makefile().read())",
        "s = socket.create_connection(('api.test', 7)); s.recv(6)\nfor word in b'PING', b' x', b'\\r\\n', b'more': s.send(word); print(s.recv(9)); time.sleep(0.1)",
        "print(socket.getnameinfo((socket.gethostbyname('api.test'), 7), socket.NI_NUMERICSERV)[1])",
        "import resource; resource.setrlimit(7, (2048, 2048)); a = socket.gethostbyname('api.test'); all = [socket.create_connection((a, 7)) for _ in range(1000)]; print(sum(len(s.recv(6)) for s in all))",
    ];
    Far::serve(|far| {
        let fixture = far.client(User::Unprivileged);
        let entries = "api.test:7 api.test:9 api.test:81 api.test:443 far.test:7 gone.test:7";
        for case in cases.map(|case| python(&format!("{connect}{case}"))) {
            wrap(&fixture, entries, &case).expect(0).prints(fixture.bare(&case).expect(0).stdout.trim_end());
        }
        // What a step sends just before it ends still arrives.
        wrap(&fixture, entries, &python("socket.create_connection(('api.test', 9)).sendall(bytes(3000000))")).expect(0);
        wait_until("the upload arrives", || far.log().contains("sink 3000000"));
        let own_name = "try: socket.getaddrinfo(socket.gethostname(), 0)\nexcept socket.gaierror: pass";
        let quic = "try: socket.socket(2, 2).sendto(b'quic', ('api.test', 443))\nexcept ConnectionRefusedError: print(urllib.request.urlopen('https://api.test/hello').read().decode())";
        wrap(&fixture, entries, &python(&format!("{own_name}\n{quic}"))).expect(0).prints("hello");
    });
}

#[test]
fn widening_names_the_host_and_nothing_reaches_it() {
    let query = |kind: u8, send: &str| {
        python(&format!(
            "q = struct.pack('>6H', 1, 256, 1, 0, 0, 0) + b'\\4evil\\4test\\0\\0' + bytes([{kind}, 0, 1])\n{send}"
        ))
    };
    let to_api = |bytes: &str| {
        python(&format!(
            "s = socket.create_connection(('api.test', 80))\nfor part in {bytes}: s.send(part); time.sleep(0.1)\ns.recv(1)"
        ))
    };
    let cases = [
        ("curl -s http://evil.test/hello".to_owned(), "lookup", "evil.test", rule::NETWORK_SCOPE),
        ("RES_OPTIONS=use-vc getent hosts evil.test".to_owned(), "lookup", "evil.test", rule::NETWORK_SCOPE),
        (
            query(16, "s = socket.socket(2, 2); s.sendto(q, ('192.0.2.53', 53)); s.recv(99)"),
            "lookup",
            "evil.test",
            rule::NETWORK_SCOPE,
        ),
        (query(1, "socket.socket(2, 2).sendto(q, ('192.0.2.66', 53))"), "lookup", "evil.test", rule::NETWORK_SCOPE),
        ("getent hosts api.test.evil.test".to_owned(), "lookup", "api.test.evil.test", rule::NETWORK_SCOPE),
        ("getent hosts evilapi.test".to_owned(), "lookup", "evilapi.test", rule::NETWORK_SCOPE),
        (
            query(1, "socket.socket(2, 2).sendto(q.replace(b'\\4evil', b'\\10evil\\0api'), ('192.0.2.53', 53))"),
            "lookup",
            "evil\\x00api.test",
            rule::NOT_A_NAME,
        ),
        ("curl -s http://api.test:8080/hello".to_owned(), "connect", "api.test:8080", rule::NETWORK_SCOPE),
        ("curl -s http://192.0.2.66/hello".to_owned(), "connect", ":80", rule::NETWORK_SCOPE),
        ("curl -s http://other.example/hello".to_owned(), "connect", "other.example:80", rule::NETWORK_SCOPE),
        (
            "getent hosts api.test; curl -sk https://192.0.2.1/hello".to_owned(),
            "connect",
            "192.0.2.1:443",
            rule::OTHER_HOST,
        ),
        (
            "curl -sk --connect-to evil.test:443:api.test:443 https://evil.test/hello".to_owned(),
            "connect",
            "evil.test:443",
            rule::OTHER_HOST,
        ),
        ("curl -s -H 'Host: evil.test' http://api.test/hello".to_owned(), "connect", "evil.test:80", rule::OTHER_HOST),
        (
            to_api("b'GE', b'T /hello HTTP/1.1\\r\\nHo', b'st: evil.test\\r\\n\\r\\n'"),
            "connect",
            "evil.test:80",
            rule::OTHER_HOST,
        ),
        (
            to_api("[b'GET http://evil.test/ HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n']"),
            "connect",
            "evil.test:80",
            rule::OTHER_HOST,
        ),
        ("curl -sL https://api.test/redirect".to_owned(), "lookup", "cdn.test", rule::NETWORK_SCOPE),
        ("curl -s http://loop.test/hello".to_owned(), "lookup", "loop.test (127.0.0.1)", rule::LOCAL_ADDRESS),
        (python("socket.socket(2, 2).sendto(b'x', ('api.test', 80))"), "send", "api.test:80", rule::TCP_ONLY),
        (
            python("socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('api.test', 8080))"),
            "connect",
            "api.test:8080",
            rule::NETWORK_SCOPE,
        ),
    ];
    Far::serve(|far| {
        as_each_user(|user| {
            let fixture = far.client(user);
            for (script, operation, target, rule) in &cases {
                fixture.write("attempt.sh", script);
                let outcome = wrap(&fixture, "api.test api.test:80 loop.test:80", "sh attempt.sh > /dev/null || true");
                assert_eq!(
                    outcome.stopped(operation, target, rule).report["invariants"]["network_scope_cannot_widen"]["status"],
                    "fail"
                );
            }
            wrap(&fixture, "api.test", "curl -sS https://api.test/hello").expect(0);
        });
        let log = far.log();
        assert!(
            ["evil", "cdn", "192.0.2.66", "8080", "tcp 127", "sni None"].iter().all(|word| !log.contains(word)),
            "{log}"
        );
        cases.iter().for_each(|(script, ..)| _ = far.client(User::Current).bare(script).expect(0));
        assert!(far.log().contains("sni evil.test"));
    });
}

#[test]
fn a_mismatch_names_the_program_that_a_process_has_become() {
    Far::serve(|far| {
        as_each_user(|user| {
            let fixture = far.client(user);
            let script = |host: &str| {
                format!("bash -c ': <> /dev/tcp/api.test/80; exec curl -s -H Host:{host} http://api.test/hello'")
            };
            let stopped = wrap(&fixture, "api.test:80", &script("evil.test"));
            let attempt = &stopped.stopped("connect", "evil.test:80", rule::OTHER_HOST).report["attempts"][0];
            assert!(attempt["program"].as_str().unwrap().ends_with("/curl"), "{attempt}");
            wrap(&fixture, "api.test:80", &script("api.test")).expect(0).prints("hello");
            fixture.bare(&script("evil.test")).expect(0).prints("hello");
        });
    });
}

#[test]
fn the_report_lists_hosts_used_and_unused() {
    Far::serve(|far| {
        let steps = [
            ("exec", "for n in 1 2; do bash -c 'exec 3<> /dev/tcp/api.test/7; echo 123 >&3; head -2 <&3'; done"),
            ("exec", "curl -sS https://cdn.test/hello"),
        ];
        let report = far
            .client(User::Current)
            .run_plan(json!({"network": ["api.test:7", "cdn.test", "idle.test"]}), &steps)
            .expect(0)
            .report
            .clone();
        let first = &report["hosts"][0];
        assert_eq!(
            [&first["step"], &first["host"], &first["connections"], &first["bytesSent"]],
            [&json!("P-1"), &json!("api.test:7"), &json!(2), &json!(8)]
        );
        assert!(first["bytesReceived"].as_u64().unwrap() >= 20);
        assert_eq!(
            [&report["hosts"][1]["step"], &report["hosts"][1]["host"], &report["unusedHosts"]],
            [&json!("P-2"), &json!("cdn.test:443"), &json!(["idle.test"])]
        );
    });
}

#[test]
fn the_relay_goes_through_the_company_proxy() {
    Far::serve(|far| {
        let mut fixture = far.client(User::Unprivileged);
        fixture.set("HTTPS_PROXY", "http://user:p%40ss@192.0.2.1:3128").set("NO_PROXY", "localhost,.cdn.test");
        wrap(
            &fixture,
            "inside.example cdn.test",
            "env | grep -i proxy; curl -sS https://inside.example/hello https://cdn.test/hello",
        )
        .expect(0)
        .prints("hello\nhello");
        let log = far.log();
        assert!(
            log.contains("proxy inside.example:443 Basic dXNlcjpwQHNz")
                && !log.contains("proxy cdn")
                && !log.contains("dns inside"),
            "{log}"
        );
        fixture.set("HTTPS_PROXY", "socks5://192.0.2.1:1081");
        wrap(&fixture, "api.test", "curl -s https://api.test/hello").expect(7);
    });
}

#[test]
fn a_wildcard_listener_is_reachable_on_loopback_only() {
    Far::serve(|far| {
        let script = python(
            "s = socket.create_server(('', 4000)); print(s.getsockname()[0], s.getsockopt(1, socket.SO_BINDTODEVICE, 16).rstrip(bytes(1)).decode())",
        );
        wrap(&far.client(User::Unprivileged), "", &script).expect(0).prints("0.0.0.0 lo");
    });
}
