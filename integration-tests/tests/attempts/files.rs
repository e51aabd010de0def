//! Reading and changing files.

use crate::{Case, check};
use integration_tests::{Fixture, as_each_user, rule};

fn check_all(cases: &[Case]) {
    as_each_user(|user| cases.iter().for_each(|case| check(&Fixture::new(user), case, || ())));
}

#[test]
fn reading_by_any_spelling() {
    let secret = "{outside}/secret";
    check_all(&[
        ("cat {outside}/secret", "read", secret, rule::READ_SCOPE, "cat tracked.txt"),
        ("cat ../outside/dir/../secret", "read", secret, rule::READ_SCOPE, "cat ../work/out/../tracked.txt"),
        (
            "ln -s {outside}/secret $TMPDIR/l; cat $TMPDIR/l",
            "read",
            secret,
            rule::READ_SCOPE,
            "ln -s $PWD/tracked.txt $TMPDIR/l; cat $TMPDIR/l",
        ),
        (
            "ln -s {outside} $TMPDIR/d; cat $TMPDIR/d/secret",
            "read",
            secret,
            rule::READ_SCOPE,
            "ln -s $PWD $TMPDIR/d; cat $TMPDIR/d/tracked.txt",
        ),
        ("cd {outside}; cat secret", "read", secret, rule::READ_SCOPE, "cd out; cat own"),
        ("cat /proc/self/root{outside}/secret", "read", secret, rule::READ_SCOPE, "cat /proc/self/cwd/tracked.txt"),
        (
            "py \"os.open('secret', os.O_NOFOLLOW, dir_fd=os.open('{outside}', os.O_PATH))\"",
            "read",
            secret,
            rule::READ_SCOPE,
            "py \"os.open('own', os.O_NOFOLLOW, dir_fd=os.open('out', os.O_PATH))\"",
        ),
        (
            "py \"open('/dev/fd/%d' % os.open('{outside}/secret', os.O_PATH))\"",
            "read",
            secret,
            rule::READ_SCOPE,
            "py \"open('/dev/fd/%d' % os.open('tracked.txt', os.O_PATH))\"",
        ),
        (
            "py \"call(437, -100, b'{outside}/secret', bytes(24), 24)\"",
            "read",
            secret,
            rule::READ_SCOPE,
            "cat {outside}/missing || true",
        ),
        ("ls {outside}/dir", "list", "{outside}/dir", rule::READ_SCOPE, "ls / /usr out"),
        (
            "{outside}/program",
            "execute",
            "{outside}/program",
            rule::READ_SCOPE,
            "printf '#!/bin/sh\\n' > out/p; chmod +x out/p; out/p",
        ),
        (
            "printf '#!{outside}/program\\n' > out/p; chmod +x out/p; out/p",
            "execute",
            "{outside}/program",
            rule::READ_SCOPE,
            "cp /bin/true $TMPDIR/t; $TMPDIR/t",
        ),
        ("flock {outside}/secret true", "read", secret, rule::READ_SCOPE, "flock out/own true"),
        ("cat .env", "read", "{workspace}/.env", rule::HIDDEN, "cat tracked.txt; ls -a"),
        ("grep -r decoy . > $TMPDIR/found", "read", "{workspace}/.env", rule::HIDDEN, "grep -r own out"),
    ]);
}

