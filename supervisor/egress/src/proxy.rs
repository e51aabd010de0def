//! The company proxies that planlock's own environment names, and which of them serves a host.

use base64::Engine;
use percent_encoding::percent_decode_str;
use policy::network::NoProxy;
use std::fmt;
use std::io;
use std::net::SocketAddr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;
use url::Url;

const MAX_REPLY: usize = 16 << 10;
const MOST_OF_A_STATUS: usize = 80;
const SOCKS_PORT: u16 = 1080;

pub struct Proxies {
    pub https: Option<Proxy>,
    pub http: Option<Proxy>,
    /// Whether `ALL_PROXY` is set, which takes the protocols that have no variable of their own too.
    pub takes_everything: bool,
    pub exceptions: NoProxy,
}

#[derive(Clone)]
pub struct Proxy {
    /// The variable that names it.
    variable: String,
    /// `None` for a kind that planlock cannot use. Connections then fail; they never go around the proxy.
    url: Option<Url>,
}

/// Why a proxy gave no connection, in words for the person.
pub struct Refusal {
    pub message: String,
    /// Absent if it gave no HTTP answer.
    pub status: Option<u16>,
}

/// Where a connection is going.
pub struct Authority {
    pub host: String,
    pub port: u16,
}

impl Proxies {
    pub fn from_environment() -> Self {
        let variable = |name: &str| {
            [name.to_owned(), name.to_uppercase()]
                .into_iter()
                .find_map(|name| Some((std::env::var(&name).ok().filter(|value| !value.is_empty())?, name)))
        };
        let proxy = |name: &str| {
            let (text, variable) = variable(name).or_else(|| variable("all_proxy"))?;
            let text = if text.contains("://") { text } else { format!("http://{text}") };
            let url = Url::parse(&text).ok().filter(|url| ["http", "socks5", "socks5h"].contains(&url.scheme()));
            Some(Proxy { variable, url })
        };
        Self {
            https: proxy("https_proxy"),
            http: proxy("http_proxy"),
            takes_everything: variable("all_proxy").is_some(),
            exceptions: NoProxy::parse(&variable("no_proxy").unwrap_or_default().0),
        }
    }

    /// The proxy to ask first. Only on ports 80 and 443 does the port tell the protocol.
    pub fn for_port(&self, port: u16) -> Option<&Proxy> {
        match port {
            80 => self.http.as_ref(),
            443 => self.https.as_ref(),
            _ => self.https.as_ref().or(self.http.as_ref()),
        }
    }
}

impl Proxy {
    /// Whether it takes plain HTTP requests, and not only tunnels.
    pub fn speaks_http(&self) -> bool {
        self.url.as_ref().is_some_and(|url| url.scheme() == "http")
    }

    pub async fn connect(&self, to: &Authority) -> Result<TcpStream, Refusal> {
        let unusable = || self.refusal(to, "cannot be used", "it is neither http:// nor socks5://", None);
        let url = self.url.as_ref().ok_or_else(unusable)?;
        let proxy = format!("{}:{}", url.host_str().unwrap_or_default(), port_of(url));
        TcpStream::connect(proxy).await.map_err(|error| self.refusal(to, "could not be reached", error, None))
    }

    pub async fn tunnel(&self, to: &Authority) -> Result<TcpStream, Refusal> {
        let mut stream = self.connect(to).await?;
        if !self.speaks_http() {
            let target = (to.host.as_str(), to.port);
            let opened = match self.account() {
                Some((user, password)) => {
                    Socks5Stream::connect_with_password_and_socket(stream, target, &user, &password).await
                }
                None => Socks5Stream::connect_with_socket(stream, target).await,
            };
            return opened.map(Socks5Stream::into_inner).map_err(|error| self.refusal(to, "refused", error, None));
        }
        let request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{}\r\n", self.authorization());
        let reply = exchange(&mut stream, &request).await.map_err(|error| self.refusal(to, "failed", error, None))?;
        match self.read_status(to, &reply) {
            Refusal { status: Some(200..300), .. } => Ok(stream),
            refusal => Err(refusal),
        }
    }

    /// What a reply would mean, were it a refusal.
    pub fn read_status(&self, to: &Authority, reply: &[u8]) -> Refusal {
        let line = String::from_utf8_lossy(reply.split(|byte| *byte == b'\n').next().unwrap_or_default());
        let words: String = line.split_once(' ').unwrap_or_default().1.trim().chars().take(MOST_OF_A_STATUS).collect();
        let status = words.split(' ').next().and_then(|code| code.parse().ok());
        self.refusal(to, "refused", status.map_or("its answer is not HTTP", |_| &words), status)
    }

    /// The header line, or nothing if the proxy's address holds no account.
    pub fn authorization(&self) -> String {
        let Some(url) = self.url.as_ref().filter(|url| !url.username().is_empty()) else { return String::new() };
        let account: Vec<u8> =
            percent_decode_str(&format!("{}:{}", url.username(), url.password().unwrap_or_default())).collect();
        format!("Proxy-Authorization: Basic {}\r\n", base64::engine::general_purpose::STANDARD.encode(account))
    }

    fn account(&self) -> Option<(String, String)> {
        let url = self.url.as_ref().filter(|url| !url.username().is_empty())?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some((decoded(url.username()), decoded(url.password().unwrap_or_default())))
    }

    fn refusal(&self, to: &Authority, what: &str, why: impl fmt::Display, status: Option<u16>) -> Refusal {
        Refusal { message: format!("the proxy in {} {what} for {to}: {why}", self.variable), status }
    }
}

fn port_of(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or(SOCKS_PORT)
}

/// Reads a byte at a time, because what follows the reply belongs to the step.
async fn exchange(stream: &mut TcpStream, request: &str) -> io::Result<Vec<u8>> {
    stream.write_all(request.as_bytes()).await?;
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") && !reply.ends_with(b"\n\n") {
        if reply.len() == MAX_REPLY {
            return Err(io::Error::other("its answer is too long"));
        }
        reply.push(stream.read_u8().await?);
    }
    Ok(reply)
}

impl fmt::Display for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.parse() {
            Ok(address) => SocketAddr::new(address, self.port).fmt(f),
            Err(_) => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
