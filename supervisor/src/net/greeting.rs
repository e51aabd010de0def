//! Which host a connection's first bytes ask for.

use rustls::server::Acceptor;

const MAX_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Greeting {
    /// May still become an HTTP request line. It names no host yet, so it may be passed on: another protocol
    /// could be waiting for a reply to it.
    Undecided,
    /// TLS or HTTP, to be held until it is whole.
    Incomplete,
    Tls(Option<String>),
    /// Each host in the request line and the `Host` headers, without its port.
    Http(Vec<String>),
    Malformed,
    Other,
}

pub fn read(bytes: &[u8]) -> Greeting {
    let greeting = if bytes.first() == Some(&0x16) && bytes.get(1).is_none_or(|major| *major == 3) {
        tls(bytes)
    } else {
        http(bytes)
    };
    match greeting {
        Greeting::Incomplete if bytes.len() > MAX_BYTES => Greeting::Malformed,
        Greeting::Undecided if bytes.len() > MAX_BYTES => Greeting::Other,
        other => other,
    }
}

fn tls(mut bytes: &[u8]) -> Greeting {
    let mut acceptor = Acceptor::default();
    while !bytes.is_empty() {
        if !acceptor.read_tls(&mut bytes).is_ok_and(|taken| taken > 0) {
            return Greeting::Malformed;
        }
        match acceptor.accept() {
            Ok(Some(accepted)) => return Greeting::Tls(accepted.client_hello().server_name().map(str::to_owned)),
            Ok(None) => {}
            Err(_) => return Greeting::Malformed,
        }
    }
    Greeting::Incomplete
}

fn http(bytes: &[u8]) -> Greeting {
    let text = bytes.trim_ascii_start();
    let line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    if text.first().is_some_and(|first| !first.is_ascii_alphabetic()) {
        return Greeting::Other;
    }
    if !line.windows(7).any(|word| word.eq_ignore_ascii_case(b"HTTP/1.")) {
        return if line.len() < text.len() { Greeting::Other } else { Greeting::Undecided };
    }
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(text) {
        Ok(httparse::Status::Partial) => Greeting::Incomplete,
        Err(_) => Greeting::Malformed,
        Ok(httparse::Status::Complete(_)) => {
            let target = request.path.filter(|target| !target.starts_with(['/', '*']));
            let in_line = target
                .and_then(|target| target.split_once("://").map_or(target, |(_, rest)| rest).split('/').next())
                .map(str::to_owned);
            let in_headers = request.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("host"));
            let hosts =
                in_line.into_iter().chain(in_headers.map(|header| String::from_utf8_lossy(header.value).into_owned()));
            Greeting::Http(hosts.map(|host| without_port(host.trim()).to_owned()).collect())
        }
    }
}

fn without_port(host: &str) -> &str {
    let bare = host
        .rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(host, |(bare, _)| bare);
    bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(bare)
}
