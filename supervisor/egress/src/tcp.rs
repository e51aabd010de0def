//! The relay's own TCP sockets.

use crate::greeting::{self, Greeting};
use socket2::{Domain, Socket, Type};
use std::io;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpStream;

pub(crate) const BURST: usize = 256 << 10;
/// A client that says nothing for this long is taken to wait for its server's greeting.
pub(crate) const SILENCE: Duration = Duration::from_secs(1);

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

/// Reads a step's first bytes into `held`, until they tell the protocol.
pub(crate) async fn greet(near: &TcpStream, held: &mut Vec<u8>, patience: Duration) -> io::Result<Greeting> {
    loop {
        let patience = match greeting::read(held) {
            Greeting::Undecided => patience,
            Greeting::Incomplete => Duration::MAX,
            whole => return Ok(whole),
        };
        match tokio::time::timeout(patience, read_more(near, held)).await {
            Ok(Ok(true)) => {}
            Ok(Ok(false)) if held.is_empty() => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(Ok(false)) | Err(_) => return Ok(Greeting::Other),
            Ok(Err(error)) => return Err(error),
        }
    }
}

/// `SO_LINGER` of zero makes close send a reset, so a reset on one side is a reset on the other.
pub(crate) fn reset(stream: &TcpStream) {
    let _ = socket2::SockRef::from(stream).set_linger(Some(Duration::ZERO));
}
