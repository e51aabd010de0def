//! Decides from a connection's first bytes whether it is inspected, and for which origin.

use super::inspection::Inspection;
use crate::greeting::{self, Greeting};
use crate::shared::Shared;
use crate::tcp::{SILENCE, greet};
use policy::attempt::Caller;
use policy::host::HostName;
use policy::http::{Origin, Unreadable};
use policy::network::{HttpRules, Route};
use policy::verdict::Verdict;
use std::time::Duration;
use tokio::net::TcpStream;

pub const PROTOCOLS: [&[u8]; 3] = [b"h2", b"http/1.1", b"http/1.0"];
/// Where TLS with no ALPN is taken for HTTP, if only `learn` wants to know.
const HTTPS_PORTS: [u16; 2] = [443, 8443];
/// curl reads its certificates only after it has sent its hello.
const LOOKS_FOR_TRUST: u32 = 30;
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

pub struct Opening<'a> {
    pub shared: &'a Shared,
    pub inspection: &'a Inspection,
    pub caller: &'a Caller,
}

pub enum Opened {
    /// The route now has only the names that have no secret and no rule.
    Untouched,
    Inspected {
        origin: Origin,
        hello: Option<Hello>,
    },
    Closed,
}

/// What a step's ClientHello asks for.
pub struct Hello {
    pub server_name: Option<String>,
    pub protocols: Vec<Vec<u8>>,
}

