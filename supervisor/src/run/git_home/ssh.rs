//! The user's SSH hosts and public keys. With those, ssh signs in through an agent and opens no private key.

use super::private_files::{self, is_exposed};
use crate::error::Result;
use policy::pattern::Pattern;
use sandbox::existing;
use sandbox_profiles::profile::Machine;
use std::path::{Path, PathBuf};

/// Which host is meant, how it is reached and how it is checked. The rest shares connections, forwards things or holds secrets.
const KEPT: &str = "host match hostname user port hostkeyalias proxyjump proxycommand addressfamily connecttimeout
    stricthostkeychecking checkhostip hashknownhosts identitiesonly preferredauthentications batchmode loglevel ciphers macs
    kexalgorithms hostkeyalgorithms pubkeyacceptedalgorithms pubkeyacceptedkeytypes pubkeyauthentication compression
    serveraliveinterval serveralivecountmax canonicalizehostname canonicaldomains";
const MOST_INCLUDES_DEEP: usize = 4;

pub struct SshFiles<'a> {
    pub machine: &'a Machine,
    pub private_home: &'a Path,
}

impl SshFiles<'_> {
    pub fn copy(&self) -> Result<()> {
        let (own, private) = (self.machine.home.join(".ssh"), self.private_home.join(".ssh"));
        for file in self.matching("*.pub").into_iter().chain(self.matching("known_hosts*")) {
            private_files::copy(self.machine, &file, &private.join(file.strip_prefix(&own).unwrap_or(&file)))?;
        }
        let text = self.settings_in(&own.join("config"), 0)?;
        if text.is_empty() { Ok(()) } else { private_files::write(&private.join("config"), text.as_bytes(), 0o600) }
    }

    fn settings_in(&self, file: &Path, depth: usize) -> Result<String> {
        let bytes =
            private_files::read(file).filter(|_| depth <= MOST_INCLUDES_DEEP && !is_exposed(self.machine, file));
        let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned();
        let mut kept = String::new();
        for line in text.lines().map(str::trim) {
            let Some((key, value)) = line.split_once([' ', '\t', '=']) else { continue };
            let words = shlex::split(value.trim_start_matches([' ', '\t', '='])).unwrap_or_default();
            let files = || words.iter().flat_map(|word| self.matching(word));
            let values: Vec<PathBuf> = match key.to_lowercase().as_str() {
                "include" => {
                    files().map(|file| self.put(&file, self.settings_in(&file, depth + 1)?.as_bytes())).collect()
                }
                "userknownhostsfile" if words != ["/dev/null"] => files().map(|file| self.copy_of(&file)).collect(),
                // Given the public half, ssh asks the agent for that key.
                "identityfile" | "certificatefile" => {
                    let public = words.iter().map(|word| format!("{}.pub", word.trim_end_matches(".pub")));
                    public.flat_map(|word| self.matching(&word)).map(|file| self.copy_of(&file)).collect()
                }
                "identityagent" if value.contains('/') && !value.contains('$') => Ok(files().collect()),
                key => {
                    let is_kept =
                        KEPT.split_whitespace().chain(["userknownhostsfile", "identityagent"]).any(|it| it == key);
                    kept.extend([line, "\n"].into_iter().filter(|_| is_kept));
                    continue;
                }
            }?;
            let quoted: Vec<String> = values.iter().map(|path| format!("\"{}\"", path.display())).collect();
            kept.extend((!quoted.is_empty()).then(|| format!("{key} {}\n", quoted.join(" "))));
        }
        Ok(kept)
    }

    /// A relative glob starts in `~/.ssh`.
    fn matching(&self, glob: &str) -> Vec<PathBuf> {
        let (home, glob) = (&self.machine.home, glob.replace("%d/", "~/"));
        let pattern = Pattern::check(&glob).is_ok().then(|| Pattern::parse(&glob, &home.join(".ssh"), home));
        let mut files: Vec<PathBuf> = pattern.iter().flat_map(existing).filter(|file| file.exists()).collect();
        files.sort();
        files
    }

    fn copy_of(&self, file: &Path) -> Result<PathBuf> {
        self.put(file, &private_files::read(file).filter(|_| !is_exposed(self.machine, file)).unwrap_or_default())
    }

    fn put(&self, file: &Path, bytes: &[u8]) -> Result<PathBuf> {
        let place = self
            .private_home
            .join(".ssh/copies")
            .join(file.to_string_lossy().replace(['/', '%', '*', '?', '[', '"'], "_"));
        private_files::write(&place, bytes, 0o600).and(Ok(place))
    }
}
