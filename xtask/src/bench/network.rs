//! The relay to an approved name, in a network namespace of its own, which has loopback alone.

use super::inspection;
use super::site::{Site, grandparent};
use super::timing::median;
use crate::shell::{Result, run};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const HOSTS: &str = "192.0.2.1 bench.test\n";
const SHORT: &str = "bench.test:4000";
const BULK: &str = "bench.test:4001";
const BULK_BYTES: usize = 1 << 30;
const CONNECTIONS: usize = 1000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Role {
    Server,
    Client,
    HttpsServer,
    HttpsClient,
}

pub fn measure(site: &Site, role: &str) -> Result {
    // The setting is this namespace's own. Ports left in TIME_WAIT would slow every connect in later rounds.
    let script = r#"ulimit -n 8192; ip link set lo up && ip address add 192.0.2.1/32 dev lo &&
        echo 0 > /proc/sys/net/ipv4/tcp_max_tw_buckets &&
        mount --bind "$2" /etc/hosts && exec "$0" bench --role "$3" --rounds "$1""#;
    let hosts = site.workspace("network", 0)?.join("hosts");
    std::fs::write(&hosts, HOSTS)?;
    let mut inside = Command::new("unshare");
    run(inside
        .args(["--net", "--mount", "--map-root-user", "sh", "-c", script])
        .arg(std::env::current_exe()?)
        .arg(site.rounds.to_string())
        .arg(hosts)
        .arg(role)
        .env("PLANLOCK_BIN", &site.planlock))
}

pub fn play(role: Role, rounds: usize) -> Result {
    match role {
        Role::Server => serve_and_compare(rounds),
        Role::Client => client(),
        Role::HttpsServer => inspection::serve_and_compare(&Site::new(crate::shell::planlock("release")?, rounds)?),
        Role::HttpsClient => inspection::client(),
    }
}

fn serve_and_compare(rounds: usize) -> Result {
    let (short, bulk) = (TcpListener::bind(SHORT)?, TcpListener::bind(BULK)?);
    std::thread::spawn(move || {
        // Each connection stays until its client has gone.
        let mut open: Vec<TcpStream> = Vec::new();
        for mut stream in short.incoming().flatten() {
            let _ = stream.write_all(b"x").and_then(|()| stream.set_nonblocking(true));
            let gone = open.iter().take_while(|old| old.peek(&mut [0]).is_ok()).count();
            open.drain(..gone);
            open.push(stream);
        }
    });
    std::thread::spawn(move || {
        let block = vec![0; 1 << 20];
        bulk.incoming()
            .flatten()
            .for_each(|mut stream| _ = (0..BULK_BYTES >> 20).try_for_each(|_| stream.write_all(&block)));
    });
    let site = Site::new(crate::shell::planlock("release")?, rounds)?;
    let (folder, program) = (site.workspace("empty", 0)?, std::env::current_exe()?);
    let words = [&*program.to_string_lossy(), "bench", "--role", "client"];
    let mut commands = [site.command(&folder, &words), site.wrap(&folder, &["--net", SHORT, "--net", BULK], &words)];
    let mut samples = [Vec::new(), Vec::new()];
    for index in (0..rounds * 2).map(|turn| turn % 2) {
        let output =
            String::from_utf8(commands[index].stdout(Stdio::piped()).stderr(Stdio::inherit()).output()?.stdout)?;
        samples[index].push(serde_json::from_str::<[f64; 4]>(&output)?);
    }
    let [direct, relayed] =
        samples.map(|runs| [0, 1, 2, 3].map(|figure| median(runs.iter().map(|run| run[figure]).collect())));
    println!("\n| on loopback | direct | through the relay | |\n| --- | --- | --- | --- |");
    println!(
        "| a 1 GiB download | {:.2} GB/s | {:.2} GB/s | {:.0}% |",
        direct[0],
        relayed[0],
        100.0 * relayed[0] / direct[0]
    );
    for (figure, kind) in [(1, "blocking"), (2, "non-blocking")] {
        let (direct, relayed) = (direct[figure], relayed[figure]);
        println!("| {kind} connect and first byte | {direct:.3} ms | {relayed:.3} ms | {:+.3} ms |", relayed - direct);
    }
    println!("| descriptors gained after 1,000 connections at once | | {} | |", relayed[3]);
    Ok(())
}

/// Prints GB/s, milliseconds for a blocking and a non-blocking connection, and how many descriptors its grandparent gained.
fn client() -> Result {
    let (mut buffer, mut stream, start) = (vec![0; 1 << 20], TcpStream::connect(BULK)?, Instant::now());
    while stream.read(&mut buffer)? > 0 {}
    let speed = BULK_BYTES as f64 / 1e9 / start.elapsed().as_secs_f64();
    drop(stream);

    let short = SHORT.to_socket_addrs()?.next().ok_or("the name has no address")?;
    let greeted = |mut stream: TcpStream| stream.read_exact(&mut [0]).map(|()| stream);
    let connect = || TcpStream::connect(short).and_then(greeted);
    let connect_and_poll = || TcpStream::connect_timeout(&short, Duration::from_secs(10)).and_then(greeted);
    let latency = |connect: &dyn Fn() -> std::io::Result<TcpStream>| -> Result<f64> {
        let timed = |_| Ok((Instant::now(), connect()?).0.elapsed().as_secs_f64() * 1e3);
        Ok(median((0..CONNECTIONS).map(timed).collect::<Result<_>>()?))
    };
    let settle = || std::thread::sleep(Duration::from_millis(300));
    connect()?;
    settle();
    let before = supervisor_descriptors()?;
    let (blocking, polled) = (latency(&connect)?, latency(&connect_and_poll)?);
    let all: Vec<TcpStream> = (0..CONNECTIONS).map(|_| connect()).collect::<std::io::Result<_>>()?;
    drop(all);
    // The server closes its ends when the next client comes, and keeps that one: two descriptors in the relay.
    settle();
    connect()?;
    settle();
    println!("[{speed}, {blocking}, {polled}, {}]", supervisor_descriptors()? - before);
    Ok(())
}

/// A step may not look into the supervisor's descriptors, but it may see how many there are.
fn supervisor_descriptors() -> Result<f64> {
    Ok(std::fs::metadata(grandparent()?.join("fd"))?.len() as f64)
}
