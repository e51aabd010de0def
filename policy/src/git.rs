//! Which of git's settings and leftovers can make it run a program.

use std::collections::BTreeSet;
use std::path::Path;

/// Settings whose value is a command, as `section.name` with any subsection left out. `*` is any name. An alias is not
/// among them: like `make test`, it runs only when a person asks for it.
const COMMANDS: &str = "pager.* core.fsmonitor core.pager core.editor core.sshcommand core.askpass core.gitproxy
    core.alternaterefscommand sequence.editor credential.helper diff.external diff.textconv diff.command difftool.cmd
    difftool.path merge.driver mergetool.cmd mergetool.path filter.clean filter.smudge filter.process gpg.program
    gpg.defaultkeycommand remote.uploadpack remote.receivepack submodule.update hook.command trailer.cmd trailer.command
    interactive.difffilter gc.recentobjectshook uploadpack.packobjectshook lfs.path lfs.clean lfs.smudge";

/// What `git init` and `git clone` write, and common preferences. Any other setting counts as one that may run something.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
    core.symlinks core.precomposeunicode core.autocrlf core.eol extensions.objectformat extensions.refstorage user.name
    user.email remote.url remote.fetch remote.mirror remote.tagopt branch.remote branch.merge branch.rebase
    receive.denynonfastforwards receive.denycurrentbranch receive.denydeletes receive.autogc
    receive.advertisepushoptions receive.fsckobjects transfer.fsckobjects core.sharedrepository core.quotepath core.abbrev
    core.compression core.whitespace core.safecrlf advice.* color.* pack.* gitweb.* gc.auto gc.autodetach gc.pruneexpire
    gc.reflogexpire maintenance.auto commit.gpgsign tag.gpgsign init.defaultbranch push.default push.autosetupremote
    pull.rebase pull.ff fetch.prune diff.renames merge.conflictstyle uploadpack.allowfilter uploadpack.allowanysha1inwant
    uploadpack.allowreachablesha1inwant http.receivepack http.uploadpack lfs.repositoryformatversion";

/// Every command of a to-do list but `exec`.
const TODO_COMMANDS: &str =
    "p pick r reword e edit s squash f fixup b break d drop l label t reset m merge u update-ref revert noop";
const STRATEGIES: [&str; 6] = ["ort", "recursive", "resolve", "octopus", "ours", "subtree"];

/// `key` is as `git config --list` prints it.
fn is_among(list: &str, key: &str) -> bool {
    let (section, name) = (key.split('.').next(), key.rsplit('.').next());
    let mut known = list.split_whitespace().filter_map(|entry| entry.split_once('.'));
    known.any(|(own_section, own_name)| Some(own_section) == section && (own_name == "*" || Some(own_name) == name))
}

pub fn is_include(key: &str) -> bool {
    is_among("include.path includeif.path", key)
}

pub fn is_harmless(key: &str, value: &str) -> bool {
    // `helper::address` runs git-remote-helper.
    is_among(HARMLESS, key) && !value.contains("::")
}

/// The files that a setting has git execute.
pub fn programs_in(key: &str, value: &str) -> Vec<String> {
    if !is_among(COMMANDS, key) || (key.starts_with("submodule.") && !value.starts_with('!')) {
        return Vec::new();
    }
    crate::shell::programs_in(value.trim_start_matches('!')).into_iter().map(|program| program.path).collect()
}

/// The SHA-256 of the file that a Git LFS pointer stands for, if the text is a pointer and nothing more.
pub fn large_file_hash(text: &[u8]) -> Option<&str> {
    let rest = str::from_utf8(text).ok()?.strip_prefix("version https://git-lfs.github.com/spec/v1\noid sha256:")?;
    let (hash, size) = rest.split_once("\nsize ")?;
    size.strip_suffix('\n')?.parse::<u64>().ok().map(|_| hash)
}

/// Whether git reads this file when an unfinished rebase, cherry-pick or revert goes on.
pub fn is_sequencer_file(path: &Path) -> bool {
    let names = ["rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/todo", "sequencer/opts"];
    let folded = crate::case::fold(path);
    names.iter().any(|name| folded.ends_with(name))
}

/// Whether git checks out the commits that this file names when an unfinished rebase or merge goes on, or is given up.
pub fn names_commits(path: &Path) -> bool {
    let names = ["git-rebase-todo", "sequencer/todo", "sequencer/head", "merge_autostash"];
    let in_rebase = ["rebase-merge", "rebase-apply"]
        .into_iter()
        .flat_map(|folder| ["autostash", "orig-head"].map(|name| format!("{folder}/{name}")));
    let folded = crate::case::fold(path);
    names.into_iter().map(str::to_owned).chain(in_rebase).any(|name| folded.ends_with(name))
}

/// The commit on each line of such a file: a word alone, or the first that follows a command and its options.
pub fn commits_in(text: &str) -> BTreeSet<&str> {
    let lines = text.lines().map(str::trim).filter(|line| line.starts_with(char::is_alphanumeric));
    let words =
        lines.filter_map(|line| line.split_whitespace().skip(1).find(|word| !word.starts_with('-')).or(Some(line)));
    words.filter(|word| word.starts_with(char::is_alphanumeric)).collect()
}

/// The lines of a sequencer's file that could run a program.
pub fn commands_in<'a>(path: &Path, text: &'a str) -> Vec<&'a str> {
    let folded = crate::case::fold(path);
    let runs = |line: &&str| match folded.file_name().and_then(|name| name.to_str()) {
        Some("strategy") => !STRATEGIES.contains(line),
        Some("opts") => {
            let (key, value) = line.split_once('=').unwrap_or((line, ""));
            key.trim().to_lowercase().ends_with("strategy") && !STRATEGIES.contains(&value.trim())
        }
        // `core.commentChar` may be any sign.
        _ => {
            line.starts_with(char::is_alphabetic)
                && !TODO_COMMANDS.split(' ').any(|known| line.split_whitespace().next() == Some(known))
        }
    };
    text.lines().map(str::trim).filter(|line| !line.is_empty()).filter(runs).collect()
}
