//! The certificate authority that is made for one run. Its key is never written anywhere.

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::sign::CertifiedKey;
use std::io;
use time::{Duration, OffsetDateTime};

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub certificate: CertificateDer<'static>,
}

impl Authority {
    pub fn new() -> io::Result<Self> {
        let (mut params, key) = (params("planlock, for one run")?, new_key()?);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let certificate = params.self_signed(&key).map_err(io::Error::other)?.der().clone();
        Ok(Self { issuer: Issuer::new(params, key), certificate })
    }

    /// Python 3.13 wants the key identifiers and the key usage.
    pub fn issue(&self, names: Vec<String>) -> io::Result<CertifiedKey> {
        let (mut params, key) = (params("planlock's relay")?, new_key()?);
        params.subject_alt_names = CertificateParams::new(names).map_err(io::Error::other)?.subject_alt_names;
        (params.is_ca, params.use_authority_key_identifier_extension) = (IsCa::ExplicitNoCa, true);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = params.signed_by(&key, &self.issuer).map_err(io::Error::other)?.der().clone();
        let private = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let signer = rustls::crypto::ring::sign::any_supported_type(&private).map_err(io::Error::other)?;
        Ok(CertifiedKey::new(vec![certificate], signer))
    }
}

/// rcgen's default is P-384, which ring is much slower at.
fn new_key() -> io::Result<KeyPair> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)
}

fn params(common_name: &str) -> io::Result<CertificateParams> {
    let (mut params, now) = (CertificateParams::new([]).map_err(io::Error::other)?, OffsetDateTime::now_utc());
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    // Chromium refuses a longer life than 398 days.
    (params.not_before, params.not_after) = (now - Duration::DAY, now + Duration::days(180));
    Ok(params)
}
