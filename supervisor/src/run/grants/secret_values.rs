//! The values of `scope.secrets`, from planlock's own environment.

use super::sign_in;
use crate::error::{Error, Result};
use crate::places::scopes_of;
use crate::project::Project;
use egress::Keyring;
use policy::files::FileRules;
use policy::plan::Plan;
use policy::scope::Scope;
use procfs_core::FromRead;
use procfs_core::process::Stat;
use sandbox_profiles::profile::Machine;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use undo::handle::read_plain;

/// Each response is searched for the value, and a shorter one would be found in honest data.
const SHORTEST: usize = 6;
const LONGEST: usize = 16 << 10;
const MOST_OF_A_DOTFILE: usize = 256 << 10;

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
    sign_in::copy_netrc(&keyring, machine, &machine.places["home"])?;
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
        sign_in::offer_to_git(secret, placeholder, variables);
    }
}

/// A warning for each of the usual files that holds a value, if a step can read it.
pub fn exposures(keyring: &Keyring, workdir: &Project, files: &FileRules) -> Vec<String> {
    let names = fs::read_dir(&workdir.root).into_iter().flatten().flatten().map(|entry| entry.path());
    let dotfiles = names.filter(|path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b".")));
    let of_git = workdir.repository.iter().map(|repository| repository.common_dir.join("config"));
    let warning = |file: PathBuf| {
        let text: Vec<u8> = read_plain(&file, MOST_OF_A_DOTFILE).ok()?.filter(|_| files.may_read(&file))?;
        let names: String = Some(keyring.found_in(&text).join(" and ")).filter(|names| !names.is_empty())?;
        let file: String = files.places.spell(&file);
        Some(format!("{file} holds the value of {names}, and a step can read it there; take it out, or mask the file"))
    };
    dotfiles.chain(of_git).filter_map(warning).collect()
}
