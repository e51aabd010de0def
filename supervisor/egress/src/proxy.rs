//! The company proxy that planlock's own environment names.

use base64::Engine;
use percent_encoding::percent_decode_str;
use policy::host::{Destination, HostName};
use std::io;
use std::net::SocketAddr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

const MAX_REPLY: usize = 16 << 10;

pub struct Proxies {
    https: Option<Proxy>,
    http: Option<Proxy>,
    exceptions: Vec<String>,
}

/// `None` if the variable is not an `http://` address. Connections then fail; they never go around the proxy.
pub struct Proxy(Option<Url>);

impl Proxies {
    pub fn from_environment() -> Self {
        let variable = |name: &str| {
            [name.to_owned(), name.to_uppercase()]
                .iter()
                .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
        };
        let proxy = |name: &str| {
            let text = variable(name).or_else(|| variable("all_proxy"))?;
            let text = if text.contains("://") { text } else { format!("http://{text}") };
            Some(Proxy(Url::parse(&text).ok().filter(|url| url.scheme() == "http")))
        };
        let exceptions = variable("no_proxy")
            .unwrap_or_default()
            .split([',', ' '])
            .filter(|entry| !entry.is_empty())
            .map(str::to_owned)
            .collect();
        Self { https: proxy("https_proxy"), http: proxy("http_proxy"), exceptions }
    }

    pub fn takes(&self, name: &HostName) -> bool {
        (self.https.is_some() || self.http.is_some()) && !self.exceptions.iter().any(|entry| exempts_name(entry, name))
    }

    pub fn for_host(&self, name: Option<&HostName>, address: SocketAddr) -> Option<&Proxy> {
        let exempts = |entry: &String| {
            entry == "*"
                || format!("{entry}:{}", address.port())
                    .parse()
                    .is_ok_and(|range: Destination| range.covers(&Destination::address(address)))
        };
        let direct = address.ip().is_loopback()
            || name.map_or_else(|| self.exceptions.iter().any(exempts), |name| !self.takes(name));
        let order = if address.port() == 80 { [&self.http, &self.https] } else { [&self.https, &self.http] };
        order.into_iter().find_map(Option::as_ref).filter(|_| !direct)
    }
}

fn exempts_name(entry: &str, name: &HostName) -> bool {
    let domain = HostName::parse(entry.split(':').next().unwrap_or_default().trim_start_matches(['*', '.']));
    entry == "*" || domain.is_ok_and(|domain| *name == domain || name.below(&domain).is_some())
}

impl Proxy {
    pub async fn tunnel(&self, name: Option<&HostName>, address: SocketAddr) -> io::Result<TcpStream> {
        let unreachable = || io::Error::from_raw_os_error(libc::EHOSTUNREACH);
        let url = self.0.as_ref().ok_or_else(unreachable)?;
        let proxy = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(80));
        let mut stream = TcpStream::connect(proxy).await.map_err(|_| unreachable())?;

        let target = name.map_or_else(|| address.to_string(), |name| format!("{name}:{}", address.port()));
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
        if !url.username().is_empty() {
            let account: Vec<u8> =
                percent_decode_str(&format!("{}:{}", url.username(), url.password().unwrap_or_default())).collect();
            request += &format!(
                "Proxy-Authorization: Basic {}\r\n",
                base64::engine::general_purpose::STANDARD.encode(account)
            );
        }
        stream.write_all(format!("{request}\r\n").as_bytes()).await?;

        // A byte at a time, because what follows the reply belongs to the step.
        let mut reply = Vec::new();
        while !reply.ends_with(b"\r\n\r\n") && reply.len() < MAX_REPLY {
            reply.push(stream.read_u8().await.map_err(|_| unreachable())?);
        }
        let accepted = reply.split(|byte| *byte == b' ').nth(1).is_some_and(|status| status.starts_with(b"2"));
        if accepted { Ok(stream) } else { Err(io::Error::from_raw_os_error(libc::ECONNREFUSED)) }
    }
}
