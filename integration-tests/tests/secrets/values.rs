//! Where a secret's value goes, and where it never does.

use crate::{GRANTED, filled, wrap};
use integration_tests::{Fixture, KEY, KeyedHost, Outcome, User, as_each_user, rule};
use serde_json::json;

#[test]
fn the_host_gets_the_value_and_the_step_a_placeholder() {
    let script = r#"echo $KEY; {curl} {host}/whoami?page=1; curl -sS --http1.1 -H "X-Api-Key: $KEY" {host}/whoami
        curl -sS -u "me:$KEY" {host}/whoami; curl -sS -u "$KEY:" {host}/whoami; curl -sS {host}/public"#;
    KeyedHost::serve(|host| {
        as_each_user(|user| {
            let outcome = wrap(&host.client(user), &[], script);
            let (placeholder, rest) = outcome.expect(0).stdout.split_once('\n').unwrap();
            assert!(placeholder.starts_with("sk-ant-api03-planlock") && placeholder.len() == KEY.len(), "{outcome}");
            assert_eq!([rest, &outcome.stderr], [&("signed in\n".repeat(4) + "public\n"), ""]);
            let lines = ["2.0 GET /whoami?page=1 K", "1.1 GET /whoami K", "2.0 GET /whoami me:K", "2.0 GET /whoami K:"];
            assert_eq!(host.take_requests(), lines.join("\n").replace('K', KEY) + "\n2.0 GET /public \n");
            let row = |path, secrets, count| {
                json!({"step": "P-1", "host": "api.test:8443", "method": "GET", "path": path, "status": 200,
                       "secrets": secrets, "count": count})
            };
            assert_eq!(
                outcome.report["requests"],
                json!([row("/public", json!([]), 1), row("/whoami", json!(["KEY"]), 4)])
            );
        });
    });
}

