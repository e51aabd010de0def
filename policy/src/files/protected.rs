//! Paths that run code later, outside the sandbox, or that steer planlock.

use crate::pattern::Pattern;
use std::ffi::OsStr;
use std::path::Path;

/// At the top of the workspace or of its repository.
const AT_THE_TOP: &[&str] = &[
    "planlock.toml",
    ".planlock",
    ".github/workflows",
    ".github/actions",
    ".gitlab-ci.yml",
    ".circleci",
    ".buildkite",
    ".forgejo/workflows",
    ".gitea/workflows",
    ".travis.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Jenkinsfile",
    ".husky",
    ".githooks",
    ".pre-commit-config.yaml",
    "lefthook.yml",
];

/// Tools read these in whichever folder they are started.
const AT_ANY_DEPTH: &[&str] = &[
    ".envrc",
    ".vscode",
    ".idea",
    ".zed",
    ".devcontainer",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".windsurf",
    ".opencode",
    "opencode.json",
    ".mcp.json",
    ".aider.conf.yml",
];

/// Inside a git folder. `commondir` and `gitdir` would point git at another config.
const IN_GIT: &[&str] = &[
    "hooks",
    "config",
    "config.worktree",
    "commondir",
    "info/attributes",
    "objects/info/alternates",
    "modules/**/hooks/",
    "modules/**/config",
    "modules/**/commondir",
    "modules/**/config.worktree",
    "worktrees/*/config.worktree",
    "worktrees/*/commondir",
];

pub fn at_the_top(root: &Path) -> impl Iterator<Item = Pattern> {
    AT_THE_TOP.iter().chain(AT_ANY_DEPTH).map(move |name| Pattern::literal(root.join(name)))
}

pub fn in_git(git_folder: &Path) -> impl Iterator<Item = Pattern> {
    IN_GIT.iter().map(move |entry| Pattern::parse(entry, git_folder, git_folder))
}

pub(crate) fn at_any_depth(inside_workspace: &Path) -> bool {
    inside_workspace.iter().any(is_protected_name)
}

/// Whether this name is protected in every folder.
pub fn is_protected_name(name: &OsStr) -> bool {
    AT_ANY_DEPTH.iter().any(|known| name == *known)
}

/// A name that a tool would act on as soon as it appears in a protected folder: settings and
/// workflows by their extension, git hooks by their lower-case words.
pub(super) fn is_live_name(path: &Path) -> bool {
    let settings = path
        .extension()
        .is_some_and(|extension| ["json", "toml", "yml", "yaml", "xml", "md"].iter().any(|known| extension == *known));
    let hook = |name: &OsStr| {
        name.as_encoded_bytes().iter().all(|byte| byte.is_ascii_lowercase() || *byte == b'-')
            && !name.as_encoded_bytes().starts_with(b"sed")
    };
    settings || path.file_name().is_some_and(hook)
}
