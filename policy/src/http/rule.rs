//! One entry of `scope.http`.

use super::origin::HostPattern;
use super::path::{NormalPath, PathPattern, fits};
use std::str::FromStr;

const MOST_BYTES: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpRule {
    pub host: HostPattern,
    allows: Allows,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Allows {
    Nothing,
    Method(String, PathPattern),
    ReadOnly(PathPattern),
    /// With no references, it is `git-fetch`.
    Git {
        repository: PathPattern,
        references: Vec<String>,
    },
}

/// A request of git's, with the repository's path less any `.git`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum GitCall {
    Fetch(NormalPath),
    /// Lists the references before a push.
    OfferPush(NormalPath),
    Push(NormalPath),
}

impl HttpRule {
    pub const FORMS: &str = "use \"POST host/v1/path\", \"GET host/v2/**\", \"read-only host\", \
        \"git-fetch host/org/repo\" or \"git-push host/org/repo refs/heads/agent/*\"";

    /// Guards the host, and allows nothing there.
    pub(crate) fn closing(host: HostPattern) -> Self {
        Self { host, allows: Allows::Nothing }
    }

    /// A WebSocket sends as well as reads, so only a `GET` rule allows one.
    pub(crate) fn allows(&self, method: &str, path: &NormalPath, git: Option<&GitCall>, is_websocket: bool) -> bool {
        match (&self.allows, git) {
            (Allows::Git { repository, .. }, Some(GitCall::Fetch(path))) => !is_websocket && repository.matches(path),
            (_, Some(GitCall::Push(path))) => !self.references_in(path).is_empty(),
            (Allows::Git { .. }, Some(GitCall::OfferPush(path))) => {
                !is_websocket && !self.references_in(path).is_empty()
            }
            (Allows::Git { .. } | Allows::Nothing, _) => false,
            (Allows::Method(own, paths), _) => own == method && paths.matches(path),
            (Allows::ReadOnly(paths), _) => only_reads(method) && !is_websocket && paths.matches(path),
        }
    }

    pub(crate) fn allows_reference(&self, repository: &NormalPath, reference: &str) -> bool {
        self.references_in(repository).iter().any(|pattern| names_reference(pattern, reference))
    }

    /// Whether this allows all that `other` does, on a host that both are for.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        match (&self.allows, &other.allows) {
            (Allows::Method(own, outer), Allows::Method(method, paths)) => own == method && outer.covers(paths),
            (Allows::ReadOnly(outer), Allows::ReadOnly(paths)) => outer.covers(paths),
            (Allows::ReadOnly(outer), Allows::Method(method, paths)) => only_reads(method) && outer.covers(paths),
            (Allows::Git { repository: outer, references: own }, Allows::Git { repository, references }) => {
                let is_covered = |inner: &String| own.iter().any(|pattern| names_reference(pattern, inner));
                outer.covers(repository) && references.iter().all(is_covered)
            }
            _ => false,
        }
    }

    fn references_in(&self, path: &NormalPath) -> &[String] {
        match &self.allows {
            Allows::Git { repository, references } if repository.matches(path) => references,
            _ => &[],
        }
    }
}

impl GitCall {
    pub fn of(method: &str, path: &NormalPath, services: &[String]) -> Option<Self> {
        let repository = |start: &str| NormalPath::parse(without_git(if start.is_empty() { "/" } else { start }));
        let text: &str = path.as_str();
        match (method, services) {
            ("POST", _) => match text.strip_suffix("/git-receive-pack") {
                Some(start) => repository(start).map(Self::Push),
                None => repository(text.strip_suffix("/git-upload-pack")?).map(Self::Fetch),
            },
            ("GET", [service]) if service == "git-receive-pack" => {
                repository(text.strip_suffix("/info/refs")?).map(Self::OfferPush)
            }
            ("GET", [service]) if service == "git-upload-pack" => {
                repository(text.strip_suffix("/info/refs")?).map(Self::Fetch)
            }
            // A server with no git of its own serves these as files.
            ("GET", []) => {
                let start = ["/info/refs", "/HEAD"].iter().find_map(|file| text.strip_suffix(file));
                repository(start.or_else(|| Some(text.rsplit_once("/objects/")?.0))?).map(Self::Fetch)
            }
            _ => None,
        }
    }
}

impl FromStr for HttpRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let [verb, place, references @ ..] = &words[..] else { return Err("needs a method or a kind, and a host") };
        if text.len() > MOST_BYTES {
            return Err("is over 2,048 bytes");
        }
        if place.split('/').next().is_some_and(|scheme| scheme.ends_with(':')) {
            return Err("has a URL; leave out its scheme");
        }
        let (host, path) = place.split_at(place.find('/').unwrap_or(place.len()));
        let allows: Allows = match (*verb, references) {
            ("git-push", []) => return Err("names no reference, such as refs/heads/agent/*"),
            ("git-push", _) if !references.iter().all(|it| is_reference(&it.replace('*', "x"))) => {
                return Err("needs whole references, such as refs/heads/main");
            }
            ("git-push", _) | ("git-fetch", []) if path.is_empty() => return Err("names no repository"),
            ("git-push", _) | ("git-fetch", []) => Allows::Git {
                repository: PathPattern::parse(without_git(path))?,
                references: references.iter().map(ToString::to_string).collect(),
            },
            (_, [_, ..]) => return Err("has more than one host or path"),
            ("read-only", _) => Allows::ReadOnly(PathPattern::parse(if path.is_empty() { "/**" } else { path })?),
            ("CONNECT", _) => return Err("allows a tunnel, which no rule can judge"),
            _ if !is_method(verb) => return Err("starts with neither a kind of rule nor a method in capitals"),
            _ if path.is_empty() => return Err("has no path; /** is every path"),
            _ => Allows::Method((*verb).to_owned(), PathPattern::parse(path)?),
        };
        Ok(Self { host: host.parse().map_err(|_| "does not name a host, host:port or *.domain")?, allows })
    }
}

pub(crate) fn only_reads(method: &str) -> bool {
    matches!(method, "GET" | "HEAD")
}

pub(crate) fn is_method(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-')
}

/// As `git check-ref-format` has it, so that no name can climb out of a pattern.
pub(crate) fn is_reference(name: &str) -> bool {
    let is_plain = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.starts_with("refs/")
        && name.split('/').all(is_plain)
        && !name.contains("..")
        && !name.contains(|c: char| c.is_control() || c.is_whitespace() || "~^:?*[\\".contains(c))
}

/// As in a refspec, `*` takes in slashes too.
fn names_reference(pattern: &str, reference: &str) -> bool {
    fits(&Vec::from_iter(pattern.split('*')), reference.as_bytes())
}

fn without_git(path: &str) -> &str {
    let trimmed: &str = path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path);
    trimmed.strip_suffix(".git").filter(|rest| !rest.ends_with('/')).unwrap_or(trimmed)
}
