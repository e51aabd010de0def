//! Real clients work unchanged, and never hold the key.

use crate::{is_stopped, wrap};
use integration_tests::{Fixture, KEY, KeyedHost, User, as_each_user, has_programs, rule};
use serde_json::json;

const READ_ONLY: [&str; 2] = ["--http", "read-only api.test"];
/// Debian's own, which has requests and httpx.
const PYTHON: &str = "/usr/bin/python3";

fn signs_in(fixture: &Fixture, flags: &[&str], script: &str) {
    let outcome = wrap(fixture, &[&READ_ONLY, flags].concat(), script);
    assert!(!outcome.expect(0).prints("signed in").stderr.contains("planlock: warning"), "{outcome}");
}

#[test]
fn runtimes_trust_the_runs_authority() {
    if !has_programs(&["bun"]) {
        return;
    }
    let fetch = r#"fetch("{host}/whoami", {headers: {"x-api-key": process.env.KEY}}).then((it) => it.text()).then(console.log)"#;
    let python = |code: &str| {
        format!(
            "{PYTHON} -c 'import os; url, headers = \"{{host}}/whoami\", {{\"x-api-key\": os.environ[\"KEY\"]}}; {code}'"
        )
    };
    KeyedHost::serve(|host| {
        let fixture = host.client(User::Unprivileged);
        signs_in(&fixture, &["--profile", "node"], &format!("node -e '{fetch}'"));
        signs_in(&fixture, &["--profile", "bun"], &format!("bun -e '{fetch}'"));
        // This one reads the system's bundle, whatever the variables say.
        signs_in(&fixture, &[], "env -i KEY=$KEY /usr/bin/curl -sS -u me:$KEY {host}/whoami");
        signs_in(&fixture, &["--reads", "block"], "{curl} {host}/whoami");
        for code in [
            "import ssl, urllib.request as u; c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT; \
             print(u.urlopen(u.Request(url, headers=headers), context=c).read().decode())",
            "import requests; print(requests.get(url, headers=headers).text)",
            "import httpx; print(httpx.get(url, headers=headers).text)",
        ] {
            signs_in(&fixture, &["--profile", "python"], &python(code));
        }
    });
}

