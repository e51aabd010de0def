//! Opens the far side of a connection: directly, or through the company proxy as curl would.

use crate::greeting::Greeting;
use crate::http::forward;
use crate::proxy::{Authority, Proxy, Refusal};
use crate::resolver::Resolver;
use crate::tcp::{self, SILENCE, greet};
use crate::warnings::Warnings;
use policy::attempt::Caller;
use policy::network::Route;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpStream;

pub struct Dialer {
    resolver: Arc<Resolver>,
    warnings: Arc<Warnings>,
}

pub enum Dialled {
    Open(TcpStream),
    /// The way depends on the protocol, which the step's first bytes will tell.
    Undecided(Undecided),
}

#[derive(Default)]
pub struct Undecided {
    /// To the proxy for plain HTTP.
    connected: Option<TcpStream>,
    /// Of a tunnel that was asked for already.
    refusal: Option<Refusal>,
}

pub enum Way {
    /// To the host itself, or through a tunnel.
    Stream(TcpStream),
    /// To a proxy, which takes one request with this head in place of the step's.
    Forward(TcpStream, Vec<u8>),
}

impl Way {
    pub fn stream(&self) -> &TcpStream {
        let (Self::Stream(stream) | Self::Forward(stream, _)) = self;
        stream
    }
}

impl Dialer {
    pub fn new(resolver: Arc<Resolver>, warnings: Arc<Warnings>) -> Self {
        Self { resolver, warnings }
    }

    pub async fn dial(&self, route: &Route, caller: &Caller) -> io::Result<Dialled> {
        let (names, to) = (&self.resolver.names, authority(route));
        let Some(proxy) = names.proxy_for(route.names.first(), route.address) else {
            return self.directly(route, caller).await.map(Dialled::Open);
        };
        if to.port == 80 && proxy.speaks_http() {
            let connected = Some(proxy.connect(&to).await.map_err(|refusal| self.show(refusal))?);
            return Ok(Dialled::Undecided(Undecided { connected, refusal: None }));
        }
        // Many proxies tunnel to port 443 alone. A 5xx says that the host is down, if this is the proxy for tunnels.
        let may_be_for_tunnels_only = |status: u16| to.port != 443 && (status < 500 || names.proxy.https.is_none());
        match proxy.tunnel(&to).await {
            Ok(stream) => Ok(Dialled::Open(stream)),
            Err(refusal) if refusal.status.is_some_and(may_be_for_tunnels_only) => {
                Ok(Dialled::Undecided(Undecided { connected: None, refusal: Some(refusal) }))
            }
            Err(refusal) => Err(self.show(refusal)),
        }
    }

    /// May read the step's first bytes into `held`, and sends none of them.
    pub async fn way(
        &self,
        dialled: Dialled,
        to: (&Route, &Caller),
        near: &TcpStream,
        held: &mut Vec<u8>,
    ) -> io::Result<Way> {
        match dialled {
            Dialled::Open(far) => Ok(Way::Stream(far)),
            Dialled::Undecided(undecided) => self.decide(undecided, to, near, held).await,
        }
    }

    async fn decide(
        &self,
        Undecided { connected, refusal }: Undecided,
        (route, caller): (&Route, &Caller),
        near: &TcpStream,
        held: &mut Vec<u8>,
    ) -> io::Result<Way> {
        let (proxies, to) = (&self.resolver.names.proxy, authority(route));
        // Browsers connect to port 80 long before they speak, and no server speaks first there.
        let greeting = greet(near, held, if to.port == 80 { Duration::MAX } else { SILENCE }).await?;
        if let (Greeting::Http(_), Some(proxy)) = (&greeting, proxies.http.as_ref().filter(|it| it.speaks_http()))
            && let Some(head) = forward::head(held, &to.to_string(), &proxy.authorization())
        {
            let stream = match connected {
                Some(stream) => stream,
                None => proxy.connect(&to).await.map_err(|refusal| self.show(refusal))?,
            };
            return Ok(Way::Forward(stream, head));
        }
        drop(connected);
        let proxy: Option<&Proxy> = match greeting {
            Greeting::Http(_) | Greeting::Http2 => proxies.http.as_ref(),
            Greeting::Tls(_) => proxies.https.as_ref(),
            _ => proxies.for_port(to.port).filter(|_| proxies.takes_everything),
        };
        let stream = match (proxy, refusal) {
            (Some(proxy), _) => proxy.tunnel(&to).await.map_err(|refusal| self.show(refusal)),
            (None, refusal) => {
                self.directly(route, caller).await.map_err(|error| refusal.map_or(error, |it| self.show(it)))
            }
        };
        stream.map(Way::Stream)
    }

    /// The step gets any other answer to a forwarded request as it would from curl's proxy, but it has no password to give.
    pub fn read_forwarded_reply(&self, route: &Route, reply: &[u8]) {
        let proxy = self.resolver.names.proxy.http.as_ref();
        if let Some(refusal @ Refusal { status: Some(407), .. }) =
            proxy.map(|it| it.read_status(&authority(route), reply))
        {
            self.show(refusal);
        }
    }

    /// The header line that signs in to the proxy for plain HTTP.
    pub fn forwarding_account(&self) -> Option<String> {
        self.resolver.names.proxy.http.as_ref().map(Proxy::authorization)
    }

    /// Keeps the words for the person, and returns the error for the step.
    fn show(&self, Refusal { message, status }: Refusal) -> io::Error {
        self.warnings.add(message);
        io::Error::from_raw_os_error(if status.is_some() { libc::ECONNREFUSED } else { libc::EHOSTUNREACH })
    }

    /// An address that only stands for a name is looked up now.
    async fn directly(&self, route: &Route, caller: &Caller) -> io::Result<TcpStream> {
        let addresses =
            match route.names.first().filter(|name| self.resolver.names.stands_for(route.address.ip(), name)) {
                Some(name) => self.resolver.real_addresses(name, caller).await.unwrap_or_default(),
                None => return tcp::connect(tcp::socket_for(route.address)?, route.address).await,
            };
        let mut error = io::Error::from_raw_os_error(libc::EHOSTUNREACH);
        for address in addresses.into_iter().map(|ip| SocketAddr::new(ip, route.address.port())) {
            match async { tcp::connect(tcp::socket_for(address)?, address).await }.await {
                Ok(stream) => return Ok(stream),
                Err(latest) => error = latest,
            }
        }
        Err(error)
    }
}

fn authority(route: &Route) -> Authority {
    let host = route.names.first().map_or_else(|| route.address.ip().to_string(), ToString::to_string);
    Authority { host, port: route.address.port() }
}
