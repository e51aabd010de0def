//! A name server, web servers and proxies, in a network of the test's own.

use crate::{Fixture, User, has_programs, in_own_network, wait_until};
use std::process::{Child, Stdio};

const ADDRESSES: [&str; 4] = ["192.0.2.1/32", "192.0.2.53/32", "192.0.2.66/32", "2001:db8::1/128"];
const HOSTS: &str = "127.0.0.1 localhost\n::1 localhost\n192.0.2.1 filed.example\n192.0.2.66 other.example\n2001:db8::1 first.example second.example\n";
const NAMES: &str = "DNS:api.test,DNS:cdn.test,DNS:six.test,DNS:both.test,DNS:a.b.wild.test,DNS:filed.example,DNS:xn--bcher-kva.test,DNS:inside.example";

pub struct Far {
    pub files: Fixture,
    /// Killed with the servers.
    pub processes: Vec<Child>,
}

impl Far {
    pub fn serve(test: impl FnOnce(&mut Self) + Send) {
        Self::serve_with_resolver("search corp.example\noptions ndots:3\n", test)
    }

    /// `settings` are lines of `resolv.conf`.
    pub fn serve_with_resolver(settings: &str, test: impl FnOnce(&mut Far) + Send) {
        if !has_programs(&["curl", "openssl"]) {
            return;
        }
        let settings = format!("nameserver 192.0.2.53\n{settings}");
        in_own_network(&ADDRESSES, &[("/etc/resolv.conf", &settings), ("/etc/hosts", HOSTS)], || {
            let files = Fixture::new(User::Current);
            files.write("www/hello", "hello\n").write("servers.py", include_str!("../tests/programs/servers.py"));
            files.bare(&format!("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName={NAMES}")).expect(0);
            let server = files.command("python3").arg("servers.py").stderr(Stdio::null()).spawn().unwrap();
            let mut far = Far { files, processes: vec![server] };
            wait_until("the servers are up", || far.log().contains("ready"));
            test(&mut far);
        });
    }

    /// A line for each query, connection and request that has arrived.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.files.workspace.join("log")).unwrap_or_default()
    }

    /// A workspace that trusts the server's certificate.
    pub fn client(&self, user: User) -> Fixture {
        let mut fixture = Fixture::new(user);
        fixture.write("cert.pem", self.files.read("cert.pem"));
        let file = fixture.workspace.join("cert.pem");
        fixture.set("SSL_CERT_FILE", &file).set("CURL_CA_BUNDLE", &file);
        fixture
    }
}

impl Drop for Far {
    fn drop(&mut self) {
        self.processes.iter_mut().for_each(|process| drop(process.kill().and_then(|()| process.wait())));
    }
}