impl Opening<'_> {
    /// Reads the step's first bytes into `held`, and sends none of them.
    pub async fn decide(&self, route: &mut Route, [near, far]: [&TcpStream; 2], held: &mut Vec<u8>) -> Opened {
        let rules = self.shared.enforcer.network_rules().http.clone();
        self.add_unspoken_names(&rules, route).await;
        let is_guarded: bool = rules.guards(&route.origin(None));
        if !is_guarded && !self.inspection.is_learning() {
            return Opened::Untouched;
        }
        let mut free: Vec<HostName> =
            route.names.iter().filter(|it| !rules.guards(&route.origin(Some(it)))).cloned().collect();
        let (must_be_http, mut first) = (is_guarded && free.is_empty(), [0; 5]);
        let greeting: Option<Greeting> = tokio::select! {
            biased;
            greeting = greet(near, held, if must_be_http { Duration::MAX } else { SILENCE }) => greeting.ok(),
            // A web server that speaks first only gives up on an idle client.
            read = far.peek(&mut first) => {
                (read.is_ok_and(|length| length > 0) && first[0] != 0x15 && first != *b"HTTP/").then_some(Greeting::Other)
            }
        };
        if let Some(name) = greeting.as_ref().and_then(host_of).and_then(|host| self.shared.other_name(route, host)) {
            if !self.shared.permits_name(route, &name, self.caller) {
                return Opened::Closed;
            }
            free.extend((!rules.guards(&route.origin(Some(&name)))).then(|| name.clone()));
            route.names.insert(0, name);
        }
        let is_guarded: bool = rules.guards(&route.origin(None));
        let opened: Opened = match greeting {
            Some(greeting) if is_guarded => self.guard(&rules, route, greeting, held, must_be_http),
            Some(greeting) => self.learn(route, greeting, held).await,
            None if must_be_http => Opened::Closed,
            None => return self.set_free(route, free, is_guarded),
        };
        if !matches!(opened, Opened::Untouched) {
            return opened;
        }
        if self.inspection.is_learning() {
            let names = free.iter().map(Some).chain(free.is_empty().then_some(None));
            names.for_each(|name| self.shared.log.want(&route.origin(name), None));
        }
        self.set_free(route, free, is_guarded)
    }

    /// A later request on the connection must not reach a guarded host unread.
    fn set_free(&self, route: &mut Route, free: Vec<HostName>, is_guarded: bool) -> Opened {
        route.names = free;
        route.address_is_listed &= !is_guarded;
        Opened::Untouched
    }

    /// A listed address needs no look-up, and may be that of a guarded name all the same.
    async fn add_unspoken_names(&self, rules: &HttpRules, route: &mut Route) {
        let (network, port) = (self.shared.enforcer.network_rules(), route.address.port());
        let names = if route.address_is_listed { rules.guarded_names(port) } else { Default::default() };
        for name in names.into_iter().filter(|name| network.allows_host(name, port)) {
            if !route.names.contains(name) && self.shared.resolver.leads_to(name, route.address.ip()).await {
                route.names.push(name.clone());
            }
        }
    }

    fn guard(&self, rules: &HttpRules, route: &Route, greeting: Greeting, held: &[u8], must_be_http: bool) -> Opened {
        let refuse = |origin: &Origin, why: Unreadable| {
            self.shared.enforcer.permits(self.caller, HttpRules::refuse(origin, why));
            Opened::Closed
        };
        let likeliest = route.origin(route.names.iter().find(|name| rules.guards(&route.origin(Some(name)))));
        let origin: Origin = match self.asked_for(route, &greeting) {
            Some(Verdict::Allow(name)) => route.origin(name),
            Some(verdict) => {
                self.shared.enforcer.permits(self.caller, verdict.split().1);
                return Opened::Closed;
            }
            None => likeliest,
        };
        let hello: Option<Hello> = hello_of(&greeting, held);
        match greeting {
            Greeting::Tls(_) | Greeting::Http(_) if !rules.guards(&origin) => Opened::Untouched,
            Greeting::Tls(_) if hello.as_ref().is_some_and(Hello::rules_out_http) => {
                refuse(&origin, Unreadable::NotHttp)
            }
            Greeting::Tls(_) | Greeting::Http(_) | Greeting::Http2 => Opened::Inspected { origin, hello },
            Greeting::Malformed => refuse(&origin, Unreadable::Framing),
            _ if !must_be_http => Opened::Untouched,
            // The step has gone in the middle of its first words.
            _ if greeting::read(held) == Greeting::Incomplete => Opened::Closed,
            _ => refuse(&origin, Unreadable::NotHttp),
        }
    }

    /// Opens only what is sure to work as it would unopened.
    async fn learn(&self, route: &Route, greeting: Greeting, held: &[u8]) -> Opened {
        let (Some(Verdict::Allow(name)), hello) = (self.asked_for(route, &greeting), hello_of(&greeting, held)) else {
            return Opened::Untouched;
        };
        let is_http = |hello: &Hello| match hello.protocols.is_empty() {
            true => HTTPS_PORTS.contains(&route.address.port()),
            false => !hello.rules_out_http(),
        };
        match hello.as_ref().map(is_http) {
            Some(false) => Opened::Untouched,
            Some(true) if !self.is_trusted().await => Opened::Untouched,
            _ => Opened::Inspected { origin: route.origin(name), hello },
        }
    }

    async fn is_trusted(&self) -> bool {
        for _ in (0..LOOKS_FOR_TRUST).take_while(|_| !self.inspection.is_trusted_by(self.caller)) {
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        self.inspection.is_trusted_by(self.caller)
    }

    /// `None` if the greeting names no host.
    fn asked_for<'a>(&self, route: &'a Route, greeting: &Greeting) -> Option<Verdict<Option<&'a HostName>>> {
        let host: String = match greeting {
            Greeting::Tls(None) if route.address_is_listed => route.address.ip().to_string(),
            _ => host_of(greeting)?.clone(),
        };
        Some(route.judge_host(&route.in_full(&host, &self.shared.resolver.names.naming)))
    }
}

impl Hello {
    fn rules_out_http(&self) -> bool {
        !self.protocols.is_empty() && !self.protocols.iter().any(|offered| PROTOCOLS.contains(&offered.as_slice()))
    }
}

fn host_of(greeting: &Greeting) -> Option<&String> {
    match greeting {
        Greeting::Tls(name) => name.as_ref(),
        Greeting::Http(hosts) => hosts.first(),
        _ => None,
    }
}

fn hello_of(greeting: &Greeting, held: &[u8]) -> Option<Hello> {
    let Greeting::Tls(name) = greeting else { return None };
    Some(Hello { server_name: name.clone(), protocols: greeting::protocols(held) })
}
