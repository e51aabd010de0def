//! What each of git's settings can do.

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
    uploadpack.allowreachablesha1inwant http.receivepack http.uploadpack lfs.repositoryformatversion
    user.signingkey user.useconfigonly author.name author.email committer.name committer.email gpg.format
    core.sparsecheckout core.sparsecheckoutcone core.untrackedcache core.preloadindex core.commitgraph core.longpaths
    core.commentchar core.trustctime core.checkstat core.multipackindex core.splitindex core.bigfilethreshold core.fscache
    index.* feature.* extensions.worktreeconfig extensions.relativeworktrees worktree.guessremote worktree.userelativepaths
    branch.pushremote branch.description branch.autosetupmerge branch.autosetuprebase branch.sort branch.vscode-merge-base
    branch.gh-merge-base remote.pushurl remote.pushdefault remote.prune remote.prunetags remote.promisor
    remote.partialclonefilter remote.skipdefaultupdate remote.skipfetchall remote.followremotehead remote.gh-resolved
    checkout.defaultremote checkout.guess checkout.workers push.followtags push.recursesubmodules push.useforceifincludes
    pull.autostash fetch.prunetags fetch.all fetch.parallel fetch.recursesubmodules fetch.writecommitgraph merge.ff
    merge.log merge.stat merge.autostash merge.renames merge.renamelimit rebase.autosquash rebase.autostash
    rebase.updaterefs rebase.stat rebase.abbreviatecommands rebase.missingcommitscheck rerere.* commit.verbose
    commit.cleanup commit.status tag.sort tag.forcesignannotated diff.algorithm diff.colormoved diff.context
    diff.mnemonicprefix diff.noprefix diff.renamelimit diff.indentheuristic diff.submodule status.* log.date log.decorate
    log.follow log.abbrevcommit column.* grep.* i18n.* apply.whitespace am.threeway stash.* format.signoff
    gc.reflogexpireunreachable gc.autopacklimit gc.writecommitgraph repack.* maintenance.strategy http.postbuffer
    http.version protocol.version safe.directory submodule.url submodule.active submodule.branch submodule.ignore submodule.shallow
    submodule.recurse submodule.fetchjobs submodule.fetchrecursesubmodules lfs.access lfs.locksverify
    lfs.concurrenttransfers lfs.fetchinclude lfs.fetchexclude blame.*";

/// These open a repository to others, or let a push delete branches. They are for one that the run made.
const FOR_NEW_REPOSITORIES: &str = "remote.mirror core.sharedrepository receive.* http.receivepack http.uploadpack
    uploadpack.* transfer.fsckobjects extensions.objectformat extensions.refstorage";

/// Commands, with the values that start nothing but Git LFS.
const HARMLESS_VALUES: [(&str, &[&str]); 5] = [
    ("filter.lfs.clean", &["git-lfs clean -- %f"]),
    ("filter.lfs.smudge", &["git-lfs smudge -- %f", "git-lfs smudge --skip -- %f"]),
    ("filter.lfs.process", &["git-lfs filter-process", "git-lfs filter-process --skip"]),
    ("filter.lfs.required", &["true"]),
    ("core.fsmonitor", &["false"]),
];

const SHOWING_OPTIONS: &str =
    "-1 -b -p -s -sb --all --branch --cached --decorate --graph --name-only --oneline --short --staged --stat HEAD";

/// `key` is as `git config --list` prints it.
pub(super) fn is_among(list: &str, key: &str) -> bool {
    let (section, name) = (key.split('.').next(), key.rsplit('.').next());
    let mut known = list.split_whitespace().filter_map(|entry| entry.split_once('.'));
    known.any(|(own_section, own_name)| Some(own_section) == section && (own_name == "*" || Some(own_name) == name))
}

pub fn is_command(key: &str) -> bool {
    is_among(COMMANDS, key)
}

pub fn is_include(key: &str) -> bool {
    is_among("include.path includeif.path", key)
}

pub fn is_harmless(key: &str, value: &str) -> bool {
    // `helper::address` runs git-remote-helper.
    let is_plain = !(value.contains("::") && is_among("remote.* submodule.url branch.remote branch.pushremote", key));
    (is_among(HARMLESS, key) && is_plain)
        || HARMLESS_VALUES.iter().any(|(known, values)| *known == key && values.contains(&value))
        || (is_among("submodule.update", key) && ["checkout", "rebase", "merge", "none"].contains(&value))
        || (is_among("alias.*", key) && is_plain_alias(value))
}

/// A short name for a command. Most options are left out, since some run a program, write a file or discard work.
fn is_plain_alias(value: &str) -> bool {
    let mut words = value.split(' ');
    let only_shows = |word: &str| SHOWING_OPTIONS.split_whitespace().any(|option| option == word);
    match words.next() {
        Some("status" | "log" | "diff" | "show") => words.all(only_shows),
        Some("add" | "branch" | "checkout" | "commit" | "switch") => words.next().is_none(),
        _ => false,
    }
}

pub(super) fn is_for_new_repositories(key: &str) -> bool {
    is_among(FOR_NEW_REPOSITORIES, key)
}

/// The words after a key that is not harmless.
pub(super) fn danger_of(key: &str) -> &'static str {
    match key {
        _ if is_among(COMMANDS, key) || is_among("alias.* core.hookspath init.templatedir remote.vcs", key) => {
            "can run a program"
        }
        _ if is_include(key) || is_among("core.excludesfile core.attributesfile", key) => "includes a file",
        _ if is_among("url.* http.proxy remote.proxy lfs.url lfs.pushurl remote.lfsurl", key) => {
            "can point git at another host"
        }
        _ => "is not known to be harmless",
    }
}

/// The files that a setting has git execute.
pub fn programs_in(key: &str, value: &str) -> Vec<String> {
    if !is_among(COMMANDS, key) || (key.starts_with("submodule.") && !value.starts_with('!')) {
        return Vec::new();
    }
    crate::shell::programs_in(value.trim_start_matches('!')).into_iter().map(|program| program.path).collect()
}
