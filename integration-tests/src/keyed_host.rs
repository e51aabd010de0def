//! A host that wants a key, with an authority of its own, beside the servers of [`Far`].

use crate::{Far, Fixture, User, has_programs, wait_until};

/// A dummy, with the shape of a real one.
pub const KEY: &str = "sk-ant-api03-Zq7Lm2Xv9Rt4Bn6Kd1Wf8Hs3Jp5Yc0Ga";
const AUTHORITY: &str = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key -out ca.pem \
    -subj /CN=authority -addext keyUsage=keyCertSign";
const CERTIFICATE: &str = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout host.key \
    -out host.pem -subj /CN=host -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
    -addext subjectAltName=DNS:api.test,DNS:cdn.test,DNS:localhost,IP:127.0.0.1,IP:192.0.2.1";

/// It is `api.test` and `cdn.test`, on port 8443 with TLS and on 8081 without. See `programs/host.js`.
pub struct KeyedHost<'a> {
    pub far: &'a Far,
}

impl KeyedHost<'_> {
    pub fn serve(test: impl FnOnce(&KeyedHost<'_>) + Send) {
        if !has_programs(&["node"]) {
            return;
        }
        Far::serve(|far| {
            far.files.write("host.js", include_str!("../tests/programs/host.js"));
            far.files.bare(&format!("{AUTHORITY} && {CERTIFICATE}")).expect(0);
            far.processes.push(far.files.command("node").args(["host.js", KEY]).spawn().expect("node starts"));
            wait_until("the host is up", || far.files.exists("requests"));
            test(&KeyedHost { far });
        });
    }

    /// A line for each request since the last call: its version, method, target and key.
    pub fn take_requests(&self) -> String {
        let requests: String = self.far.files.read("requests");
        self.far.files.write("requests", "");
        requests
    }

    /// A user who has the key in `KEY`, and trusts the host's authority as one would a company's.
    pub fn client(&self, user: User) -> Fixture {
        let mut fixture = Fixture::new(user);
        let file = fixture.home.join("company.pem");
        fixture.write(&file, self.far.files.read("ca.pem") + &self.far.files.read("cert.pem"));
        fixture.set("KEY", KEY);
        for name in ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"] {
            fixture.set(name, &file);
        }
        fixture
    }
}
