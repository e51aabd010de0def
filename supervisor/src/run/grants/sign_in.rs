//! Gives placeholders to clients that take a password from their own settings, which a step does not get.

use crate::error::{Context, Result};
use egress::Keyring;
use policy::scope::Secret;
use sandbox_profiles::profile::Machine;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

/// Writes the entries of the user's `.netrc` whose passwords are secrets. No step may have run.
pub fn copy_netrc(keyring: &Keyring, machine: &Machine, private_home: &Path) -> Result<()> {
    let bytes: Vec<u8> = keyring.conceal(&fs::read(machine.home.join(".netrc")).unwrap_or_default());
    let (text, mut copy) = (String::from_utf8_lossy(&bytes), String::new());
    let words: Vec<&str> = text.split_whitespace().map(|word| word.trim_matches('"')).collect();
    for entry in words.split(|word| ["machine", "default"].contains(word)) {
        let value = |key: &str| entry.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1]);
        if let (Some(host), Some(login), Some(password)) = (entry.first(), value("login"), value("password"))
            && machine.stand_ins.iter().any(|own| own == password)
        {
            copy += &format!("machine {host} login {login} password {password}\n");
        }
    }
    let file = private_home.join(".netrc");
    if copy.is_empty() { Ok(()) } else { fs::write(&file, copy).at("write", &file) }
}

/// A step has none of the user's credential helpers. git asks this one only once the host has asked it to sign in.
pub fn offer_to_git(secret: &Secret, placeholder: &str, variables: &mut BTreeMap<OsString, OsString>) {
    let (user, password) = placeholder.split_once(':').unwrap_or(("x-access-token", placeholder));
    let hosts = secret.pairs().flat_map(|(_, host)| host.spellings()).map(|name| name.replace('[', "\\["));
    let hosts: String = Vec::from_iter(hosts.map(|name| format!("{name}|{name}:*"))).join("|");
    let helper = format!(
        "!f() {{ host= username='{user}'; while IFS== read -r key value; do case $key in host) host=$value;; \
         username) username=$value;; esac; done; case $host in {hosts}) \
         printf 'username=%s\\npassword=%s\\n' \"$username\" '{password}';; esac; }}; f"
    );
    let count: &mut OsString = variables.entry("GIT_CONFIG_COUNT".into()).or_default();
    let index: usize = count.to_string_lossy().parse().unwrap_or(0);
    *count = (index + 1).to_string().into();
    variables.insert(format!("GIT_CONFIG_KEY_{index}").into(), "credential.helper".into());
    variables.insert(format!("GIT_CONFIG_VALUE_{index}").into(), helper.into());
}
