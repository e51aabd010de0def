//! Which of the user's settings a step's git goes without, and whether that could be noticed.

use super::keys::is_among;

/// They change how output looks or how fast it comes, or belong to a tool that a step has no use for.
const OF_NO_ACCOUNT: &str =
    "core.pager core.fsmonitor pager.* interactive.difffilter delta.* difftastic.* web.* browser.*
    man.* instaweb.* gui.* guitool.* gitk.* tig.* magit.* maintenance.* trace2.* scalar.* diff-so-fancy.* hub.* github.*
    gitlab.* ghq.* coderabbit.* sendemail.* imap.*";

/// They hold or fetch credentials, or choose a way to a host that planlock chooses itself.
const FOR_SIGNING_IN: &str = "credential.* core.askpass core.gitproxy http.* https.* remote.proxy";

const SECRET_WORDS: [&str; 12] = [
    "authorization:",
    "bearer ",
    "token=",
    "token:",
    "password=",
    "secret=",
    "api_key=",
    "apikey=",
    "api-key:",
    "ghp_",
    "github_pat_",
    "glpat-",
];

/// What it means that a setting is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    None,
    /// A host may refuse the step, and git then fails by itself.
    SigningIn,
    Unknown,
}

/// Whether to leave a setting out although a profile keeps its section.
pub fn is_withheld(key: &str, value: &str) -> bool {
    let value = value.to_lowercase();
    // `token=$(pass show x)` holds no secret itself.
    let holds = |word: &&str| {
        value
            .split(word)
            .skip(1)
            .any(|rest| rest.trim_start_matches([' ', '"', '\'']).starts_with(char::is_alphanumeric))
    };
    is_among(OF_NO_ACCOUNT, key)
        || is_among("core.askpass core.gitproxy remote.proxy", key)
        || SECRET_WORDS.iter().any(holds)
}

pub fn loss_of(key: &str) -> Loss {
    match key {
        _ if is_among(OF_NO_ACCOUNT, key) => Loss::None,
        _ if is_among(FOR_SIGNING_IN, key) => Loss::SigningIn,
        _ => Loss::Unknown,
    }
}

/// Whether a setting's value is the path of a file or a folder that git reads.
pub fn names_a_path(key: &str) -> bool {
    let keys = "core.excludesfile core.attributesfile core.hookspath commit.template init.templatedir mailmap.file
        blame.ignorerevsfile diff.orderfile gpg.allowedsignersfile gpg.revocationfile format.signaturefile fsck.skiplist
        http.sslcainfo";
    is_among(keys, key)
}
