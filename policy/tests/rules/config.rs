use policy::config::Config;

#[test]
fn every_key_is_read() {
    let text = "\u{feff}version = 1\r\nallow_lists = ['deploy/*.txt']\r\nprotect = ['scripts/']\r\n\
                [ceiling]\r\nnetwork = []\r\nlimits = { memoryMb = 512 }\r\n[profiles.ours]\r\n";
    let config = Config::parse(text.as_bytes()).unwrap();
    assert_eq!((config.allow_lists.concat(), config.protect.concat()), ("deploy/*.txt".into(), "scripts/".into()));
    assert_eq!(config.ceiling.settings(), [("limits.memoryMb".to_owned(), "512".to_owned())]);
    assert!(config.profiles.contains_key("ours"));
    assert!(config.bounds("network") && !config.bounds("write"));
}

#[test]
fn an_empty_file_sets_no_ceiling() {
    assert!(Config::parse(b"").unwrap().ceiling.is_unset());
}

#[test]
fn bad_input_names_the_place_and_the_fix() {
    let large = "#".repeat((1 << 20) + 1);
    let cases = [
        ("[ceiling]\nnetwrk = []", "line 2", "did you mean \"network\"?"),
        ("protect = []\nprotect = []", "line 2", "valid TOML"),
        ("protect = 'a'", "line 1", "expected type"),
        ("\"`\\u001b`a\" = 1", "line 1", ""),
        ("version = 2", "version", "use 1"),
        ("ceiling.network = ['a b']", "ceiling.network[0]", "host:port"),
        ("allow_lists = ['{a']", "allow_lists", "a glob"),
        (&large, "the file", "smaller"),
    ];
    for (text, place, fix) in cases {
        let error = Config::parse(text.as_bytes()).unwrap_err();
        assert!(error.place == place && error.fix.contains(fix) && !error.to_string().contains('\x1b'), "{error}");
    }
}
