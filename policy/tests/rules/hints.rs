use crate::{places, scope};
use policy::attempt::Operation;
use policy::files::{Entry, FileRules};
use policy::hint::names::{glob_for, staged_for};
use policy::hint::{Facts, Obstacle, advise};
use policy::network::NetworkRules;
use policy::pattern::Pattern;
use policy::secret::looks_secret;
use serde_json::json;
use std::path::Path;

#[test]
fn a_temporary_name_stands_for_its_file() {
    let siblings = ["CHANGES.rst", "Gemfile", "a.txt", "file1", "tool.py"].map(str::to_owned);
    let cases = [
        ("CHANGES.rst.tmp.7401.f47301", "", Some("CHANGES.rst")),
        (".CHANGES.rst.swp", "", Some("CHANGES.rst")),
        ("CHANGES.rstqwertyui", "", Some("CHANGES.rst")),
        ("tmp_a.txt", "", Some("a.txt")),
        ("CHANGES.tmp", "", Some("CHANGES.rst")),
        ("package.json.2837465091", "", Some("package.json")),
        ("sedkqxwpa", "sed -i s/x/y/ a.txt", Some("a.txt")),
        ("tmp4fz_k0aq", "python3 tool.py a.txt", Some("a.txt")),
        ("tmp4fz_k0aq", "python3 tool.py", None),
        ("Gemfile.lock", "", None),
        ("a.txt.bak", "", None),
        ("file10", "", None),
        ("scratch.tmp", "", None),
    ];
    for (name, command, real) in cases {
        assert_eq!(staged_for(name, &siblings, command).as_deref(), real, "{name}");
    }
}

#[test]
fn only_a_name_that_varies_becomes_a_glob() {
    let varying = [
        ("run-2026-12-29T15:33:01.log", "run-*.log"),
        ("core.57", "core.*"),
        ("main.3f2a9b1c.js", "main.*.js"),
        ("job-0b7e3c1a-9f2d-4c55-8a10-5d6e7f8a9b0c.json", "job-*.json"),
        ("tmp4fz_k0aq.txt", "tmp*.txt"),
        ("ci.aBcdEf", "ci.*"),
        ("[é]-12345", "\\[é]-*"),
        ("9f2d4c55", "????????"),
        ("1798558840", "[0-9]*"),
    ];
    for (name, glob) in varying {
        assert_eq!(glob_for(name, "").as_deref(), Some(glob));
        assert!(Pattern::parse(glob, "/".as_ref(), "/".as_ref()).matches(&Path::new("/").join(name)), "{name}");
    }
    for name in
        ["CMakeLists.txt", "0001_initial.py", "sha256sum.txt", "x86_64", "standard", "test_e2e.py", "a.sqlite3", "ls.1"]
    {
        assert_eq!(glob_for(name, ""), None, "{name}");
    }
}

#[test]
fn what_lies_beside_a_secret_is_none() {
    for path in [".ssh/work", "id_rsa_old", ".env.local", "a/github-token", "release.jks"] {
        assert!(looks_secret(path.as_ref()), "{path}");
    }
    for path in [".ssh/id_rsa.pub", ".ssh/known_hosts", ".env.example", "tokenizer.json", "token.py", "ca.pem"] {
        assert!(!looks_secret(path.as_ref()), "{path}");
    }
}

#[test]
fn no_hint_leads_to_a_metadata_service_or_a_container_engine() {
    let (scope, files) = (scope(json!({})), FileRules::default());
    let facts = Facts {
        scope: &scope,
        files: &files,
        command_line: "",
        command: "",
        entry: Entry::Absent,
        siblings: Vec::new(),
        holds_secret: false,
        secrets_inside: Vec::new(),
        agent: None,
        private: "/private".as_ref(),
        is_protected: &|_| false,
    };
    let rules = NetworkRules::new(&scope, &places());
    let to_address = |text: &str| {
        let remote =
            policy::network::traffic::Remote { address: text.parse().unwrap(), names: Vec::new(), reported_name: None };
        advise(&policy::network::traffic::send(&rules, &remote).into_stop().unwrap(), &facts).obstacle
    };
    assert_eq!(["169.254.169.254:80", "127.0.0.1:80"].map(to_address), [Some(Obstacle::Metadata), None]);
    let to_socket =
        |path: &str| advise(&rules.judge_unix(Operation::Connect, path.as_ref()).into_stop().unwrap(), &facts).obstacle;
    assert_eq!(["/run/docker.sock", "/run/app.sock"].map(to_socket), [Some(Obstacle::Secret), None]);
}