#[test]
fn java_trusts_it() {
    let program = r#"import java.net.http.*;
        class Get { public static void main(String[] url) throws Exception {
            var request = HttpRequest.newBuilder(java.net.URI.create(url[0])).header("x-api-key", System.getenv("KEY"));
            System.out.print(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
        } }"#;
    if has_programs(&["java"]) {
        KeyedHost::serve(|host| {
            let fixture = host.client(User::Unprivileged);
            signs_in(fixture.write("Get.java", program), &["--profile", "java"], "java Get.java {host}/whoami");
            assert_eq!(host.take_requests(), format!("2.0 GET /whoami {KEY}\n"));
        });
    }
}

#[test]
fn go_downloads_a_module() {
    if has_programs(&["go"]) {
        KeyedHost::serve(|host| {
            host.far.files.write("www/go/example.test/m/@v/list", "v1.0.0\n");
            host.far.files.write("www/go/example.test/m/@v/v1.0.0.info", r#"{"Version": "v1.0.0"}"#);
            host.far.files.write("www/go/example.test/m/@v/v1.0.0.mod", "module example.test/m\n");
            let script = "GOSUMDB=off GOPROXY=https://me:$KEY@api.test:8443/go go list -m example.test/m@latest";
            let flags = [&READ_ONLY[..], &["--profile", "go"]].concat();
            wrap(&host.client(User::Unprivileged), &flags, script).expect(0).prints("example.test/m v1.0.0");
        });
    }
}

#[test]
fn npm_installs_from_a_private_registry_and_cannot_publish() {
    if !has_programs(&["npm"]) {
        return;
    }
    KeyedHost::serve(|host| {
        let files = &host.far.files;
        files.write(
            "package/package.json",
            r#"{"name": "@team/kit", "version": "1.0.0", "scripts": {"postinstall": "env > seen"}}"#,
        );
        files.bare("mkdir -p www/npm/@team; tar czf www/npm/kit.tgz package").expect(0);
        let version = json!({"name": "@team/kit", "version": "1.0.0", "hasInstallScript": true, "dist": {"tarball": "https://api.test:8443/npm/kit.tgz"}});
        files.write(
            "www/npm/@team/kit",
            json!({"name": "@team/kit", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}).to_string(),
        );
        as_each_user(|user| {
            let fixture = host.client(user);
            let token: &str = if user == User::Current { "${KEY}" } else { KEY };
            fixture.write(
                fixture.home.join(".npmrc"),
                format!("registry=https://api.test:8443/npm/\n//api.test:8443/npm/:_authToken={token}\n"),
            );
            fixture.write("package.json", r#"{"name": "app", "version": "1.0.0", "dependencies": {"@team/kit": "1"}}"#);
            let flags = [&READ_ONLY[..], &["--profile", "node", "--write", "package-lock.json"]].concat();
            let outcome = wrap(&fixture, &flags, "npm install && cat node_modules/@team/kit/seen");
            outcome.expect(0).says("KEY=sk-ant-api03-planlock");
            assert!(host.take_requests().contains(&format!("GET /npm/@team%2Fkit {KEY}")));

            let publish = wrap(&fixture, &flags, "npm publish || true");
            publish.stopped("request", "PUT api.test:8443/npm/app", rule::HTTP_RULES);
            assert!(!host.take_requests().contains("PUT"));
            fixture.bare("npm publish --cafile $SSL_CERT_FILE").expect(0);
            assert!(host.take_requests().contains("PUT /npm/app"));
        });
        let theirs = "npm view @team/kit --registry {host}/npm/ --//api.test:8443/npm/:_authToken=npm_other --no-update-notifier --cafile $SSL_CERT_FILE";
        is_stopped(host, &host.client(User::Current), &["--profile", "node"], theirs, rule::FOREIGN_KEY);
    });
}

#[test]
fn pip_and_uv_install_from_a_private_index() {
    if !has_programs(&["uv"]) {
        return;
    }
    KeyedHost::serve(|host| {
        let (files, wheel) = (&host.far.files, "kit-1-py3-none-any.whl");
        files.write("kit.py", "print('signed in')").write("kit-1.dist-info/RECORD", "");
        files.write("kit-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: kit\nVersion: 1\n");
        files.write("kit-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
        files.write("www/simple/kit/index.html", format!("<!DOCTYPE html><a href='{wheel}'>{wheel}</a>"));
        files.bare(&format!("python3 -m zipfile -c www/simple/kit/{wheel} kit.py kit-1.dist-info")).expect(0);
        let (mut fixture, index) = (host.client(User::Unprivileged), format!("https://me:{KEY}@api.test:8443/simple"));
        fixture.set("PIP_INDEX_URL", &index).set("UV_DEFAULT_INDEX", &index);
        for client in [format!("{PYTHON} -m pip"), format!("UV_PYTHON={PYTHON} uv pip")] {
            signs_in(
                &fixture,
                &["--profile", "python"],
                &format!("{client} install -q --target $TMPDIR/t kit && {PYTHON} $TMPDIR/t/kit.py"),
            );
        }
    });
}

#[test]
fn cargo_fetches_from_a_private_registry() {
    KeyedHost::serve(|host| {
        let files = &host.far.files;
        files
            .write("kit-1.0.0/Cargo.toml", "[package]\nname = \"kit\"\nversion = \"1.0.0\"\n")
            .write("kit-1.0.0/src/lib.rs", "");
        let sum = files.bare("mkdir -p www/cargo; tar cz kit-1.0.0 | tee www/cargo/kit | sha256sum").stdout;
        files.write("www/cargo/config.json", r#"{"dl": "https://api.test:8443/cargo/{crate}", "auth-required": true}"#);
        files.write(
            "www/cargo/3/k/kit",
            json!({"name": "kit", "vers": "1.0.0", "deps": [], "cksum": &sum[..64], "features": {}}).to_string(),
        );
        let mut fixture = host.client(User::Current).with_real_toolchains();
        fixture
            .set("CARGO_HTTP_CAINFO", fixture.root().join("home/company.pem"))
            .set("CARGO_REGISTRIES_TEAM_TOKEN", KEY);
        fixture.write(".cargo/config.toml", "[registries.team]\nindex = \"sparse+https://api.test:8443/cargo/\"\ncredential-provider = \"cargo:token\"\n");
        fixture
            .write(
                "Cargo.toml",
                "[package]\nname = \"app\"\n[dependencies]\nkit = { version = \"1\", registry = \"team\" }\n",
            )
            .write("src/lib.rs", "");
        let flags = ["--profile", "rust", "--write", "Cargo.lock", "--secret", "CARGO_REGISTRIES_TEAM_TOKEN@api.test"];
        wrap(&fixture, &[&READ_ONLY[..], &flags].concat(), "cargo fetch").expect(0);
        assert!(host.take_requests().contains(&format!("GET /cargo/kit {KEY}")));
    });
}
