//! Verdicts on single calls, from facts alone.

use policy::attempt::{Breach, Grant, Operation};
use policy::files::{Change, FileRules, StepNames, Writable};
use policy::host::HostName;
use policy::network::traffic::{self, Connection, Datagram, Listener, Remote};
use policy::network::{NetworkRules, Route};
use policy::privilege::{self, Request};
use policy::process::{self, Owner};
use policy::verdict::{Rule, Target, Verdict};
use policy::widening::Places;
use std::convert::Infallible;
use std::path::Path;

/// `None` if it is allowed, and otherwise whether it stops, and its rule.
fn denied<T>(verdict: Verdict<T>) -> Option<(bool, Rule)> {
    match verdict {
        Verdict::Allow(_) => None,
        Verdict::Note(denial) => Some((false, denial.rule)),
        Verdict::Stop(denial) => Some((true, denial.rule)),
    }
}

fn network() -> NetworkRules {
    let scope = serde_json::from_value(serde_json::json!({"network": ["api.example", "192.0.2.7:9000"]})).unwrap();
    NetworkRules::new(&scope, &Places::default())
}

fn remote(address: &str, name: Option<&str>) -> Remote {
    let reported_name = name.map(|name| HostName::parse(name).unwrap());
    Remote { address: address.parse().unwrap(), names: reported_name.iter().cloned().collect(), reported_name }
}

#[test]
fn a_connection_goes_where_its_facts_say() {
    let connect =
        |to: &Remote, listener| traffic::connect(&network(), to, false, || Ok::<_, Infallible>(listener)).unwrap();
    let approved = remote("192.0.2.1:443", Some("api.example"));
    assert_eq!(connect(&approved, Listener::Other), Verdict::Allow(Connection::Relayed(approved.granted_route())));
    assert_eq!(connect(&remote("192.0.2.1:53", None), Listener::Other), Verdict::Allow(Connection::NameServer));
    assert_eq!(denied(connect(&remote("127.0.0.1:80", None), Listener::Nobody)), Some((false, Rule::NothingListens)));
    assert_eq!(denied(connect(&remote("127.0.0.1:80", None), Listener::Other)), Some((true, Rule::OutsideNetwork)));
    let other_port = connect(&remote("192.0.2.1:22", Some("api.example")), Listener::Other).into_stop().unwrap();
    let fixed = Breach::new(Operation::Connect, "api.example:22", "not in scope.network");
    assert_eq!(Breach::from(other_port), fixed.fixed_by(Grant::Network("api.example:22".to_owned())));
}

#[test]
fn a_host_name_grants_no_datagram() {
    let send = |address, name| traffic::send(&network(), &remote(address, name));
    assert_eq!(send("192.0.2.7:9000", None), Verdict::Allow(Datagram::Sent));
    assert_eq!(send("192.0.2.1:53", None), Verdict::Allow(Datagram::Query));
    assert_eq!(denied(send("192.0.2.1:443", Some("api.example"))), Some((false, Rule::Quic)));
    assert_eq!(denied(send("192.0.2.1:444", Some("api.example"))), Some((true, Rule::NameGrantsTcpOnly)));
}

#[test]
fn a_request_must_name_the_host_that_was_dialled() {
    let route: Route = remote("192.0.2.1:443", Some("api.example")).granted_route();
    let mismatch = Some((true, Rule::HostMismatch("api.example".to_owned())));
    assert_eq!(route.judge_host("API.example"), Verdict::Allow(route.names.first()));
    assert_eq!(denied(route.judge_host("other.example")), mismatch);
    assert_eq!(denied(route.judge_server_name(None)), mismatch);
    assert_eq!(denied(Route { address_is_listed: true, ..route }.judge_server_name(None)), None);
}

#[test]
fn only_a_step_s_own_processes_may_be_touched() {
    let other = || Owner::Other(Target::ProcessGroup(7));
    assert_eq!(denied(process::signal(Owner::Step, 9)), None);
    assert_eq!(denied(process::signal(other(), 0)), Some((false, Rule::ExistenceCheck)));
    assert_eq!(denied(process::signal(other(), 9)), Some((true, Rule::ForeignProcess)));
    assert_eq!(denied(process::aim_sigio(Owner::Step, false)), Some((false, Rule::SignalsUnscoped)));
    let write = |path: &str| denied(process::write_proc(path.as_ref(), |pid| Ok::<_, Infallible>(pid == 5)).unwrap());
    assert_eq!(write("/proc/5/task/6/comm"), None);
    for path in ["/proc/4/comm", "/proc/5/uid_map", "/proc/sys/kernel/hostname"] {
        assert_eq!(write(path), Some((true, Rule::KernelSettings)), "{path}");
    }
}

#[test]
fn ids_may_only_stay_as_they_are() {
    let set = |wanted: &[u32]| privilege::judge(Request::Ids { call: "setresuid", wanted: wanted.into(), own: 1000 });
    assert_eq!(denied(set(&[1000, 1000])), Some((false, Rule::ChangesNothing)));
    assert_eq!(set(&[1000, 0]).into_stop().unwrap().target.to_string(), "setresuid(0)");
}

#[test]
fn shared_memory_is_the_step_s_own_only_while_its_name_lasts() {
    let (rules, mut names, path) = (FileRules::default(), StepNames::default(), Path::new("/dev/shm/pool"));
    let operation = Operation::Write;
    let change = |is_new| Change { operation, path, is_folder: false, is_new, removes: false, in_provisional: false };
    assert_eq!(denied(names.judge_write(&rules, change(false))), Some((true, Rule::OutsideWrite)));
    for is_new in [true, false] {
        assert_eq!(names.judge_write(&rules, change(is_new)), Verdict::Allow(Writable::Scratch));
    }
    assert_eq!(denied(names.judge_read(&rules, Operation::Read, path)), None);
    names.forget(path);
    assert_eq!(denied(names.judge_read(&rules, Operation::Read, path)), Some((true, Rule::OutsideRead)));
}