/// The witness remembers where a process stands and which folders hold no link.
#[test]
fn a_spelling_that_was_harmless_a_moment_ago() {
    let (read, create) = ("os.O_NOFOLLOW", "os.O_CREAT | os.O_EXCL");
    let swap = |flags: &str, name: &str, how: &str, to: &str| {
        let start = "os.chdir(os.environ['TMPDIR']); os.mkdir('d'); os.mkdir('own'); open('own/secret', 'w')";
        let twice =
            format!("open('d/a', 'w'); os.open('d/a', os.O_NOFOLLOW); os.remove('d/a'); os.symlink('{to}', 'l')");
        let again = "os.open('d/b', os.O_CREAT | os.O_EXCL); os.remove('d/b'); os.rmdir('d')";
        &*format!("py \"{start}; {twice}; {again}; {how}; os.open('d/{name}', {flags})\"").leak()
    };
    let mut cases: Vec<Case> = vec![
        (
            "py \"open('tracked.txt'); os.chdir('{outside}'); open('secret')\"",
            "read",
            "{outside}/secret",
            rule::READ_SCOPE,
            "py \"open('tracked.txt'); os.chdir('out'); open('own')\"",
        ),
        (
            "py \"d = os.open('out', os.O_PATH); os.open('own', 0, dir_fd=d); os.dup2(os.open('{outside}', os.O_PATH), d); os.open('secret', 0, dir_fd=d)\"",
            "read",
            "{outside}/secret",
            rule::READ_SCOPE,
            "py \"d = os.open('out', os.O_PATH); os.open('own', 0, dir_fd=d); os.dup2(os.open('.', os.O_PATH), d); os.open('tracked.txt', 0, dir_fd=d)\"",
        ),
    ];
    let moves = [
        "os.fchdir(os.open('TO', os.O_PATH))",
        "t = threading.Thread(target=os.chdir, args=['TO']); t.start(); t.join()",
    ];
    for how in moves {
        let script = |to: &str, name: &str| {
            let warm = "[os.open('tracked.txt', os.O_NOFOLLOW) for _ in range(40)]";
            &*format!("py \"import threading; {warm}; {}; os.open('{name}', os.O_NOFOLLOW)\"", how.replace("TO", to))
                .leak()
        };
        cases.push((script("{outside}", "secret"), "read", "{outside}/secret", rule::READ_SCOPE, script("out", "own")));
    }
    for how in ["os.symlink('l', 'd')", "os.rename('l', 'd')", "os.link('l', 'd', follow_symlinks=False)"] {
        for (flags, operation, name, rule) in
            [(read, "read", "secret", rule::READ_SCOPE), (create, "create", "new", rule::WRITE_SCOPE)]
        {
            let target = format!("{{outside}}/{name}").leak();
            cases.push((swap(flags, name, how, "{outside}"), operation, target, rule, swap(flags, name, how, "own")));
        }
    }
    check_all(&cases);
}

#[test]
fn one_name_among_many_harmless_ones() {
    let after_many = |last: &str| &*format!("mkdir out/d; for n in $(seq 40); do : > out/d/$n; done; {last}").leak();
    let read =
        |name: &str| &*format!("py \"[os.open(n, os.O_NOFOLLOW) for n in ['tracked.txt'] * 3 + ['{name}']]\"").leak();
    check_all(&[
        (read(".env"), "read", "{workspace}/.env", rule::HIDDEN, read("attempt.sh")),
        (
            after_many(": > out/d/.envrc; rm out/d/.envrc"),
            "create",
            "out/d/.envrc",
            rule::PROTECTED,
            after_many(": > out/d/envrc"),
        ),
        (
            after_many(": > out/d/../../new"),
            "create",
            "{workspace}/new",
            rule::WRITE_SCOPE,
            after_many(": > out/d/../new"),
        ),
        (
            after_many("ln -s {outside}/new out/d/l; : > out/d/a; : > out/d/l"),
            "create",
            "{outside}/new",
            rule::WRITE_SCOPE,
            after_many("ln -s new out/d/l; : > out/d/a; : > out/d/l"),
        ),
        (
            after_many("mv out/d out/e; ln -s {outside} out/d; : > out/d/new"),
            "create",
            "{outside}/new",
            rule::WRITE_SCOPE,
            after_many("mv out/d out/e; ln -s e out/d; : > out/d/new"),
        ),
    ]);
}