#[test]
fn the_value_is_in_no_memory_file_record_or_log() {
    let script = r#"{curl} {host}/whoami; env; cat /proc/$$/cmdline /proc/$PPID/cmdline ~/.npmrc; echo "$1"
        python3 -c '
import re, sys
with open("/proc/self/mem", "rb", 0) as memory:
    for start, end in re.findall(r"(\w+)-(\w+) rw", open("/proc/self/maps").read()):
        memory.seek(int(start, 16)); sys.stdout.buffer.write(memory.read(int(end, 16) - int(start, 16)))' > memory"#;
    KeyedHost::serve(|host| {
        as_each_user(|user| {
            let mut fixture = host.client(user);
            fixture
                .set("COPY", format!("x{KEY}"))
                .set("NODE_OPTIONS", format!("--title={KEY}"))
                .set("PLANLOCK_LOG", "trace");
            fixture.write(fixture.home.join(".npmrc"), format!("//api.test:8443/:_authToken={KEY}\n"));
            let flags = [&["wrap", "--env", "COPY", "--profile", "node", "--write", "memory"], &GRANTED[..]].concat();
            let outcome = fixture.reporting(&flags, &["--", "sh", "-c", &filled(script), "sh", KEY]);
            outcome
                .expect(0)
                .says("signed in")
                .says("COPY=xsk-ant-api03-planlock")
                .says("_authToken=sk-ant-api03-planlock");
            assert!(!format!("{}{}", outcome.stdout, outcome.stderr).contains(KEY), "{outcome}");
            fixture
                .bare(r#"grep -c planlock memory > /dev/null && grep -rl "$KEY" .. | sed 's,.*/,,'"#)
                .prints(".npmrc");

            fixture.environment.remove(std::ffi::OsStr::new("PLANLOCK_LOG"));
            for file in
                ["$PPID/environ", "$PPID/mem", "$PPID/task/$PPID/environ", "$(cut -d' ' -f4 /proc/$PPID/stat)/environ"]
            {
                assert_eq!(wrap(&fixture, &[], &format!("cat /proc/{file}")).stdout, "");
            }
            fixture.bare("cat /proc/$$/environ").says(KEY);
        });
    });
}

#[test]
fn an_echo_comes_back_as_the_placeholder() {
    let echoes = [
        "{curl} {host}/echo | cut -c8-",
        "{curl} -D- -o /dev/null {host}/echo | tr -d '\\r' | sed -n 's/x-echo: //p'",
        "curl -sS -u $KEY: {host}/echo | cut -c7- | base64 -d | tr : '\\n'",
        "{curl} --compressed {host}/echo/gzip",
        "for part in 1-19 20-20 21-30 -16 50-; do {curl} -f -r $part {host}/echo/part; done | tr '>' '\\n'",
        "{curl} --compressed {host}/echo/deflate",
        "{curl} {host}/echo/slowly",
        "{curl} --http1.1 {host}/echo/slowly",
        "{curl} -D- -o /dev/null {host}/trailers | tr -d '\\r' | sed -n 's/x-status: done //p'",
    ];
    KeyedHost::serve(|host| {
        let (fixture, script) = (host.client(User::Current), format!("echo $KEY; {}", echoes.join("; ")));
        fixture.bare(&filled(&script)).prints([KEY; 10].join("\n").as_str());
        let outcome = wrap(&fixture, &[], &script);
        outcome.expect(0).prints(&[outcome.stdout.lines().next().unwrap(); 10].join("\n"));

        let named = "for version in --http1.1 --http2; do {curl} $version -i {host}/echo/name; done | grep -c yes";
        fixture.bare(&filled(named)).prints("2");
        wrap(&fixture, &[], named).prints("0");
        wrap(&fixture, &[], "{curl} {host}/echo/base64 | base64 -d").expect(0).says("planlock");
        wrap(&fixture, &[], "{curl} {host}/echo/gzip | gunzip").prints("").says("was cut off");
        wrap(&fixture, &[], "{curl} -o /dev/null -w '%{http_code}' {host}/echo/br").prints("502").says("was withheld");
        let sum = host.far.files.bare("seq 99999 | gzip | tee www/archive.gz | cksum").stdout;
        wrap(&fixture, &[], "{curl} {host}/archive | cksum").prints(sum.trim_end());
    });
}

#[test]
fn the_value_goes_only_to_its_own_host_over_verified_tls_and_in_headers() {
    KeyedHost::serve(|host| {
        let fixture = host.client(User::Current);
        let others = ["--net", "cdn.test:8443", "--net", "api.test:8081", "--http", "read-only cdn.test"];
        let script = r#"{curl} https://cdn.test:8443/whoami; {curl} http://api.test:8081/whoami; curl -sS {host}/whoami?key=$KEY
            [ "$({curl} -d $KEY {host}/upload)" = "$(printf %s $KEY | sha256sum | cut -d' ' -f1)" ] && echo body
            curl -sS -A $KEY {host}/headers | grep -c $KEY"#;
        wrap(&fixture, &others, script)
            .prints("who are you?\nwho are you?\nwho are you?\nbody\n1")
            .says("api.test:8081 got the placeholder of KEY: the value is sent over TLS only")
            .says("in headers only, and not in a URL");
        assert_eq!(host.take_requests().matches(KEY).count(), 1);

        // The certificate is not for this name.
        let flags = ["--net", "wrong.test:8443", "--secret", "KEY@wrong.test"];
        wrap(&fixture, &flags, "{curl} -k https://wrong.test:8443/whoami")
            .expect(35)
            .says("its certificate is for another name");
        fixture.write(fixture.home.join("company.pem"), "");
        wrap(&fixture, &[], "{curl} -k {host}/whoami").expect(35).says("name that file in planlock's SSL_CERT_FILE");
        assert_eq!(host.take_requests(), "");
        fixture.bare(&filled("{curl} -k {host}/whoami")).prints("signed in");
    });
}

#[test]
fn the_users_own_settings_sign_in_with_placeholders_and_a_file_with_the_value_is_named() {
    KeyedHost::serve(|host| {
        let fixture = host.client(User::Unprivileged);
        let settings =
            "echo machine cdn.test login a password hunter22 machine api.test login me password $KEY > ~/.netrc
            echo //api.test:8443/:_auth=$(printf me:$KEY | base64 -w0) > ~/.npmrc; echo OWN=$KEY > .env";
        fixture.bare(settings).expect(0);
        let script = r#"curl -sSn {host}/whoami; curl -sS -H "Authorization: Basic $(sed 's/.*_auth=//' ~/.npmrc)" {host}/whoami
            cat ~/.netrc; sed 's/.*_auth=//' ~/.npmrc | base64 -d"#;
        let outcome = wrap(&fixture, &["--profile", "node", "--mask", ".env"], script);
        assert!(
            !outcome.expect(0).says("signed in\nsigned in\n").stdout.contains("hunter22") && outcome.stderr.is_empty()
        );
        wrap(&fixture, &[], r#". ./.env; curl -sS -H "x-api-key: $OWN" {host}/whoami"#)
            .expect(0)
            .prints("signed in")
            .says(".env holds the value of KEY")
            .says("had the value of KEY itself");
    });
}

#[test]
fn a_step_without_the_secret_has_no_placeholder_and_no_other_key() {
    KeyedHost::serve(|host| {
        let fixture = host.client(User::Current);
        let scope = json!({"network": ["api.test:8443"], "secrets": [{"env": "KEY", "hosts": ["api.test"]}]});
        let saved =
            filled(r#"echo ${KEY-unset}; curl -fsS -H "Authorization: Bearer $(cat $TMPDIR/key)" {host}/whoami"#);
        let mut plan = fixture
            .plan(scope, &[("exec", &filled("echo $KEY > $TMPDIR/key; {curl} {host}/whoami")), ("exec", &saved)]);
        plan["plan"][1]["scope"] = json!({"secrets": []});
        let outcome = fixture.save_plan(&plan).approve().reporting(&["run", "plan.json"], &[]);
        outcome.stopped_by(rule::FOREIGN_KEY).prints("signed in\nunset");
        fixture.planlock(&["report", "run_1"]).says("[P-1] GET api.test:8443/whoami: 200, with KEY");
        for format in ["markdown", "html"] {
            fixture.planlock(&["report", "run_1", "--format", format]).says("Requests").says("whoami");
        }
    });
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let cases: [(&str, &[&str], &str); 9] = [
        ("", &[], "the secret KEY is empty"),
        ("abc", &[], "the secret KEY is under 6 bytes"),
        ("two\nlines", &[], "the secret KEY holds a line end"),
        (KEY, &["--secret", "OTHER@api.test"], "the secret OTHER is not set"),
        (KEY, &["--secret", KEY], "--secret has no @HOST"),
        (KEY, &["--secret", "KEY@cdn.test"], "cdn.test is not in network"),
        (KEY, &["--env", "KEY"], "KEY is in env too"),
        (KEY, &["--http", "GET api.test:443/"], "api.test:443 is not in network"),
        (KEY, &["--http", "get api.test/"], "a method in capitals"),
    ];
    let mut fixture = Fixture::new(User::Current);
    for (value, flags, error) in cases {
        wrap(fixture.set("KEY", value), flags, "echo ran").expect(2).prints("").says(error);
    }
    wrap(fixture.set("KEY", format!("{KEY}\r\n")), &[], "echo ${#KEY}").expect(0).prints(&KEY.len().to_string());
    fixture.plan(
        json!({"network": ["api.test"], "secrets": [{"env": "UNSET", "hosts": ["api.test"]}]}),
        &[("exec", "echo ran")],
    );
    let run: Outcome = fixture.approve().planlock(&["run", "plan.json"]);
    run.expect(2).prints("").says("the secret UNSET is not set");
}
