//! The relay's own TCP sockets.

use socket2::{Domain, Socket, Type};
use std::io;
use std::net::SocketAddr;
use tokio::net::TcpStream;

pub(crate) const BURST: usize = 256 << 10;

pub fn socket_for(address: SocketAddr) -> io::Result<Socket> {
    Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)
}

pub async fn connect(socket: Socket, address: SocketAddr) -> io::Result<TcpStream> {
    tokio::net::TcpSocket::from_std_stream(socket.into()).connect(address).await
}

/// Appends what comes next, or returns false at the end. An idle connection holds no spare room.
pub(crate) async fn read_more(from: &TcpStream, held: &mut Vec<u8>) -> io::Result<bool> {
    loop {
        from.readable().await?;
        held.reserve_exact(BURST);
        match from.try_read_buf(held) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => held.shrink_to_fit(),
            read => return Ok(read? > 0),
        }
    }
}
