//! Seeded property tests for the readers of a step's bytes. The fuzz targets check the same properties.

mod properties {
    pub mod address;
    pub mod dns;
    pub mod greeting;
}

use properties::{address, dns, greeting};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use supervisor::wire::{Address, Asked, Greeting, Query, read_greeting};

const HOST: &str = "([a-w][a-w0-9]{0,9}\\.){1,3}test";

/// A ClientHello in records of at most `record_size` bytes.
fn client_hello(host: &str, record_size: usize) -> Vec<u8> {
    let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
    let name = sized(&sized(&[&[0][..], &sized(host.as_bytes())].concat()));
    let signature_algorithms = [0, 13, 0, 4, 0, 2, 4, 3];
    let extensions = sized(&[&[0, 0][..], &name, &signature_algorithms].concat());
    let hello = [&[3, 3][..], &[7; 32], &[0, 0, 2, 0xC0, 0x2B, 1, 0], &extensions].concat();
    let message = [&[1, 0][..], &sized(&hello)].concat();
    message.chunks(record_size).flat_map(|part| [&[0x16, 3, 1][..], &sized(part)].concat()).collect()
}

fn damaged(mut bytes: Vec<u8>, damage: Vec<(usize, u8)>) -> Vec<u8> {
    let length = bytes.len();
    damage.into_iter().for_each(|(place, byte)| bytes[place % length] = byte);
    bytes
}

/// Every start of `bytes` is held or harmless, and only the whole names the host.
fn assert_decided_at_the_end(bytes: &[u8], expected: &Greeting) {
    greeting::check(bytes);
    assert_eq!(&read_greeting(bytes), expected);
    for end in 1..bytes.len() {
        assert!(matches!(read_greeting(&bytes[..end]), Greeting::Undecided | Greeting::Incomplete), "at {end}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_address_is_read_as_the_kernel_reads_it(
        family in select(&[libc::AF_UNSPEC, libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK][..]),
        rest in vec(prop_oneof![any::<u8>(), select(&b"\0/.\\"[..])], 0..140),
    ) {
        let bytes = [&(family as u16).to_ne_bytes(), &rest[..]].concat();
        (0..=bytes.len()).for_each(|end| address::check(&bytes[..end]));
    }

    #[test]
    fn an_internet_address_round_trips(ip: std::net::IpAddr, port: u16) {
        let (family, rest) = match ip {
            std::net::IpAddr::V4(ip) => (libc::AF_INET, [&ip.octets()[..], &[0; 8]].concat()),
            std::net::IpAddr::V6(ip) => (libc::AF_INET6, [&[0; 4], &ip.octets()[..]].concat()),
        };
        let parsed = Address::parse(&[&(family as u16).to_ne_bytes(), &port.to_be_bytes(), &rest[..]].concat());
        prop_assert!(matches!(parsed, Ok(Address::Internet(address)) if address == (ip, port).into()));
    }

    #[test]
    fn a_query_names_its_host_in_any_case(host in HOST) {
        let asked = Query::parse(&dns::query(host.to_uppercase().split('.'))).map(|query| query.asked);
        prop_assert!(matches!(asked, Some(Asked::Host(name)) if name.as_str() == host));
    }

    #[test]
    fn a_label_cannot_pass_for_two(host in HOST, odd in select(&[".", "\0", "\u{3002}", " "][..])) {
        let asked = Query::parse(&dns::query([host.replace('.', odd)])).map(|query| query.asked);
        prop_assert!(matches!(asked, Some(Asked::Invalid(_))), "{asked:?}");
    }

    #[test]
    fn a_damaged_query_is_refused_or_read_consistently(host in HOST, damage in vec(any::<(usize, u8)>(), 1..4)) {
        dns::check(&damaged(dns::query(host.split('.')), damage));
    }

    #[test]
    fn http_names_its_host_however_it_is_split(
        start in "(\r\n)?(GET|POST|M-SEARCH) /[a-z/?=]{0,12} HTTP/1\\.[01]\r?\n(Accept: [a-z]{1,5}\r\n)?(Host|hOST): ?",
        host in HOST,
        end in "(:8080)?\r?\n\r?\n",
    ) {
        assert_decided_at_the_end(format!("{start}{host}{end}").as_bytes(), &Greeting::Http(vec![host]));
    }

    #[test]
    fn tls_names_its_host_however_it_is_split(host in HOST, record_size in 8..120usize) {
        assert_decided_at_the_end(&client_hello(&host, record_size), &Greeting::Tls(Some(host)));
    }

    #[test]
    fn a_damaged_greeting_is_read_consistently(host in HOST, damage in vec(any::<(usize, u8)>(), 1..4)) {
        let request = format!("GET http://{host}/ HTTP/1.1\r\nHost: {host}\r\n\r\n");
        greeting::check(&damaged(request.into(), damage.clone()));
        greeting::check(&damaged(client_hello(&host, 50), damage));
    }
}
