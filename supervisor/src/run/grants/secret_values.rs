//! The values of `scope.secrets`, from planlock's own environment.

use crate::error::{Error, Result};
use crate::places::scopes_of;
use egress::Keyring;
use policy::plan::Plan;
use policy::scope::{Scope, Secret};
use procfs_core::FromRead;
use procfs_core::process::Stat;
use sandbox_profiles::profile::Machine;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// Each response is searched for the value, and a shorter one would be found in honest data.
const SHORTEST: usize = 6;
const LONGEST: usize = 16 << 10;

/// Each variable that these scopes name, with its value.
pub fn read<'a>(scopes: impl IntoIterator<Item = &'a Scope>) -> Result<BTreeMap<String, String>> {
    let names = scopes.into_iter().flat_map(|scope| scope.secrets.iter().flatten()).map(|secret| &secret.env);
    names.map(|name| Ok((name.clone(), value_of(name)?))).collect()
}

pub fn of_plan(plan: &Plan) -> Result<BTreeMap<String, String>> {
    read(scopes_of(plan))
}

/// A line end that came with the value from a file is no part of it.
fn value_of(name: &str) -> Result<String> {
    let given: Option<OsString> = std::env::var_os(name);
    let value: String = String::from_utf8_lossy(given.as_deref().unwrap_or_default().as_bytes().trim_ascii()).into();
    let problem: &str = match value.len() {
        _ if given.is_none() => "is not set",
        0 => "is empty",
        1..SHORTEST => "is under 6 bytes, too short to be told from other data",
        length if length > LONGEST => "is over 16 KiB, too long for a header",
        _ if value.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) => {
            "holds a line end, a control character or bytes that are not text, and no header can"
        }
        _ => return Ok(value),
    };
    Err(Error::usage(
        format!("the secret {name} {problem}"),
        format!("export {name} with the key, in the environment that planlock starts in"),
    ))
}

/// Puts placeholders in all that profiles know of planlock's environment.
pub fn withhold(values: BTreeMap<String, String>, machine: &mut Machine) -> Result<Arc<Keyring>> {
    if values.is_empty() {
        return Ok(Arc::default());
    }
    let keyring = Keyring::new(values.clone());
    wipe_own_arguments(&keyring)?;
    for name in values.keys() {
        machine
            .stand_ins
            .extend(keyring.placeholder(name).map(str::to_owned).into_iter().chain([format!("${{{name}}}")]));
    }
    for value in machine.environment.values_mut() {
        *value = String::from_utf8_lossy(&keyring.conceal(value.as_bytes())).into_owned();
    }
    Ok(Arc::new(keyring))
}

/// A step can read every command line, and the user's shell has put the value where planlock's own said `$NAME`.
fn wipe_own_arguments(keyring: &Keyring) -> Result<()> {
    let wipe = || -> io::Result<()> {
        let shown: Vec<u8> = fs::read("/proc/self/cmdline")?;
        let wiped: Vec<u8> = keyring.conceal(&shown);
        if wiped == shown {
            return Ok(());
        }
        let start: u64 = Stat::from_file("/proc/self/stat").map_err(io::Error::other)?.arg_start.unwrap_or(0);
        File::options().write(true).open("/proc/self/mem")?.write_all_at(&wiped, start)
    };
    wipe().map_err(|error| {
        Error::usage(
            format!("the command line holds a secret's value, which could not be hidden there: {error}"),
            "have a shell in the step read the variable, as in: sh -c 'curl -H \"Authorization: Bearer $NAME\" ...'",
        )
    })
}

pub fn conceal(keyring: &Keyring, text: &mut OsString) {
    *text = OsString::from_vec(keyring.conceal(text.as_bytes()));
}

/// Gives a step its placeholders, also where another variable holds a value.
pub fn add_placeholders(keyring: &Keyring, scope: &Scope, variables: &mut BTreeMap<OsString, OsString>) {
    variables.values_mut().for_each(|value| conceal(keyring, value));
    for secret in scope.secrets.iter().flatten() {
        let Some(placeholder) = keyring.placeholder(&secret.env) else { continue };
        variables.insert(secret.env.clone().into(), placeholder.into());
        offer_to_git(secret, placeholder, variables);
    }
}

/// A step has none of the user's credential helpers. git asks this one only once the host has asked it to sign in.
fn offer_to_git(secret: &Secret, placeholder: &str, variables: &mut BTreeMap<OsString, OsString>) {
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
