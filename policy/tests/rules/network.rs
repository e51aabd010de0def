use crate::{places, scope};
use policy::attempt::{Grant, Operation};
use policy::host::HostName;
use policy::network::{Lookup, Naming, NetworkRules};
use serde_json::json;

fn rules(entries: &[&str]) -> NetworkRules {
    NetworkRules::new(&scope(json!({ "network": entries })), &places())
}

fn name(text: &str) -> HostName {
    HostName::parse(text).unwrap()
}

fn look_up(text: &str) -> Lookup {
    let naming = Naming { search: vec![name("corp.example")], own_name: Some(name("builder")) };
    rules(&["api.example", "*.cdn.example:80"]).lookup(&name(text), &naming)
}

#[test]
fn listed_names_resolve_and_the_machines_own_are_loopback() {
    assert_eq!(["API.example.", "a.cdn.example"].map(look_up), [Lookup::Resolve, Lookup::Resolve]);
    assert_eq!(["localhost", "app.localhost", "builder"].map(look_up), [(); 3].map(|()| Lookup::Loopback));
    assert!(matches!(look_up("api.example.corp.example"), Lookup::Harmless(_)));
}

#[test]
fn an_unlisted_name_stops_the_run_and_is_named_as_typed() {
    let unchanged = ["cdn.example", "data.api.example", "localhost.evil.example", "db.corp.example"];
    for (asked, meant) in
        unchanged.map(|text| (text, text)).into_iter().chain([("b.example.corp.example", "b.example")])
    {
        let Lookup::Stop(breach) = look_up(asked) else { panic!("{asked} was let through") };
        assert_eq!((breach.target.as_str(), breach.fix), (meant, Some(Grant::Network(meant.to_owned()))));
    }
}

#[test]
fn a_grant_is_for_one_port() {
    let rules = rules(&["api.example", "192.0.2.0/24:80"]);
    assert_eq!([443, 80].map(|port| rules.allows_host(&name("api.example"), port)), [true, false]);
    let addresses = ["192.0.2.7:80", "[::ffff:192.0.2.7]:80", "192.0.2.7:443"];
    assert_eq!(addresses.map(|address| rules.allows_address(address.parse().unwrap())), [true, true, false]);
}

#[test]
fn a_name_may_point_at_a_local_address_only_if_that_is_listed_too() {
    let answer = |entries, address: &str| rules(entries).answer(&name("api.example"), address.parse().unwrap());
    assert_eq!(answer(&["api.example:8443"], "192.0.2.1"), Ok(()));
    let breach = answer(&["api.example:8443"], "127.0.0.1").unwrap_err();
    assert_eq!(breach.fix, Some(Grant::Network("127.0.0.1:8443".into())));
    assert_eq!(answer(&["api.example:8443", "127.0.0.1:8443"], "127.0.0.1"), Ok(()));
}

#[test]
fn a_unix_socket_needs_its_own_entry() {
    let rules = rules(&["unix:/run/app.sock", "unix:@app"]);
    let allowed =
        ["/run/app.sock", "@app", "/run/other.sock"].map(|path| rules.unix(Operation::Connect, path.as_ref()).is_ok());
    assert_eq!(allowed, [true, true, false]);
}
