//! The protected names, each with its reason.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// At the top of the workspace or of its repository.
    Top,
    /// At the top of those, and of every repository inside them.
    EveryWorkTree,
    /// Tools read these in whichever folder they are started. Each is in lower case.
    AnyFolder,
    /// In a repository's own folder, and in those of its submodules and worktrees. Each is in lower case.
    GitFolder,
}

pub struct Group {
    pub place: Place,
    /// Separated by spaces. One that ends in `.` takes each of `endings`.
    names: &'static str,
    endings: &'static str,
    pub why: &'static str,
}

const fn group(place: Place, names: &'static str, endings: &'static str, why: &'static str) -> Group {
    Group { place, names, endings, why }
}

pub const TABLE: &[Group] = &[
    group(Place::Top, "planlock.toml .planlock", "", "it steers planlock"),
    group(
        Place::Top,
        ".github/workflows .github/actions .forgejo/workflows .forgejo/actions .gitea/workflows .gitea/actions
         .gitlab-ci. .gitlab/ci .circleci .buildkite buildkite. buildkite.json .travis. azure-pipelines.
         .azure-pipelines .azure-pipelines. .vsts-ci. bitbucket-pipelines. Jenkinsfile .drone. .woodpecker
         .woodpecker. .cirrus. .cirrus.star appveyor. .appveyor. .semaphore .teamcity",
        "yml yaml",
        "a CI engine runs it, with the project's secrets",
    ),
    group(Place::Top, ".github/hooks", "", "a coding agent runs the hooks in it"),
    group(Place::EveryWorkTree, "HEAD", "", "git could take its folder for a bare repository, with other settings"),
    group(Place::EveryWorkTree, ".githooks .git-hooks .overcommit.yml", "", "git's hooks run it"),
    group(
        Place::EveryWorkTree,
        ".husky .huskyrc .huskyrc. husky.config.js husky.config.cjs",
        "json yml yaml js cjs",
        "husky runs it from git's hooks",
    ),
    group(Place::EveryWorkTree, ".pre-commit-config. prek.toml", "yml yaml", "pre-commit runs it from git's hooks"),
    group(
        Place::EveryWorkTree,
        "lefthook. lefthook-local. .lefthook. .lefthook-local. .config/lefthook. .config/lefthook-local.
         .lefthook .lefthook-local .config/lefthook .config/lefthook-local",
        "yml yaml toml json jsonc",
        "lefthook runs it from git's hooks",
    ),
    group(Place::AnyFolder, ".git", "", "git runs the programs that a repository's settings and hooks name"),
    group(Place::AnyFolder, ".lfsconfig", "", "it chooses the host that Git LFS sends files and credentials to"),
    group(Place::AnyFolder, ".envrc .direnv", "", "direnv runs it when you enter the folder"),
    group(
        Place::AnyFolder,
        ".vscode *.code-workspace .idea *.ipr *.iws .zed",
        "",
        "an editor runs the tasks and tools that it names",
    ),
    group(Place::AnyFolder, ".devcontainer .devcontainer.json", "", "it has commands that run on the host"),
    group(
        Place::AnyFolder,
        ".claude .codex .cursor .gemini .windsurf .opencode opencode.json opencode.jsonc .mcp.json .aider.conf.",
        "yml yaml",
        "a coding agent runs the hooks and servers that it names",
    ),
    group(Place::GitFolder, "hooks", "", "git runs the hooks in it"),
    group(Place::GitFolder, "config config.worktree", "", "git runs the programs that its settings name"),
    group(Place::GitFolder, "commondir gitdir", "", "it points git at another folder's settings and hooks"),
    group(Place::GitFolder, "info/attributes", "", "it chooses the filters that git runs"),
    group(
        Place::GitFolder,
        "objects/info/alternates objects/info/http-alternates remotes branches",
        "",
        "it points git at another repository",
    ),
];

/// Every spelling in these places, with its reason.
pub fn names_in(places: &[Place]) -> impl Iterator<Item = (String, &'static str)> {
    let groups = TABLE.iter().filter(|group| places.contains(&group.place));
    groups.flat_map(|group| {
        group.names.split_whitespace().flat_map(move |name| {
            let endings = if name.ends_with('.') { group.endings.split(' ').collect() } else { vec![""] };
            endings.into_iter().map(move |ending| (format!("{name}{ending}"), group.why))
        })
    })
}
