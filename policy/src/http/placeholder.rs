//! What a step holds in place of a secret's value.

use sha2::{Digest, Sha256};

/// Clients check for these, and they tell nothing about a key but who issued it.
const PREFIXES: &str = "sk-ant-api03- sk-ant-oat01- sk-ant-admin01- sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or-v1- sk- \
    sk_live_ sk_test_ rk_live_ rk_test_ ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- gldt- glcbt- npm_ pypi- rubygems_ \
    dckr_pat_ xoxb- xoxp- xapp- AIza ya29. hf_ gsk_ xai- pplx- dop_v1_ lin_api_ sntrys_ ATATT eyJ";
const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "token "];
/// So that a person who meets a placeholder knows what it is.
const MARK: &str = "planlock";
/// A prefix with less than this after it may be part of the secret.
const SHORTEST_REST: usize = 8;

/// It has the value's length, its well-known prefix, and its colons and dots, at which clients split accounts and JWTs.
/// The rest comes from the name alone, so that one which a step has saved is still good in the next run.
pub fn of(name: &str, value: &str) -> String {
    let kept: usize = public_length(value);
    let (start, rest) = value.split_at(kept);
    let is_hex: bool = value.len() >= 32 && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mark: &str = if is_hex || rest.len() < MARK.len() + SHORTEST_REST { "" } else { MARK };
    let digits: String = hex::encode(Sha256::digest(name));
    let filler = rest.bytes().zip(mark.chars().chain(digits.chars().cycle()));
    start.chars().chain(filler.map(|(own, other)| if b":.".contains(&own) { own.into() } else { other })).collect()
}

/// The issuer's prefix, if the text is long enough to be one of its keys.
pub fn prefix_of(key: &str) -> Option<&'static str> {
    let starts = |prefix: &&str| key.strip_prefix(prefix).is_some_and(|rest| rest.len() >= SHORTEST_REST);
    PREFIXES.split_whitespace().find(starts)
}

fn public_length(value: &str) -> usize {
    let starts = |scheme: &&&str| value.starts_with(**scheme) && value.len() >= scheme.len() + SHORTEST_REST;
    let scheme: usize = SCHEMES.iter().find(starts).map_or(0, |scheme| scheme.len());
    scheme + prefix_of(&value[scheme..]).map_or(0, str::len)
}
