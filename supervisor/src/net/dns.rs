//! Answers a step's DNS queries. None is forwarded: an approved name is resolved anew by this machine's resolver.

use super::Network;
use hickory_proto::op::{Message, MessageType, OpCode, ResponseCode};
use hickory_proto::rr::rdata::PTR;
use hickory_proto::rr::{Name, RData, Record, RecordType};
use nix::errno::Errno;
use policy::attempt::{Breach, Caller, Operation};
use policy::host::HostName;
use policy::network::Lookup;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const SECONDS_TO_LIVE: u32 = 30;
/// With this many, an answer fits a 512-byte datagram.
const MAX_ADDRESSES: usize = 8;

pub struct Query {
    message: Message,
    pub asked: Asked,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Asked {
    Host(HostName),
    Reverse(IpAddr),
    /// No host name, shown with its odd bytes escaped.
    Invalid(String),
}

pub(super) enum Answer {
    Resolve(HostName),
    Addresses(Vec<IpAddr>),
    Pointer(HostName),
    Nothing,
}

impl Query {
    /// `None` unless the bytes are one ordinary question.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let message = Message::from_vec(bytes).ok().filter(|message| {
            message.metadata.message_type == MessageType::Query && message.metadata.op_code == OpCode::Query
        })?;
        let [question] = message.queries.as_slice() else { return None };
        // From the labels, so that a dot or a control byte inside one cannot pass for a separator.
        let labels: Vec<String> =
            question.name.iter().map(|label| label.escape_ascii().to_string().replace('.', "\\x2e")).collect();
        let text = labels.join(".");
        let asked = match question.name.parse_arpa_name() {
            Ok(net) if net.prefix_len() == net.max_prefix_len() => Asked::Reverse(net.addr()),
            _ => HostName::parse(&text).map_or(Asked::Invalid(text), Asked::Host),
        };
        Some(Self { message, asked })
    }

    fn reply(&self, found: Result<Vec<RData>, ResponseCode>) -> Vec<u8> {
        let mut reply = Message::response(self.message.metadata.id, OpCode::Query);
        (reply.metadata.recursion_desired, reply.metadata.recursion_available) =
            (self.message.metadata.recursion_desired, true);
        reply.metadata.response_code = found.as_ref().err().copied().unwrap_or(ResponseCode::NoError);
        for question in &self.message.queries {
            let wanted = found
                .iter()
                .flatten()
                .filter(|data| question.query_type == RecordType::ANY || question.query_type == data.record_type());
            reply.add_answers(
                wanted
                    .take(MAX_ADDRESSES)
                    .map(|data| Record::from_rdata(question.name.clone(), SECONDS_TO_LIVE, data.clone())),
            );
            reply.add_query(question.clone());
        }
        reply.to_vec().unwrap_or_default()
    }
}

impl Network {
    /// The verdict, which never waits on the network.
    pub(super) fn judge_query(&self, bytes: &[u8], caller: &Caller) -> nix::Result<(Query, Answer)> {
        let stop = |breach: Breach| self.referee.breach(caller.clone(), breach);
        let Some(query) = Query::parse(bytes) else {
            return stop(Breach::new(Operation::Send, "port 53", "it is not a DNS query")).and(Err(Errno::EACCES));
        };
        let (rules, names) = (self.referee.rules(), self.names());
        let harmless = |target: &dyn std::fmt::Display, rule: &str, answer: Answer| {
            self.referee.note(Operation::Lookup, target, rule, || caller.program.clone());
            answer
        };
        let answer = match &query.asked {
            Asked::Host(name) => match rules.network.lookup(name, &names.naming) {
                Lookup::Resolve => Answer::Resolve(name.clone()),
                Lookup::Loopback => harmless(
                    name,
                    "the machine's own name",
                    Answer::Addresses(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]),
                ),
                Lookup::Harmless(rule) => harmless(name, rule, Answer::Nothing),
                Lookup::Stop(breach) => stop(breach).map_or(Answer::Nothing, |()| Answer::Resolve(name.clone())),
            },
            Asked::Reverse(address) => {
                let known = names.of(*address).into_iter().next();
                let is_own = || address.is_unspecified() || std::net::UdpSocket::bind((*address, 0)).is_ok();
                if known.is_none() && !rules.network.lists_address(*address) && !is_own() {
                    let _ =
                        stop(Breach::new(Operation::Lookup, format!("the name of {address}"), "not in scope.network"));
                }
                harmless(address, "a reverse look-up, answered here", known.map_or(Answer::Nothing, Answer::Pointer))
            }
            Asked::Invalid(text) => stop(Breach::new(Operation::Lookup, text, "it is not a host name"))
                .map_or(Answer::Nothing, |()| Answer::Nothing),
        };
        Ok((query, answer))
    }

    pub(super) async fn answer_query(&self, query: Query, answer: Answer, caller: &Caller) -> Vec<u8> {
        let records = |addresses: Vec<IpAddr>| addresses.into_iter().map(RData::from).collect();
        query.reply(match answer {
            Answer::Resolve(name) => self.resolve(&name, caller).await.map(records),
            Answer::Addresses(addresses) => Ok(records(addresses)),
            Answer::Pointer(name) => Name::from_ascii(format!("{name}."))
                .map(|name| vec![RData::PTR(PTR(name))])
                .map_err(|_| ResponseCode::NXDomain),
            Answer::Nothing => Err(ResponseCode::NXDomain),
        })
    }

    async fn resolve(&self, name: &HostName, caller: &Caller) -> Result<Vec<IpAddr>, ResponseCode> {
        let names = self.names();
        let addresses: Vec<IpAddr> = if names.proxy.takes(name) {
            vec![names.stand_in_address(name)]
        } else {
            // The standard library keeps only getaddrinfo's message.
            let failure = |error: std::io::Error| {
                if error.to_string().contains("Temporary") { ResponseCode::ServFail } else { ResponseCode::NXDomain }
            };
            tokio::net::lookup_host((name.as_str(), 0)).await.map_err(failure)?.map(|found| found.ip()).collect()
        };
        for address in addresses.iter().copied() {
            if !names.is_in_hosts_file(name, address) {
                let verdict = self.referee.rules().network.answer(name, address);
                verdict
                    .or_else(|breach| self.referee.breach(caller.clone(), breach))
                    .map_err(|_| ResponseCode::NXDomain)?;
            }
            names.remember(name, address);
        }
        Ok(addresses)
    }

    pub(super) async fn serve_names(self: Arc<Self>, mut stream: TcpStream, caller: Caller) -> std::io::Result<()> {
        stream.set_nodelay(true)?;
        loop {
            let mut bytes = vec![0; stream.read_u16().await?.into()];
            stream.read_exact(&mut bytes).await?;
            let (query, answer) = self.judge_query(&bytes, &caller)?;
            let reply = self.answer_query(query, answer, &caller).await;
            stream.write_all(&[&(reply.len() as u16).to_be_bytes(), reply.as_slice()].concat()).await?;
        }
    }
}
