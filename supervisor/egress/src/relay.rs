//! Carries a connection between a step and an approved host. TLS is never opened.

use crate::conversation::{Conversation, Next};
use crate::enforce::Enforce;
use crate::resolver::Resolver;
use crate::tcp;
use crate::usage::{Counters, Usage};
use policy::attempt::Caller;
use policy::host::HostName;
use policy::network::Route;
use policy::verdict::Verdict;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::Notify;

const BURST: usize = 256 << 10;
const KEEP_ALIVE: Duration = Duration::from_secs(60);

pub struct Relay {
    enforcer: Arc<dyn Enforce>,
    resolver: Arc<Resolver>,
    usage: Arc<Usage>,
    uploads: Upload,
}

/// The far side of a step's connection.
pub enum Upstream {
    NameServer,
    Host(TcpStream, Route),
}

/// Held while a connection may still have bytes from the step to pass on.
#[derive(Clone, Default)]
pub struct Upload(Arc<()>);

impl Relay {
    pub(crate) fn new(enforcer: Arc<dyn Enforce>, resolver: Arc<Resolver>, usage: Arc<Usage>) -> Self {
        Self { enforcer, resolver, usage, uploads: Upload::default() }
    }

    /// Connects to the host, through the company proxy if there is one. With no route, it is the name server.
    pub async fn dial(&self, route: Option<Route>) -> io::Result<Upstream> {
        let Some(route) = route else { return Ok(Upstream::NameServer) };
        let (name, address) = (route.names.first(), route.address);
        let far = match self.resolver.names.proxy.for_host(name, address) {
            Some(proxy) => proxy.tunnel(name, address).await?,
            None => tcp::connect(tcp::socket_for(address)?, address).await?,
        };
        Ok(Upstream::Host(far, route))
    }

    /// Take it before the step's socket is connected: the step may then send and exit at once.
    pub fn upload(&self) -> Upload {
        self.uploads.clone()
    }

    pub(crate) fn has_uploads(&self) -> bool {
        Arc::strong_count(&self.uploads.0) > 1
    }

    /// Serves one connection until both sides have closed it. `near` leads to the step.
    pub async fn carry(&self, mut near: TcpStream, upstream: Upstream, caller: Caller, upload: Upload) {
        let Upstream::Host(mut far, route) = upstream else { return drop(self.resolver.serve(near, caller).await) };
        let _ = (near.set_nodelay(true), far.set_nodelay(true));
        // The step's own keep-alive reaches only the relay, and an idle connection must outlast a NAT's memory.
        let _ = socket2::SockRef::from(&far).set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(KEEP_ALIVE));
        let connection = Connection {
            relay: self,
            route,
            caller,
            counters: OnceLock::new(),
            conversation: Mutex::default(),
            answered: Notify::new(),
        };
        let ((from_step, to_step), (from_host, to_host)) = (near.split(), far.split());
        let up = async {
            let _upload = upload;
            connection.upload(from_step, to_host).await
        };
        if tokio::try_join!(up, connection.download(from_host, to_step)).is_err() {
            // SO_LINGER of zero makes close send a reset, so a reset on one side is a reset on the other.
            let _ = [&near, &far].map(|stream| socket2::SockRef::from(stream).set_linger(Some(Duration::ZERO)));
        }
        connection.counters(None);
    }
}

struct Connection<'a> {
    relay: &'a Relay,
    route: Route,
    caller: Caller,
    counters: OnceLock<Arc<Counters>>,
    conversation: Mutex<Conversation>,
    /// Wakes an upload that waits for the host's answer to an upgrade.
    answered: Notify,
}

impl Connection<'_> {
    /// Counts the connection once, under the name that its first bytes gave if they gave one.
    fn counters(&self, named: Option<&HostName>) -> &Counters {
        self.counters
            .get_or_init(|| self.relay.usage.connection(named.or(self.route.names.first()), self.route.address))
    }

    fn conversation(&self) -> MutexGuard<'_, Conversation> {
        self.conversation.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn upload(&self, from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        if !self.route.names.is_empty() {
            self.pass_requests(&from, &mut to).await?;
        }
        pump(from, to, |bytes| self.counters(None).sent(bytes.len())).await
    }

    async fn download(&self, from: ReadHalf<'_>, to: WriteHalf<'_>) -> io::Result<()> {
        let observe = |bytes: &[u8]| {
            self.counters(None).received(bytes.len());
            self.conversation().read_host(bytes);
            self.answered.notify_one();
        };
        pump(from, to, observe).await?;
        self.conversation().host_closed();
        self.answered.notify_one();
        Ok(())
    }

    /// Passes on what is checked, until the step's bytes end or no more of them can name a host.
    async fn pass_requests(&self, from: &ReadHalf<'_>, to: &mut WriteHalf<'_>) -> io::Result<()> {
        let (mut held, mut sent, mut cleared) = (Vec::new(), 0, 0);
        loop {
            let next = self.conversation().read_step(&held[cleared..]);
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
                    self.counters(hosts.iter().try_fold(None, |_, host| self.enforce(self.route.judge_host(host)))?);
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
                    self.counters(self.enforce(self.route.judge_server_name(name.as_deref()))?);
                    break;
                }
                Next::Malformed => {
                    self.enforce(self.route.judge_malformed())?;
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
            self.counters(None).sent(bytes.len());
        }
        Ok(())
    }

    fn enforce<'a>(&self, verdict: Verdict<Option<&'a HostName>>) -> io::Result<Option<&'a HostName>> {
        let (name, verdict) = verdict.split();
        let is_permitted = self.relay.enforcer.permits(&self.caller, verdict);
        is_permitted.then_some(name.flatten()).ok_or(ErrorKind::PermissionDenied.into())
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
