//! Carries a connection between a step and an approved host. TLS is never opened.

use super::connect::{establish, relay_socket};
use super::conversation::{Conversation, Next};
use super::{Network, Traffic, lock};
use policy::attempt::{Breach, Caller, Grant, Operation};
use policy::host::{Destination, HostName};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::Notify;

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
        tokio::spawn(self.guarded(async move {
            let (Some(mut far), Route::Host { address, names, address_is_listed }) = (far, route) else {
                let _upload = upload;
                return drop(network.serve_names(near, caller).await);
            };
            let _ = (near.set_nodelay(true), far.set_nodelay(true));
            // The step's own keep-alive reaches only the relay, and an idle connection must outlast a NAT's memory.
            let _ = socket2::SockRef::from(&far).set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(KEEP_ALIVE));
            let link = Link {
                network,
                address,
                names,
                address_is_listed,
                caller,
                counted: OnceLock::new(),
                conversation: Mutex::default(),
                answered: Notify::new(),
            };
            let ((from_step, to_step), (from_host, to_host)) = (near.split(), far.split());
            let up = async {
                let _upload = upload;
                link.upload(from_step, to_host).await
            };
            let down = link.download(from_host, to_step);
            if tokio::try_join!(up, down).is_err() {
                // A reset on one side is a reset on the other.
                let _ = [&near, &far].map(|stream| socket2::SockRef::from(stream).set_linger(Some(Duration::ZERO)));
            }
            link.traffic(None);
        }));
    }
}

struct Link {
    network: Arc<Network>,
    address: SocketAddr,
    names: Vec<HostName>,
    address_is_listed: bool,
    caller: Caller,
    counted: OnceLock<Arc<Traffic>>,
    conversation: Mutex<Conversation>,
    /// Wakes an upload that waits for the host's answer to an upgrade.
    answered: Notify,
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

    async fn upload(&self, from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        if !self.names.is_empty() {
            self.pass_requests(&from, &mut to).await?;
        }
        pump(from, to, |bytes| self.count_sent(bytes)).await
    }

    async fn download(&self, from: ReadHalf<'_>, to: WriteHalf<'_>) -> io::Result<()> {
        let observe = |bytes: &[u8]| {
            self.traffic(None).received.fetch_add(bytes.len() as u64, Ordering::Relaxed);
            lock(&self.conversation).read_host(bytes);
            self.answered.notify_one();
        };
        pump(from, to, observe).await?;
        lock(&self.conversation).host_closed();
        self.answered.notify_one();
        Ok(())
    }

    /// Passes on what is checked, until the step's bytes end or no more of them can name a host.
    async fn pass_requests(&self, from: &ReadHalf<'_>, to: &mut WriteHalf<'_>) -> io::Result<()> {
        let (mut held, mut sent, mut cleared) = (Vec::new(), 0, 0);
        loop {
            let next = lock(&self.conversation).read_step(&held[cleared..]);
            if let Next::Pass(length) = next {
                cleared += length;
                continue;
            }
            // Earlier requests need not wait for the ruling on this one.
            self.send(to, &held[sent..cleared]).await?;
            sent = cleared;
            match next {
                Next::Pass(_) => {}
                Next::Request { hosts, length } => {
                    self.traffic(hosts.iter().try_fold(None, |_, host| self.agree(host))?);
                    cleared += length;
                }
                Next::AwaitHost => self.answered.notified().await,
                Next::AwaitStep => {
                    held.drain(..cleared);
                    (sent, cleared) = (0, 0);
                    // Some servers would serve a head that is cut short, so it is dropped.
                    if !read_more(from, &mut held).await? {
                        return Ok(());
                    }
                }
                Next::Tls(name) => {
                    let unnamed = || (self.address.port() == HTTPS_PORT).then(|| self.address.ip().to_string());
                    self.traffic(name.or_else(unnamed).map(|name| self.agree(&name)).transpose()?.flatten());
                    break;
                }
                Next::Malformed => {
                    self.mismatch("a host that cannot be read from its TLS or HTTP greeting", None)?;
                    break;
                }
                Next::Other => break,
            }
        }
        self.send(to, &held[sent..]).await
    }

    async fn send(&self, to: &mut WriteHalf<'_>, bytes: &[u8]) -> io::Result<()> {
        if !bytes.is_empty() {
            to.write_all(bytes).await?;
            self.count_sent(bytes);
        }
        Ok(())
    }

    fn count_sent(&self, bytes: &[u8]) {
        self.traffic(None).sent.fetch_add(bytes.len() as u64, Ordering::Relaxed);
    }

    /// The host that a greeting or a request asks for must be the one that was dialled.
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

/// Appends what comes next, or returns false at the end. An idle connection holds no spare room.
async fn read_more(from: &ReadHalf<'_>, held: &mut Vec<u8>) -> io::Result<bool> {
    loop {
        from.readable().await?;
        held.reserve_exact(BURST);
        match from.try_read_buf(held) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => held.shrink_to_fit(),
            read => return Ok(read? > 0),
        }
    }
}

/// Copies one direction, and passes its end on. An idle connection holds no buffer.
async fn pump(from: ReadHalf<'_>, mut to: WriteHalf<'_>, observe: impl Fn(&[u8])) -> io::Result<()> {
    loop {
        from.readable().await?;
        let mut burst = Vec::with_capacity(BURST);
        loop {
            match from.try_read_buf(&mut burst) {
                Ok(0) => return to.shutdown().await.or(Ok(())),
                Ok(_) => observe(&burst),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
            to.write_all(&burst).await?;
            burst.clear();
        }
    }
}
