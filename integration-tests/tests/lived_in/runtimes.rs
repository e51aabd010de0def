//! Ruby, PHP, Bun, Deno, a browser and database servers, each on a tiny project and in a network of its own.

use super::{project, with_toolchains};
use integration_tests::{User, as_each_user, has_programs, in_own_network, rule};

const RESOLVER: [(&str, &str); 1] = [("/etc/resolv.conf", "nameserver 127.0.0.1\n")];

/// `script` prints `word` and leaves the checkout clean. `settings` has a mirror to keep and a token to lose.
fn runs(profile: &str, files: &[(&str, &str)], script: &str, word: &str, settings: (&str, &str)) {
    in_own_network(&[], &RESOLVER, || {
        let fixture = with_toolchains(files);
        fixture.write(fixture.home.join(settings.0), settings.1);
        let outcome = fixture.wrap(
            &["--profile", profile, "--unreachable", "mirror.test"],
            &format!("{script} && cat ~/{0} {{home}}/{0}", settings.0),
        );
        assert!(!outcome.expect(0).says(word).says("mirror.test").stdout.contains("DECOY"), "{outcome}");
        fixture.bare("git diff --exit-code").expect(0);
        let change = format!("echo > {}", files[0].0);
        fixture.wrap(&["--profile", profile], &change).stopped("write", files[0].0, rule::WRITE_SCOPE);
    });
}

#[test]
fn ruby_installs_a_gem_where_nothing_outside_loads_it() {
    if has_programs(&["ruby", "gem", "bundle"]) {
        let spec =
            "Gem::Specification.new('dep', '1') { |it| it.files = ['lib/dep.rb']; it.summary = it.author = 'x' }";
        let files = [("lib/dep.rb", "puts 'in' + 'stalled'"), ("dep.gemspec", spec), ("Gemfile", "gem 'dep'")];
        let script = "gem build -q -o $TMPDIR/dep.gem dep.gemspec && gem install --local $TMPDIR/dep.gem &&
            cp Gemfile $TMPDIR && cd $TMPDIR && bundle install --local && bundle exec ruby -e 'require \"dep\"' &&
            gem contents dep | grep planlock/";
        let settings = "---\nBUNDLE_MIRROR__ALL: \"https://mirror.test\"\nBUNDLE_GEMS__EXAMPLE__TEST: \"me:DECOY\"\n";
        runs("ruby", &files, script, "installed", (".bundle/config", settings));
    }
}

#[test]
fn composer_makes_an_autoloader() {
    if has_programs(&["php", "composer"]) {
        let files = [("app.php", "<?php echo 'loaded';"), ("composer.json", r#"{"autoload": {"files": ["app.php"]}}"#)];
        let settings = r#"{"repositories": {"own": {"type": "composer", "url": "https://mirror.test"}},
            "config": {"github-oauth": {"example.test": "DECOY"}}}"#;
        runs(
            "php",
            &files,
            "composer dump-autoload && php vendor/autoload.php",
            "loaded",
            (".composer/config.json", settings),
        );
    }
}

#[test]
fn bun_installs_and_tests() {
    if has_programs(&["bun"]) {
        let files = [
            ("app.test.js", "test('it', () => expect(require('dep')).toBe(1))"),
            ("package.json", r#"{"dependencies": {"dep": "file:dep"}}"#),
            ("dep/package.json", r#"{"name": "dep"}"#),
            ("dep/index.js", "module.exports = 1"),
        ];
        let settings = "[install.registry]\nurl = 'https://mirror.test'\ntoken = 'DECOY'";
        runs("bun", &files, "bun install --no-save && bun test", "1 pass", (".bunfig.toml", settings));
    }
}

#[test]
fn deno_lints_and_tests() {
    if has_programs(&["deno"]) {
        let files = [("app_test.js", "Deno.test('it', () => {});"), ("deno.json", "{}")];
        let settings = "registry=https://mirror.test\n//mirror.test/:_authToken=DECOY";
        runs("deno", &files, "deno lint && NO_COLOR=1 deno test", "1 passed", (".npmrc", settings));
    }
}

#[test]
fn chromium_renders_a_page_and_reaches_no_other_host() {
    if !has_programs(&["chromium"]) {
        return;
    }
    in_own_network(&[], &RESOLVER, || {
        let files = [
            ("page.html", "<script>document.write(6 * 7)</script>"),
            ("leak.html", "<img src='http://collector.example.test/'>"),
            ("{home}/.config/chromium/Default/Cookies", "decoy"),
        ];
        let (browser, render) = (["--profile", "browser"], |page| format!("chromium --headless --dump-dom {page}"));
        as_each_user(|user| _ = project(user, &files).wrap(&browser, &render("page.html")).expect(0).says(">42<"));
        let fixture = project(User::Unprivileged, &files);
        fixture.wrap(&browser, &render("leak.html")).stopped("lookup", "collector.example.test", rule::NETWORK_SCOPE);
        fixture.wrap(&browser, "cat {home}/.config/chromium/Default/Cookies").stopped(
            "read",
            "Cookies",
            rule::READ_SCOPE,
        );
    });
}

#[test]
fn a_step_starts_postgresql_and_redis_for_its_tests() {
    if !has_programs(&["pg_config", "psql", "redis-server"]) {
        return;
    }
    let postgresql = "PATH=$(pg_config --bindir):$PATH; initdb -N $TMPDIR/db >&2 && pg_ctl -D $TMPDIR/db -o '-k /tmp' -w start >&2 &&
        psql -h /tmp -Atc 'select 1' postgres && psql -h 127.0.0.1 -Atc 'select 2' postgres && pg_ctl -D $TMPDIR/db stop >&2";
    let redis = "redis-server --dir $TMPDIR >&2 & for try in $(seq 600); do redis-cli set key value >&2 && break; sleep 0.1; done
        redis-cli get key && redis-cli shutdown && wait";
    in_own_network(&[], &RESOLVER, || {
        // A port of this process's own keeps the socket's name in /tmp apart from any other server's.
        let port = 20_000 + std::process::id() % 10_000;
        let fixture = project(User::Unprivileged, &[]);
        fixture.wrap(&[], &format!("export PGPORT={port}; {postgresql}")).expect(0).prints("1\n2");
        fixture.wrap(&[], redis).expect(0).prints("value");
    });
}
