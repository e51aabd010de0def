//! Signing and signing in through an agent whose socket the scope grants.

use super::private_files::{self, make_folder};
use crate::error::{Context, Result};
use crate::paths::real;
use policy::attempt::Operation;
use policy::network::NetworkRules;
use sandbox_profiles::profile::Machine;
use std::path::{Path, PathBuf};

const GPG_SOCKET: &str = "S.gpg-agent";
const PUBLIC_RINGS: [&str; 4] = ["pubring.kbx", "pubring.gpg", "trustdb.gpg", "public-keys.d/pubring.db"];

pub fn is_granted(network: &NetworkRules, socket: &Path) -> bool {
    network.judge_unix(Operation::Connect, &real(socket)).is_allowed()
}

pub fn ssh_socket(machine: &Machine) -> Option<PathBuf> {
    machine.paths("${SSH_AUTH_SOCK}").pop()
}

/// Where a running gpg-agent listens.
pub fn gpg_socket(machine: &Machine) -> Option<PathBuf> {
    let shared = PathBuf::from(format!("/run/user/{}/gnupg", nix::unistd::getuid()));
    [gpg_home(machine), shared].into_iter().map(|folder| folder.join(GPG_SOCKET)).find(|socket| socket.exists())
}

/// Gives gpg the public keys, and the way to the agent that has the others.
pub fn lead_gpg_to(socket: &Path, machine: &Machine, private_home: &Path) -> Result<()> {
    let (own, private) = (gpg_home(machine), private_home.join(".gnupg"));
    PUBLIC_RINGS.iter().try_for_each(|name| private_files::copy(machine, &own.join(name), &private.join(name)))?;
    let settings = private_files::read(&own.join("gpg.conf")).unwrap_or_default();
    let settings = String::from_utf8_lossy(&settings);
    let chosen: String = settings.split_inclusive('\n').filter(|line| line.starts_with("default-key")).collect();
    private_files::write(&private.join("gpg.conf"), chosen.as_bytes(), 0o600)?;
    if own.join("public-keys.d").is_dir() {
        private_files::write(&private.join("common.conf"), b"use-keyboxd\n", 0o600)?;
    }
    let link = private.join(GPG_SOCKET);
    if make_folder(&private).at("make", &private)? && link.symlink_metadata().is_err() {
        std::os::unix::fs::symlink(socket, &link).at("link", &link)?;
    }
    Ok(())
}

fn gpg_home(machine: &Machine) -> PathBuf {
    machine.paths("${GNUPGHOME:-~/.gnupg}").pop().unwrap_or_default()
}
