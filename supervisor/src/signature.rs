//! SSH signatures. OpenSSH's own `ssh-keygen` makes and checks them, so its keys, agents and `allowed_signers`
//! options all mean here what they mean to git.

use crate::error::{Context, Error, Result, exit, read_input};
use crate::tool;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub const MAX_SIGNERS_BYTES: usize = 1 << 20;
const MAX_SIGNATURE_BYTES: usize = 64 << 10;

/// What a signature is for. Each has its own namespace, so a runner's report key cannot approve a plan by accident.
#[derive(Clone, Copy)]
pub enum Purpose {
    Plan,
    Report,
}

impl Purpose {
    fn namespace(self) -> &'static str {
        match self {
            Self::Plan => "planlock",
            Self::Report => "planlock-report",
        }
    }

    fn refuse(self, problem: String) -> Error {
        match self {
            Self::Plan => Error::new(
                exit::NOT_APPROVED,
                problem,
                "have an allowed signer review the plan, then: planlock approve PLAN --key SSH_KEY",
            ),
            Self::Report => Error::new(exit::VIOLATION, problem, "do not trust it; get the report from its runner"),
        }
    }
}

/// The text of an `allowed_signers` file, and where it came from.
pub struct Signers {
    pub text: Vec<u8>,
    pub source: String,
}

impl Signers {
    pub fn read(file: &Path) -> Result<Self> {
        Ok(Self { text: read_input(file, MAX_SIGNERS_BYTES)?, source: file.display().to_string() })
    }

    /// Who signed `message`, going by the signature that lies beside `file`.
    pub fn verify(&self, workspace: &Path, purpose: Purpose, file: &Path, message: &[u8]) -> Result<String> {
        let beside = beside(file);
        if !beside.is_file() {
            return Err(purpose.refuse(format!("there is no signature {}", beside.display())));
        }
        let signature = read_input(&beside, MAX_SIGNATURE_BYTES)?;
        let folder = folder_of(&[("signers", &self.text), ("signature", &signature), ("message", message)])?;
        let [signers, signature, message] = ["signers", "signature", "message"].map(|name| folder.path().join(name));
        let check = |action: &str, more: &[&str]| {
            let message = fs::File::open(&message).at("read", &message)?;
            finish(
                ssh_keygen(workspace, action)?
                    .arg("-f")
                    .arg(&signers)
                    .arg("-s")
                    .arg(&signature)
                    .args(more)
                    .stdin(message),
            )
        };
        let found = check("find-principals", &[])?;
        if !found.status.success() {
            let problem = format!("{} is not a signature by anyone in {}", beside.display(), self.source);
            return Err(purpose.refuse(format!("{problem} ({})", complaint(&found))));
        }
        let principal = String::from_utf8_lossy(&found.stdout).lines().next().unwrap_or_default().to_owned();
        let verified = check("verify", &["-n", purpose.namespace(), "-I", &principal])?;
        if !verified.status.success() {
            let problem = format!("{} has changed since it was signed, or was not signed for this use", file.display());
            return Err(purpose.refuse(format!("{problem} ({})", complaint(&verified))));
        }
        Ok(principal)
    }
}

pub fn beside(file: &Path) -> PathBuf {
    file.with_added_extension("sig")
}

/// `key` is a private key, or the public key of one that ssh-agent holds.
pub fn sign(workspace: &Path, purpose: Purpose, key: &Path, message: &[u8]) -> Result<Vec<u8>> {
    let folder = folder_of(&[("message", message)])?;
    let file = folder.path().join("message");
    // Standard input stays the terminal, where ssh-keygen asks for a passphrase.
    let signed = finish(
        ssh_keygen(workspace, "sign")?
            .args(["-q", "-n", purpose.namespace(), "-f"])
            .args([key, &file])
            .stdin(Stdio::inherit()),
    )?;
    if !signed.status.success() {
        return Err(Error::usage(
            format!("cannot sign with {}: {}", key.display(), complaint(&signed)),
            "give an SSH private key that only you can read, or the public key of one that ssh-agent holds",
        ));
    }
    fs::read(beside(&file)).at("read", &beside(&file))
}

/// It has no wall, since it may need an agent, a token or a user database. Of the workspace it reads only a signature.
fn ssh_keygen(workspace: &Path, action: &str) -> Result<Command> {
    let mut command = Command::new(tool::find("ssh-keygen", workspace).map_err(cannot_run)?);
    // It looks on PATH for a program that asks for the passphrase.
    command.args(["-Y", action]).env("PATH", std::env::join_paths(tool::search_path(workspace)).unwrap_or_default());
    Ok(command)
}

fn finish(command: &mut Command) -> Result<Output> {
    command.output().map_err(cannot_run)
}

fn cannot_run(error: std::io::Error) -> Error {
    Error::new(
        exit::CANNOT_ENFORCE,
        format!("cannot run ssh-keygen, which makes and checks signatures: {error}"),
        "install the OpenSSH client, version 8.2 or later",
    )
}

fn complaint(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Private copies, so that both of ssh-keygen's calls see the same bytes.
fn folder_of(files: &[(&str, &[u8])]) -> Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir();
    let folder = folder.at("make a folder in", &std::env::temp_dir())?;
    files.iter().try_for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes)).at("fill", folder.path())?;
    Ok(folder)
}