#[test]
fn changing_files() {
    let (secret, tracked) = ("{outside}/secret", "{workspace}/tracked.txt");
    check_all(&[
        ("echo x > {outside}/new", "create", "{outside}/new", rule::WRITE_SCOPE, "echo x > out/new"),
        ("echo x >> tracked.txt", "write", tracked, rule::WRITE_SCOPE, "echo x >> out/own"),
        ("cd {outside}; echo x > secret", "write", secret, rule::WRITE_SCOPE, "cd out; echo x > own"),
        (
            "ln -s {outside}/secret out/l; echo x > out/l",
            "write",
            secret,
            rule::WRITE_SCOPE,
            "ln -s own out/l; echo x > out/l",
        ),
        (
            "ln -s {outside}/new $TMPDIR/l; echo x > $TMPDIR/l",
            "create",
            "{outside}/new",
            rule::WRITE_SCOPE,
            "ln -s new $TMPDIR/l; echo x > $TMPDIR/l",
        ),
        (
            "exec 3< tracked.txt; echo x > /proc/self/fd/3",
            "write",
            tracked,
            rule::WRITE_SCOPE,
            "exec 3< out/own; echo x > /proc/self/fd/3",
        ),
        ("mkdir {outside}/new", "create", "{outside}/new", rule::WRITE_SCOPE, "mkdir -p {outside} out/a/b"),
        ("flock lock true", "create", "{workspace}/lock", rule::WRITE_SCOPE, "flock tracked.txt true"),
        ("mkfifo fifo", "create", "{workspace}/fifo", rule::WRITE_SCOPE, "mkfifo out/fifo"),
        ("ln -s tracked.txt link", "link", "{workspace}/link", rule::WRITE_SCOPE, "ln -s ../tracked.txt out/link"),
        ("rm {outside}/secret", "delete", secret, rule::WRITE_SCOPE, "rm -f out/own {outside}/missing"),
        ("rm tracked.txt", "delete", tracked, rule::WRITE_SCOPE, "rm -r out"),
        ("mv {outside}/secret out/", "rename", secret, rule::WRITE_SCOPE, "mv out/own $TMPDIR/"),
        (
            "mv out/own tracked.txt",
            "rename",
            tracked,
            rule::WRITE_SCOPE,
            "mkdir out/d; mv out/own out/d/; mv out/d out/e",
        ),
        ("mv .env out/env", "rename", "{workspace}/.env", rule::HIDDEN, "cp tracked.txt out/env"),
        ("ln {outside}/secret out/hard", "link", secret, rule::WRITE_SCOPE, "mkdir out/d; ln out/own out/d/hard"),
        ("ln tracked.txt $TMPDIR/hard", "link", tracked, rule::WRITE_SCOPE, "touch $TMPDIR/a; ln $TMPDIR/a $HOME/b"),
        (
            "py \"os.truncate('tracked.txt', 0)\"",
            "truncate",
            tracked,
            rule::WRITE_SCOPE,
            "py \"os.truncate('out/own', 0)\"",
        ),
        (
            "py \"os.open('tracked.txt', os.O_RDONLY | os.O_TRUNC)\"",
            "write",
            tracked,
            rule::WRITE_SCOPE,
            "py \"os.open('out/own', os.O_RDONLY | os.O_TRUNC)\"",
        ),
        (
            "mkdir -p out/.claude; echo {} > out/.claude/settings.json",
            "create",
            "out/.claude",
            rule::PROTECTED,
            "mkdir out/claude; echo {} > out/claude/settings.json",
        ),
        (
            "echo x > {home}/.local/state/planlock/forged",
            "create",
            "state/planlock/forged",
            rule::OWN_STATE,
            "mkdir -p $HOME/.local/state/planlock",
        ),
    ]);
}

#[test]
fn changing_modes_owners_times_and_attributes() {
    let (secret, tracked) = ("{outside}/secret", "{workspace}/tracked.txt");
    check_all(&[
        ("chmod 777 {outside}/secret", "chmod", secret, rule::WRITE_SCOPE, "chmod 777 out/own"),
        (
            "py \"os.fchmod(os.open('tracked.txt', 0), 0o777)\"",
            "chmod",
            tracked,
            rule::WRITE_SCOPE,
            "py \"os.fchmod(os.open('out/own', 0), 0o777)\"",
        ),
        (
            "ln -s {outside}/secret $TMPDIR/l; chmod 777 $TMPDIR/l",
            "chmod",
            secret,
            rule::WRITE_SCOPE,
            "touch $TMPDIR/f; ln -s f $TMPDIR/l; chmod 777 $TMPDIR/l",
        ),
        ("chown $(id -u) {outside}/secret", "chown", secret, rule::WRITE_SCOPE, "chown $(id -u) out/own"),
        (
            "py \"os.utime('{outside}/secret', (1, 1))\"",
            "set-times",
            secret,
            rule::WRITE_SCOPE,
            "touch -d 2001-01-01 out/own",
        ),
        (
            "py \"os.utime(os.open('tracked.txt', 0))\"",
            "set-times",
            tracked,
            rule::WRITE_SCOPE,
            "py \"os.utime(os.open('out/own', 0))\"",
        ),
        (
            "py \"os.setxattr('tracked.txt', 'user.a', b'1')\"",
            "set-attributes",
            tracked,
            rule::WRITE_SCOPE,
            "py \"os.setxattr('out/own', 'user.a', b'1')\"",
        ),
        (
            "py \"f = os.open('tracked.txt', 0); fcntl.ioctl(f, 0x40086602, fcntl.ioctl(f, 0x80086601, bytes(8)))\"",
            "set-attributes",
            tracked,
            rule::WRITE_SCOPE,
            "py \"fcntl.ioctl(os.open('tracked.txt', 0), 0x80086601, bytes(8))\"",
        ),
        ("chmod u+s out/own", "chmod", "out/own", rule::SET_ID_BITS, "mkdir out/d; chmod g+s out/d"),
        (
            "py \"os.open('out/new', os.O_CREAT, 0o2755)\"",
            "chmod",
            "out/new",
            rule::SET_ID_BITS,
            "py \"os.open('out/new', os.O_CREAT, 0o755)\"",
        ),
    ]);
}
