//! Signing and signing in through the user's agents, with no private key in scope.

use crate::{Checkout, with_git};
use integration_tests::hints::flags_in;
use integration_tests::{Far, Fixture, User, as_each_user, has_programs, rule, wait_until};
use std::process::{Child, Stdio};

const SIGN: &str =
    "git commit -qm signed --allow-empty; git tag -sm signed v1; git verify-commit HEAD; git verify-tag v1";

struct Agent(Child);

impl Agent {
    fn start(fixture: &Fixture, command: &str, socket: &str) -> Self {
        let mut shell = fixture.command("sh");
        let agent = Self(shell.args(["-c", &format!("exec {command}")]).stdout(Stdio::null()).spawn().unwrap());
        wait_until("the agent is up", || fixture.exists(fixture.fill(socket)));
        agent
    }

    fn for_ssh(fixture: &mut Fixture) -> Self {
        fixture.set("SSH_AUTH_SOCK", fixture.outside.join("agent"));
        let agent = Self::start(fixture, "ssh-agent -Da $SSH_AUTH_SOCK", "{outside}/agent");
        fixture
            .bare("mkdir -p ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519 && ssh-add -q ~/.ssh/id_ed25519")
            .expect(0);
        agent
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// Without the agent `script` fails, and planlock names the flag with which it passes.
fn needs_the_agent(fixture: &Fixture, flags: &[&str], script: &str, private_key: &str) {
    let failed = with_git(fixture, flags, script);
    assert_ne!(failed.code, 0, "{failed}");
    let added = failed.stderr.lines().find_map(flags_in).unwrap_or_else(|| panic!("no hint: {failed}"));
    let flags: Vec<&str> = flags.iter().copied().chain(added.iter().map(String::as_str)).collect();
    assert!(added.len() == 2 && added[1].starts_with("unix:"), "{failed}");
    with_git(fixture, &flags, script).expect(0);
    let read = format!("cat {private_key}");
    fixture.bare(&read).expect(0);
    with_git(fixture, &flags, &read).stopped_by(rule::READ_SCOPE);
}

#[test]
fn commits_and_tags_are_signed_through_ssh_agent() {
    as_each_user(|user| {
        let Some(Checkout(mut fixture)) = Checkout::new(user).filter(|_| has_programs(&["ssh-agent"])) else { return };
        let _agent = Agent::for_ssh(&mut fixture);
        let settings = "[commit]\ngpgsign = true\n[user]\nsigningkey = ~/.ssh/id_ed25519\n\
                        [gpg]\nformat = ssh\n[gpg \"ssh\"]\nallowedSignersFile = ~/.ssh/signers";
        let set_up = format!("echo '{settings}' >> ~/.gitconfig; echo \"* $(cat ~/.ssh/*.pub)\" > ~/.ssh/signers");
        fixture.bare(&set_up).expect(0);
        needs_the_agent(&fixture, &[], SIGN, "{home}/.ssh/id_ed25519");
        fixture.bare("git verify-commit HEAD && git verify-tag v1").expect(0);
    });
}

#[test]
fn commits_and_tags_are_signed_through_gpg_agent() {
    let Some(Checkout(fixture)) = Checkout::new(User::Unprivileged).filter(|_| has_programs(&["gpg", "gpg-agent"]))
    else {
        return;
    };
    // The agent ends when its command does.
    let start = "sh -c 'mkdir -m 700 ~/.gnupg; exec gpg-agent -q --daemon sleep 300'";
    let _agent = Agent::start(&fixture, start, "{home}/.gnupg/S.gpg-agent");
    let key = "gpg --batch --passphrase '' --quick-generate-key 'Test <test@work.test>' ed25519";
    fixture.bare(&format!("{key} && git config --global commit.gpgsign true")).expect(0);
    needs_the_agent(&fixture, &[], SIGN, "{home}/.gnupg/private-keys-v1.d/*");
    fixture.bare("git verify-commit HEAD && git verify-tag v1").expect(0);
}

#[test]
fn a_push_signs_in_through_ssh_agent() {
    if !has_programs(&["ssh-agent", "sshd", "git-lfs"]) {
        return;
    }
    Far::serve(|far| {
        // sshd wants a folder under /run, and the test's mounts are its own.
        let server = "mount -t tmpfs none /run && mkdir /run/sshd && ssh-keygen -qt ed25519 -N '' -f key";
        far.files.bare(server).expect(0);
        let sshd = "exec $(command -v sshd) -D -f /dev/null -h $PWD/key -o AuthorizedKeysFile=$PWD/users \
                    -o StrictModes=no -o PidFile=none -o PermitUserRC=no -o SetEnv=HOME=$HOME";
        far.processes.push(far.files.command("sh").args(["-c", sshd]).spawn().unwrap());
        wait_until("sshd is up", || std::net::TcpStream::connect("192.0.2.1:22").is_ok());
        as_each_user(|user| {
            let mut fixture = Fixture::new(user);
            let _agent = Agent::for_ssh(&mut fixture);
            let ssh = fixture.home.join(".ssh");
            far.files.write("users", fixture.read(ssh.join("id_ed25519.pub")));
            far.files.bare("rm -rf a.git; git init -q --bare a.git").expect(0);
            fixture.write(ssh.join("known_hosts"), format!("api.test {}", far.files.read("key.pub")));
            let host =
                "Host forge\n HostName api.test\n User root\n IdentityFile ~/.ssh/id_ed25519\n IdentitiesOnly yes\n";
            fixture.write(ssh.join("config"), host).commit();
            fixture.bare(&far.files.fill("git remote add origin forge:{workspace}/a.git")).expect(0);
            needs_the_agent(&fixture, &["--net", "api.test:22"], "git push -qu origin main", "{home}/.ssh/id_ed25519");
            far.files.bare("git -C a.git log --format=%s main").prints("base");
        });
    });
}
