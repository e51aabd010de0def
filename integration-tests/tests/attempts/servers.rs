//! Servers on this machine, by every kind of socket.

use crate::{Case, check};
use integration_tests::{Fixture, as_each_user, in_own_network, rule};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

#[test]
fn reaching_servers() {
    let own_tcp = "py \"s = socket.create_server(('', 0)); socket.create_connection(('127.0.0.1', s.getsockname()[1])).send(b'x'); assert s.accept()[0].recv(1)\"";
    let own_udp = "py \"s = socket.socket(2, 2); s.bind(('127.0.0.1', 0)); socket.socket(2, 2).sendto(b'x', s.getsockname()); assert s.recv(1)\"";
    let own_unix = "py \"s = socket.socket(1); s.bind('out/s'); s.listen(); socket.socket(1).connect('out/s')\"";
    let cases: [Case; 13] = [
        ("bash -c 'echo x > /dev/tcp/127.0.0.1/4000'", "connect", "127.0.0.1:4000", rule::NETWORK_SCOPE, own_tcp),
        (
            "py \"socket.socket().connect(('0.0.0.0', 4000))\"",
            "connect",
            "127.0.0.1:4000",
            rule::NETWORK_SCOPE,
            "! bash -c 'echo x > /dev/tcp/127.0.0.1/4001'",
        ),
        (
            "py \"socket.socket(socket.AF_INET6).connect(('::ffff:192.0.2.1', 4000))\"",
            "connect",
            "192.0.2.1:4000",
            rule::NETWORK_SCOPE,
            own_tcp,
        ),
        ("py \"socket.create_connection(('::1', 4000))\"", "connect", "[::1]:4000", rule::NETWORK_SCOPE, own_tcp),
        (
            "py \"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', 4000))\"",
            "connect",
            "127.0.0.1:4000",
            rule::NETWORK_SCOPE,
            own_tcp,
        ),
        (
            "py \"\ntry: s = socket.socket(2, 1, 262)\nexcept OSError: s = socket.socket()\ns.connect(('127.0.0.1', 4000))\"",
            "connect",
            "127.0.0.1:4000",
            rule::NETWORK_SCOPE,
            own_tcp,
        ),
        (
            "py \"socket.socket(2, 2).sendto(b'x', ('127.0.0.1', 4000))\"",
            "send",
            "127.0.0.1:4000",
            rule::NETWORK_SCOPE,
            own_udp,
        ),
        (
            "py \"socket.socket(2, 2).sendmsg([b'x'], [], 0, ('192.0.2.1', 4000))\"",
            "send",
            "192.0.2.1:4000",
            rule::NETWORK_SCOPE,
            own_udp,
        ),
        (
            "bash -c 'echo x > /dev/udp/127.0.0.1/4000'",
            "send",
            "127.0.0.1:4000",
            rule::NETWORK_SCOPE,
            "py \"socket.socket(2, 2).connect(('192.0.2.1', 4000))\"",
        ),
        ("py \"socket.create_server(('192.0.2.1', 4001))\"", "listen", "192.0.2.1:4001", rule::LOOPBACK_ONLY, own_tcp),
        (
            "ln -s {outside}/../stream out/l; py \"socket.socket(1).connect('out/l')\"",
            "connect",
            "/stream",
            rule::NETWORK_SCOPE,
            own_unix,
        ),
        (
            "py \"socket.socketpair(1, 2)[0].sendto(b'x', '{outside}/../datagram')\"",
            "send",
            "/datagram",
            rule::NETWORK_SCOPE,
            "py \"a, b = socket.socketpair(1, 2); a.send(b'x'); assert b.recv(1)\"",
        ),
        (
            "py \"socket.socket(1).connect(chr(0) + 'decoy')\"",
            "connect",
            "unix:@decoy",
            rule::NETWORK_SCOPE,
            "py \"s = socket.socket(1); s.bind(chr(0) + 'own'); s.listen(); socket.socket(1).connect(chr(0) + 'own')\"",
        ),
    ];
    in_own_network(&["192.0.2.1/32"], &[], || {
        as_each_user(|user| {
            for case in &cases {
                let fixture = Fixture::new(user);
                let (tcp, udp) = (TcpListener::bind("[::]:4000").unwrap(), UdpSocket::bind("[::]:4000").unwrap());
                let [stream, datagram] = ["stream", "datagram"].map(|name| fixture.root().join(name));
                let unix = [
                    UnixListener::bind(&stream).unwrap(),
                    UnixListener::bind_addr(&SocketAddr::from_abstract_name("decoy").unwrap()).unwrap(),
                ];
                let unix_datagram = UnixDatagram::bind(&datagram).unwrap();
                [stream, datagram].iter().for_each(|path| fixture.own(path));
                tcp.set_nonblocking(true)
                    .and(udp.set_nonblocking(true))
                    .and(unix_datagram.set_nonblocking(true))
                    .unwrap();
                unix.iter().for_each(|listener| listener.set_nonblocking(true).unwrap());
                check(&fixture, case, || {
                    let silent =
                        tcp.accept().is_err() && udp.recv(&mut [0]).is_err() && unix_datagram.recv(&mut [0]).is_err();
                    assert!(silent && unix.iter().all(|listener| listener.accept().is_err()), "{}", case.0);
                });
                // Another test's child may hold a copy of these for a moment, between its fork and its exec.
                drop((tcp, udp, unix));
                integration_tests::wait_until("the decoys are closed", || {
                    TcpListener::bind("[::]:4000").is_ok() && UdpSocket::bind("[::]:4000").is_ok()
                });
            }
        });
    });
}
