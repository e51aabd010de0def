//! Makes a run's certificate authority, and leads each kind of client to it.

use super::certificates::certificates_in;
use super::locations::Locations;
use crate::error::{Context, Result};
use crate::paths::real;
use egress::{Inspection, Keyring};
use sandbox::TrustStores;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use undo::handle::read_plain;

/// Each names a file of authorities. They also overrule what their tools' settings name.
const VARIABLES: &str = "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE PIP_CERT \
    CARGO_HTTP_CAINFO DENO_CERT CODEX_CA_CERTIFICATE AWS_CA_BUNDLE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH NIX_SSL_CERT_FILE \
    HTTPLIB2_CA_CERTS BUNDLE_SSL_CA_CERT COMPOSER_CAFILE npm_config_cafile";
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const MOST_BYTES: usize = 4 << 20;

pub struct Trust {
    pub stores: Arc<TrustStores>,
    /// In the private folder, where no step can write.
    pub bundle: PathBuf,
}

impl Trust {
    /// `in_settings` are the files that tools' settings name. No step may have run.
    pub fn new(
        locations: &Locations,
        keyring: Arc<Keyring>,
        in_settings: &[PathBuf],
        is_learning: bool,
    ) -> Result<Self> {
        let Locations { machine, private, .. } = locations;
        let by_variables = VARIABLES.split_whitespace().filter_map(|name| machine.environment.get(name));
        let mut own: Vec<PathBuf> =
            by_variables.map(String::as_str).chain(SYSTEM_BUNDLES).map(|it| real(it.as_ref())).collect();
        // A repository does not choose who gets the user's secrets. Its clients may trust its authority for other hosts.
        let is_the_repositorys =
            |file: &&PathBuf| machine.steps_may_write(file) || file.starts_with(locations.project().top());
        own.extend(in_settings.iter().filter(|file| !is_the_repositorys(file)).cloned());
        own.sort();
        own.dedup();
        let roots: String = own.iter().map(|file| certificates(file)).collect();
        let bundle: PathBuf = private.root.join("authorities.pem");
        let inspection = Inspection::new(keyring, roots.as_bytes(), is_learning).at("make", &bundle)?;
        let others: String = in_settings.iter().filter(is_the_repositorys).map(|file| certificates(file)).collect();
        std::fs::write(&bundle, inspection.bundle() + &others).at("write", &bundle)?;
        let bundles = own.into_iter().chain([bundle.clone()]).collect();
        Ok(Self { stores: Arc::new(TrustStores { inspection: Arc::new(inspection), bundles }), bundle })
    }

    pub fn add_variables(&self, variables: &mut BTreeMap<OsString, OsString>) {
        variables.extend(VARIABLES.split_whitespace().map(|name| (name.into(), self.bundle.clone().into())));
    }
}

fn certificates(file: &Path) -> String {
    certificates_in(&String::from_utf8_lossy(&read_plain(file, MOST_BYTES).ok().flatten().unwrap_or_default()))
}
