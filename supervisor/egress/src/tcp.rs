//! The relay's own TCP sockets.

use socket2::{Domain, Socket, Type};
use std::io;
use std::net::SocketAddr;
use tokio::net::TcpStream;

pub fn socket_for(address: SocketAddr) -> io::Result<Socket> {
    Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)
}

pub async fn connect(socket: Socket, address: SocketAddr) -> io::Result<TcpStream> {
    tokio::net::TcpSocket::from_std_stream(socket.into()).connect(address).await
}
