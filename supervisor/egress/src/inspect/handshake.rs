//! The two TLS handshakes. The host's comes first, so that both ends get the protocol that it chooses.

use super::link::Link;
use super::opening::{Hello, PROTOCOLS};
use super::streams::Stream;
use rustls::CertificateError::{NotValidForName, NotValidForNameContext, UnknownIssuer};
use rustls::Error::InvalidCertificate;
use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// rustls would otherwise write 64 KiB at a time.
const SEND_BUFFER: Option<usize> = Some(256 << 10);

#[derive(Debug, Default)]
struct AskedForCertificate(AtomicBool);

impl ResolvesClientCert for AskedForCertificate {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.0.store(true, Relaxed);
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}

/// Gives the stream and the protocol that was agreed.
pub async fn with_host(link: &Link, hello: &Hello, far: TcpStream) -> io::Result<(Stream, Option<Vec<u8>>)> {
    let offered = hello.protocols.iter().filter(|offered| PROTOCOLS.contains(&offered.as_slice()));
    let name = ServerName::try_from(asked_name(link, hello)).map_err(io::Error::other)?;
    let (mut config, asked) =
        (link.inspection.client(offered.cloned().collect()), Arc::<AskedForCertificate>::default());
    config.client_auth_cert_resolver = asked.clone();
    let mut stream = TlsConnector::from(Arc::new(config)).connect(name, far).await?;
    if asked.0.load(Relaxed) && !link.shared.enforcer.network_rules().http.guards(&link.origin) {
        return Err(io::ErrorKind::Unsupported.into());
    } else if asked.0.load(Relaxed) {
        link.warn(format!("{} asked for a client certificate, and the relay cannot show a step's", link.origin));
    }
    stream.get_mut().1.set_buffer_limit(SEND_BUFFER);
    let protocol: Option<Vec<u8>> = stream.get_ref().1.alpn_protocol().map(<[u8]>::to_vec);
    Ok((Box::new(stream), protocol))
}

pub async fn with_step(link: &Link, hello: &Hello, protocol: Option<&[u8]>, near: Stream) -> io::Result<Stream> {
    let config = link.inspection.server(vec![asked_name(link, hello)], protocol)?;
    let mut stream = TlsAcceptor::from(config).accept(near).await?;
    stream.get_mut().1.set_buffer_limit(SEND_BUFFER);
    Ok(Box::new(stream))
}

/// For a handshake with the host that failed.
pub fn explain(link: &Link, error: &io::Error) -> String {
    let origin = &link.origin;
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {
            format!("nothing was sent to {origin}, since its certificate is for another name")
        }
        Some(InvalidCertificate(UnknownIssuer)) => format!(
            "nothing was sent to {origin}, since planlock could not verify its certificate; if it has an \
             authority of its own, name that file in planlock's SSL_CERT_FILE"
        ),
        _ => format!("nothing was sent to {origin}, since planlock's TLS handshake with it failed: {error}"),
    }
}

fn asked_name(link: &Link, hello: &Hello) -> String {
    let known = || link.origin.name.as_ref().map_or_else(|| link.origin.address.ip().to_string(), ToString::to_string);
    hello.server_name.clone().unwrap_or_else(known)
}
