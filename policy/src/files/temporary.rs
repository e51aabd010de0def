//! Verdicts on `/tmp` and `/var/tmp`. A new name there belongs to the run, and other programs' names stay out of scope.

use super::change::{Change, Writable};
use super::rules::FileRules;
use crate::case::fold_name;
use crate::verdict::{Denial, Rule, Verdict};
use std::path::Path;

pub const FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];

/// Programs that work in a folder beneath `/tmp` search its parents for these, and obey what they find. A final `*`
/// stands for any ending.
const SEARCHED_FOR: &str = ".git* head commondir .hg .svn .jj .bzr .sl node_modules package.json pnpm-workspace.yaml \
    .pnpmfile.cjs .pnp.* .npmrc .yarnrc* .nvmrc .node-version bunfig.toml deno.json deno.jsonc tsconfig.json \
    jsconfig.json .babelrc* babel.config.* .eslintrc* eslint.config.* .prettierrc* prettier.config.* .postcssrc* \
    postcss.config.* .browserslistrc .editorconfig .cargo cargo.toml rust-toolchain* rustfmt.toml .rustfmt.toml \
    clippy.toml .clippy.toml go.mod go.work pyproject.toml setup.cfg tox.ini pytest.ini .pytest.ini conftest.py \
    sitecustomize.py uv.toml ruff.toml .ruff.toml mypy.ini .venv .python-version pipfile gemfile .bundle \
    .ruby-version .rubocop.yml .mvn settings.gradle* directory.build.* nuget.config global.json .tool-versions \
    mise.toml .mise* .config .env .env.* .clang-format .clang-tidy .clangd claude*.md agents.md gemini.md \
    planlock.toml .planlock";

/// Sockets, tickets and code caches that programs expect at a fixed name.
const RENDEZVOUS: &str = "tmux-* ssh-* gpg-* screens uscreens zellij-* .x11-unix .x*-lock .ice-unix .xim-unix \
    .font-unix krb5cc_* krb5ccmachine_* systemd-private-* snap-private-tmp snap.* runtime-* vscode-* emacs* nvim.* \
    .java_pid* .attach_pid* node-compile-cache v8-compile-cache* pytest-of-* claude-* planlock-*";

/// The name directly in a shared folder that `path` is, or lies beneath.
pub fn top_of<'a>(rules: &FileRules, path: &'a Path) -> Option<&'a Path> {
    let folder = rules.temporary_folders.iter().find(|folder| path.starts_with(folder))?;
    let top = path.ancestors().find(|above| above.parent() == Some(folder))?;
    (!path.starts_with(&rules.places.workspace)).then_some(top)
}

/// Whether [`judge_write`] could allow what scope alone does not, or allows only until the step ends.
pub fn is_open(rules: &FileRules, change: Change<'_>, by_scope: &Verdict<Writable>) -> bool {
    match by_scope {
        Verdict::Stop(Denial { rule: Rule::OutsideWrite, .. }) => true,
        // Such as `.vscode` or `.git` beneath a name of the run's, which nobody opens.
        Verdict::Stop(Denial { rule, .. }) if rule.is_protection() => {
            !rules.protected.contains(change.path) && top_of(rules, change.path) != Some(change.path)
        }
        Verdict::Note(Denial { rule: Rule::Probe(..), .. }) => top_of(rules, change.path) != Some(change.path),
        Verdict::Allow(Writable::Provisional) => !rules.is_on_the_way(change.path),
        _ => false,
    }
}

/// `is_own` says that the run made `top`, and that it is still the same file.
pub fn judge_write(
    rules: &FileRules,
    change: Change<'_>,
    top: &Path,
    is_own: bool,
    by_scope: Verdict<Writable>,
) -> Verdict<Writable> {
    // The wall may let a step write all that is beneath a name of its own.
    let is_guarded = || rules.has_hole_in(top) || rules.protected.reaches_into(top) || rules.disposable.is_barred(top);
    match by_scope {
        _ if is_own => Verdict::Allow(Writable::Scratch),
        by_scope if !change.is_new || change.path != top || is_guarded() => by_scope,
        Verdict::Stop(denial) if is_trusted(top) => Verdict::Stop(Denial { rule: Rule::TrustedName, ..denial }),
        by_scope if is_trusted(top) => by_scope,
        _ => Verdict::Allow(Writable::Scratch),
    }
}

/// For a read of what the run made.
pub fn judge_own_read(rules: &FileRules, path: &Path, by_scope: Verdict) -> Verdict {
    if rules.is_hole(path) { by_scope } else { Verdict::Allow(()) }
}

fn is_trusted(top: &Path) -> bool {
    let name: String = fold_name(&top.file_name().unwrap_or_default().to_string_lossy());
    SEARCHED_FOR.split_whitespace().chain(RENDEZVOUS.split_whitespace()).any(|listed| match listed.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == listed,
    })
}
