//! Carries a connection between a step and an approved host. TLS is never opened.

use super::connect::{establish, relay_socket};
use super::greeting::{self, Greeting};
use super::{Network, Traffic};
use policy::attempt::{Breach, Caller, Grant, Operation};
use policy::host::{Destination, HostName};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

const BURST: usize = 256 << 10;
const KEEP_ALIVE: Duration = Duration::from_secs(60);
const HTTPS_PORT: u16 = 443;

pub enum Route {
    /// DNS over TCP, which the supervisor answers itself.
    NameServer,
    /// `names` are the approved names that the step knows this address by, the latest first.
    Host { address: SocketAddr, names: Vec<HostName>, address_is_listed: bool },
}

impl Network {
    pub(super) async fn dial(&self, route: &Route) -> io::Result<Option<TcpStream>> {
        let Route::Host { address, names, .. } = route else { return Ok(None) };
        match self.names().proxy.for_host(names.first(), *address) {
            Some(proxy) => proxy.tunnel(names.first(), *address).await.map(Some),
            None => establish(relay_socket(*address)?, *address).await.map(Some),
        }
    }

    pub(super) fn relay(self: &Arc<Self>, mut near: TcpStream, far: Option<TcpStream>, route: Route, caller: Caller) {
        let (network, upload) = (self.clone(), self.uploads.clone());
        tokio::spawn(async move {
            let (Some(mut far), Route::Host { address, names, address_is_listed }) = (far, route) else {
                let _upload = upload;
                return drop(network.serve_names(near, caller).await);
            };
            let _ = (near.set_nodelay(true), far.set_nodelay(true));
            // The step's own keep-alive reaches only the relay, and an idle connection must outlast a NAT's memory.
            let _ = socket2::SockRef::from(&far).set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(KEEP_ALIVE));
            let link = Link { network, address, names, address_is_listed, caller, counted: std::sync::OnceLock::new() };
            let ((from_step, to_step), (from_host, to_host)) = (near.split(), far.split());
            let up = async {
                let _upload = upload;
                link.upload(from_step, to_host).await
            };
            let down = pump(from_host, to_step, || &link.traffic(None).received);
            if tokio::try_join!(up, down).is_err() {
                // A reset on one side is a reset on the other.
                let _ = [&near, &far].map(|stream| socket2::SockRef::from(stream).set_linger(Some(Duration::ZERO)));
            }
            link.traffic(None);
        });
    }
}

struct Link {
    network: Arc<Network>,
    address: SocketAddr,
    names: Vec<HostName>,
    address_is_listed: bool,
    caller: Caller,
    counted: std::sync::OnceLock<Arc<Traffic>>,
}

impl Link {
    /// Counts the connection once, under the name that its first bytes gave if they gave one.
    fn traffic(&self, named: Option<&HostName>) -> &Traffic {
        self.counted.get_or_init(|| {
            let (name, port) = (named.or(self.names.first()), self.address.port());
            let host = name.map_or_else(|| self.address.to_string(), |name| format!("{name}:{port}"));
            let used: Vec<Destination> = name
                .map(|name| Destination::Host(name.clone(), port))
                .into_iter()
                .chain([Destination::address(self.address)])
                .collect();
            let traffic = self.network.reached(host, &used);
            traffic.connections.fetch_add(1, Ordering::Relaxed);
            traffic
        })
    }

    async fn upload(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let (mut first, mut passed) = (Vec::new(), 0);
        while !self.names.is_empty() {
            first.reserve(2048);
            let ended = from.read_buf(&mut first).await? == 0;
            let greeting = greeting::read(&first);
            let named = match &greeting {
                Greeting::Incomplete if ended => return Ok(()),
                Greeting::Incomplete => continue,
                Greeting::Undecided | Greeting::Other => None,
                Greeting::Malformed => {
                    self.mismatch("a host that cannot be read from its TLS or HTTP greeting", None).map(|()| None)?
                }
                Greeting::Tls(None) if self.address.port() == HTTPS_PORT => {
                    self.agree(&self.address.ip().to_string())?
                }
                Greeting::Tls(name) => name.as_deref().map(|name| self.agree(name)).transpose()?.flatten(),
                Greeting::Http(hosts) => hosts.iter().try_fold(None, |_, host| self.agree(host))?,
            };
            to.write_all(&first[passed..]).await?;
            self.traffic(named).sent.fetch_add((first.len() - passed) as u64, Ordering::Relaxed);
            passed = first.len();
            if ended || greeting != Greeting::Undecided {
                break;
            }
        }
        drop(first);
        pump(from, to, || &self.traffic(None).sent).await
    }

    /// The host that the first bytes ask for must be the one that was dialled.
    fn agree(&self, host: &str) -> io::Result<Option<&HostName>> {
        let name = HostName::parse(host).ok();
        if let Some(known) = self.names.iter().find(|known| Some(*known) == name.as_ref()) {
            return Ok(Some(known));
        }
        let is_address = host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical() == self.address.ip());
        if self.address_is_listed && (is_address || (host == "localhost" && self.address.ip().is_loopback())) {
            return Ok(None);
        }
        let target = if is_address { self.address.to_string() } else { format!("{host}:{}", self.address.port()) };
        self.mismatch(&target, is_address.then(|| Grant::Network(target.clone()))).map(|()| None)
    }

    fn mismatch(&self, target: &str, fix: Option<Grant>) -> io::Result<()> {
        let dialled = self.names.first().map(ToString::to_string).unwrap_or_default();
        let breach = Breach {
            fix,
            ..Breach::new(
                Operation::Connect,
                target,
                format!("the TLS server name or HTTP Host differs from {dialled}, which was dialled"),
            )
        };
        Ok(self.network.referee.breach(self.caller.clone(), breach)?)
    }
}

/// Copies one direction, and passes its end on. An idle connection holds no buffer.
async fn pump<'a>(from: ReadHalf<'_>, mut to: WriteHalf<'_>, counter: impl Fn() -> &'a AtomicU64) -> io::Result<()> {
    loop {
        from.readable().await?;
        let mut burst = Vec::with_capacity(BURST);
        loop {
            match from.try_read_buf(&mut burst) {
                Ok(0) => return to.shutdown().await.or(Ok(())),
                Ok(length) => counter().fetch_add(length as u64, Ordering::Relaxed),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            };
            to.write_all(&burst).await?;
            burst.clear();
        }
    }
}
