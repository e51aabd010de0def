//! Who is at each end of a Unix connection within the step.
//!
//! The broker listens and connects, so the kernel takes it for both ends, and knows a server by the path of a pin.

use super::diagnostics::unix_socket;
use netlink_packet_sock_diag::unix::UnixResponse;
use netlink_packet_sock_diag::unix::nlas::Nla;
use socket2::SockAddr;
use std::collections::VecDeque;

/// Of servers and of clients. Past this the oldest is forgotten, and the kernel's answer stands.
const MOST_REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Ends {
    servers: VecDeque<Server>,
    /// In the order of their connections, less those whose server has asked who they are.
    clients: VecDeque<Client>,
}

struct Server {
    inode: u64,
    pid: i32,
    /// As the kernel gives it, for the listener and for each socket that it accepts.
    address: Vec<Nla>,
    /// As the step wrote it.
    path: Option<SockAddr>,
}

struct Client {
    inode: u64,
    pid: i32,
    server: u64,
}

impl Ends {
    pub fn listened(&mut self, inode: u64, pid: i32, path: Option<SockAddr>) {
        let address = unix_socket(inode).map(|socket| address_of(&socket)).unwrap_or_default();
        remember(&mut self.servers, Server { inode, pid, address, path });
    }

    /// Returns the process that made the server listen.
    pub fn connected(&mut self, inode: u64, pid: i32, server: u64) -> Option<i32> {
        remember(&mut self.clients, Client { inode, pid, server });
        self.servers.iter().rfind(|known| known.inode == server).map(|known| known.pid)
    }

    /// The path of the server that accepted this socket.
    pub fn path_of(&self, accepted: u64) -> Option<SockAddr> {
        self.server_of(accepted)?.0.path.clone()
    }

    /// The process that connected to an accepted socket. Each can be asked for once.
    pub fn take_client_of(&mut self, accepted: u64) -> Option<i32> {
        let (server, peer) = self.server_of(accepted)?;
        let index = self.clients.iter().position(|client| match peer {
            Some(peer) => client.inode == peer,
            // The kernel no longer names a peer that has closed, but connections are accepted in order.
            None => client.server == server.inode && unix_socket(client.inode).is_none(),
        })?;
        self.clients.remove(index).map(|client| client.pid)
    }

    /// With the inode of the socket's peer.
    fn server_of(&self, accepted: u64) -> Option<(&Server, Option<u64>)> {
        self.servers.front()?;
        let socket = unix_socket(accepted)?;
        let address = address_of(&socket);
        let server = self.servers.iter().rfind(|server| !address.is_empty() && server.address == address)?;
        Some((server, socket.peer().filter(|peer| *peer != 0).map(u64::from)))
    }
}

fn address_of(socket: &UnixResponse) -> Vec<Nla> {
    socket.nlas.iter().filter(|part| matches!(part, Nla::Name(_) | Nla::Vfs(_))).cloned().collect()
}

fn remember<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == MOST_REMEMBERED {
        list.pop_front();
    }
    list.push_back(item);
}
