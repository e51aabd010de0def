use crate::{places, scope};
use policy::attempt::{Grant, Operation};
use policy::host::HostName;
use policy::network::{Lookup, Naming, NetworkRules, NoProxy};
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

#[test]
fn a_name_in_full_is_shortened_only_where_the_resolver_could_have_made_it() {
    let naming = Naming { search: vec![name("corp.example")], own_name: None };
    let named =
        |asked, ndots| rules(&[]).judge_query(&name(asked), &naming, ndots).into_stop().unwrap().target.to_string();
    assert_eq!([1, 2].map(|ndots| named("git.eng.corp.example", ndots)), ["git.eng.corp.example", "git.eng"]);
    assert_eq!([2, 5].map(|ndots| named("db.corp.example", ndots)), ["db.corp.example", "db"]);
}

#[test]
fn an_exception_from_the_proxy_may_be_for_one_port() {
    let list = NoProxy::parse("a.example:8080, *.B.example. 192.0.2.0/24,[2001:db8::1]:80,::2,c.example:x");
    let names = [("x.a.example", 8080), ("a.example", 80), ("b.example", 1), ("ab.example", 1), ("c.example", 1)];
    assert_eq!(names.map(|(text, port)| list.exempts_name(&name(text), port)), [true, false, true, false, false]);
    let addresses = ["192.0.2.9:1", "192.0.3.9:1", "[2001:db8::1]:80", "[2001:db8::1]:81", "[::2]:1"];
    assert_eq!(addresses.map(|text| list.exempts_address(text.parse().unwrap())), [true, false, true, false, true]);
}
