//! HTTPS to a host that has a secret and a rule, against the same requests sent directly.

use super::site::{Site, grandparent};
use super::timing::median;
use crate::shell::Result;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Instant;

const NAME: &str = "bench.test";
const HOST: &str = "bench.test:4443";
const KEY: &str = "sk-bench-Zq7Lm2Xv9Rt4Bn6Kd1Wf8Hs3Jp5Yc0Ga";
const BLOCK: usize = 256 << 10;
const SMALL_BYTES: usize = 64 << 20;
const BULK_BYTES: usize = 1 << 30;

type Client = BufReader<StreamOwned<ClientConnection, TcpStream>>;

pub fn serve_and_compare(site: &Site) -> Result {
    let folder = site.workspace("https", 0)?;
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = rcgen::CertificateParams::new([NAME.to_owned()])?.self_signed(&pair)?.der().clone();
    let key = PrivatePkcs8KeyDer::from(pair.serialize_der());
    let pem = policy::http::credentials::base64_of(&certificate);
    std::fs::write(
        folder.join("host.pem"),
        format!("-----BEGIN CERTIFICATE-----\n{pem}\n-----END CERTIFICATE-----\n"),
    )?;
    let config = Arc::new(
        ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key.into())?,
    );
    let listener = TcpListener::bind(HOST)?;
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = serve(stream, config.clone())));

    let program = std::env::current_exe()?;
    let words = [&*program.to_string_lossy(), "bench", "--role", "https-client"];
    let flags = ["--net", HOST, "--secret", "KEY@bench.test", "--http", "POST bench.test/bytes/*"];
    let mut commands = [site.command(&folder, &words), site.wrap(&folder, &flags, &words)];
    let mut samples = [Vec::new(), Vec::new()];
    for index in (0..site.rounds * 2).map(|turn| turn % 2) {
        let command = commands[index].env("KEY", KEY).env("SSL_CERT_FILE", folder.join("host.pem"));
        let output = command.stdout(Stdio::piped()).stderr(Stdio::inherit()).output()?;
        samples[index].push(serde_json::from_slice::<[f64; 6]>(&output.stdout)?);
    }
    let [direct, relayed]: [[f64; 6]; 2] =
        samples.map(|runs| std::array::from_fn(|figure| median(runs.iter().map(|run| run[figure]).collect())));
    println!("\n| HTTPS on loopback | direct | with a secret and a rule | |\n| --- | --- | --- | --- |");
    for (figure, what) in [(0, "a request on an open connection"), (1, "a request on a new connection")] {
        let (direct, relayed) = (direct[figure], relayed[figure]);
        println!("| {what} | {direct:.3} ms | {relayed:.3} ms | {:+.3} ms |", relayed - direct);
    }
    for (figure, what) in [(2, "download"), (3, "upload")] {
        println!("| a 1 GiB {what} | {:.0} MB/s | {:.0} MB/s | |", direct[figure], relayed[figure]);
    }
    println!(
        "| the supervisor's peak memory, after 64 MiB and 1 GiB each way | | {:.1} MB, {:.1} MB | |",
        relayed[4], relayed[5]
    );
    Ok(())
}

/// Exchanges keys with X25519, as common clients and servers do.
#[allow(deprecated, reason = "it is the relay's own")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider { kx_groups: vec![ring::kx_group::X25519], ..ring::default_provider() })
}

/// Answers `POST /bytes/N` with that many bytes, if it has the key.
fn serve(stream: TcpStream, config: Arc<ServerConfig>) -> Result {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::with_capacity(BLOCK, StreamOwned::new(ServerConnection::new(config)?, stream));
    loop {
        let head: String = read_message(&mut stream)?;
        let length: usize = head.split(['/', ' ']).nth(3).filter(|_| head.contains(KEY)).ok_or("no key")?.parse()?;
        write_message(stream.get_mut(), "HTTP/1.1 200 OK", length)?;
    }
}

/// Prints milliseconds for the two kinds of request, MB/s each way, and its grandparent's peak memory before and after.
pub fn client() -> Result {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_file_iter(std::env::var("SSL_CERT_FILE")?)?.flatten());
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.resumption = rustls::client::Resumption::disabled();
    let (config, key) = (Arc::new(config), std::env::var("KEY")?);
    let address: SocketAddr = HOST.to_socket_addrs()?.next().ok_or("the name has no address")?;
    let connect = || -> Result<Client> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        let session = ClientConnection::new(config.clone(), NAME.try_into()?)?;
        Ok(BufReader::with_capacity(BLOCK, StreamOwned::new(session, stream)))
    };
    // Seconds.
    let ask = |stream: &mut Client, up: usize, down: usize| -> Result<f64> {
        let (head, start) =
            (format!("POST /bytes/{down} HTTP/1.1\r\nhost: {HOST}\r\nx-api-key: {key}"), Instant::now());
        write_message(stream.get_mut(), &head, up)?;
        read_message(stream)?.starts_with("HTTP/1.1 200").then(|| start.elapsed().as_secs_f64()).ok_or("refused".into())
    };
    let anew = |_| Ok((Instant::now(), ask(&mut connect()?, 200, 200)?).0.elapsed().as_secs_f64());
    let new: f64 = median((0..300).map(anew).collect::<Result<_>>()?) * 1e3;
    let mut stream: Client = connect()?;
    let open: f64 = median((0..3000).map(|_| ask(&mut stream, 200, 200)).collect::<Result<_>>()?) * 1e3;
    ask(&mut stream, SMALL_BYTES, SMALL_BYTES)?;
    let (before, megabytes) = (peak_memory()?, BULK_BYTES as f64 / 1e6);
    let (down, up) = (megabytes / ask(&mut stream, 0, BULK_BYTES)?, megabytes / ask(&mut stream, BULK_BYTES, 0)?);
    println!("[{open}, {new}, {down}, {up}, {before}, {}]", peak_memory()?);
    Ok(())
}

/// The body is random, since a search for a secret is quicker through zeros.
fn write_message(stream: &mut impl Write, head: &str, length: usize) -> io::Result<()> {
    let block: Vec<u8> = (0..length.min(BLOCK)).map(|_| fastrand::u8(..)).collect();
    stream.write_all(&[format!("{head}\r\ncontent-length: {length}\r\n\r\n").as_bytes(), &block].concat())?;
    (1..length / BLOCK).try_for_each(|_| stream.write_all(&block))?;
    stream.flush()
}

/// Gives the head, and drops the body.
fn read_message(stream: &mut impl BufRead) -> Result<String> {
    let mut head = String::new();
    while stream.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).ok_or("the connection ended")?;
    io::copy(&mut stream.take(length.parse()?), &mut io::sink())?;
    Ok(head)
}

fn peak_memory() -> Result<f64> {
    let status = std::fs::read_to_string(grandparent()?.join("status"))?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("it has no peak")?;
    Ok(kilobytes.trim_end_matches("kB").trim().parse::<f64>()? / 1e3)
}
