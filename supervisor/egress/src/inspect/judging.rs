//! Has `policy` judge a request before any of it is sent.

use super::bodies::Outgoing;
use super::link::Link;
use crate::http::parse::host_of_authority;
use hyper::header::HOST;
use hyper::http::request::Parts;
use policy::http::credentials::Held;
use policy::http::path::NormalPath;
use policy::http::push::Commands;
use policy::http::{Request, Unreadable};
use policy::network::{HttpRules, Passage};
use std::borrow::Cow;

pub struct Judged {
    /// To be sent in place of the step's.
    pub path: Option<NormalPath>,
    pub is_websocket: bool,
}

/// An error has the words for the step.
pub async fn judge(link: &Link, rules: &HttpRules, head: &Parts, body: &mut Outgoing) -> Result<Judged, String> {
    let (Passage { path, pushes_to }, is_websocket) = judge_head(link, rules, head)?;
    if let Some(repository) = pushes_to {
        match body.read_commands().await.map_err(|error| error.to_string())? {
            // A person who allows one reference has not allowed the next.
            Commands::Whole(commands) => {
                for one in commands.chunks(1).chain(commands.is_empty().then_some(&[][..])) {
                    link.enforce(link.rules().judge_push(&link.origin, &repository, one))?;
                }
            }
            _ => link.refuse(Unreadable::Push)?,
        }
    }
    Ok(Judged { path: path.filter(|_| !link.inspection.is_learning()), is_websocket })
}

fn judge_head(link: &Link, rules: &HttpRules, head: &Parts) -> Result<(Passage, bool), String> {
    let values: Vec<Cow<'_, [u8]>> =
        head.headers.values().map(|value| as_placeholder(link, value.as_bytes())).collect();
    let headers: Vec<(&str, &[u8])> =
        head.headers.iter().zip(&values).map(|((name, _), it)| (name.as_str(), &**it)).collect();
    let query: Cow<'_, [u8]> = as_placeholder(link, head.uri.query().unwrap_or_default().as_bytes());
    let (path, query) = (head.uri.path(), &*String::from_utf8_lossy(&query));
    let request = Request { method: head.method.as_str(), path, query, headers: &headers };
    let in_target = head.uri.authority().filter(|_| head.method != "CONNECT").map(|it| it.as_str().as_bytes());
    for authority in in_target.into_iter().chain(head.headers.get_all(HOST).iter().map(|value| value.as_bytes())) {
        link.judge_host(&host_of_authority(authority))?;
    }
    let (origin, inspection) = (&link.origin, &link.inspection);
    let placeholders: Vec<&str> =
        rules.secrets_for(origin).filter_map(|it| inspection.keyring.placeholder(it)).collect();
    let held = Held {
        placeholders: &placeholders,
        has_cookie: &|pair| inspection.issued.has_cookie(pair),
        was_linked: &|value| inspection.issued.has_parameter(value),
    };
    let passage: Passage =
        rules.read(origin, &request, held).or_else(|verdict| link.enforce(*verdict).map(|()| Passage::default()))?;
    rules.judge_request(origin, &request, &passage).into_iter().try_for_each(|verdict| link.enforce(verdict))?;
    Ok((passage, request.is_websocket()))
}

/// A step that has found the value in a file is using the user's key, and nobody else's.
fn as_placeholder<'a>(link: &Link, text: &'a [u8]) -> Cow<'a, [u8]> {
    let keyring = &link.inspection.keyring;
    if !keyring.is_in(text) {
        return text.into();
    }
    let (program, names) = (&link.caller.program, keyring.found_in(text).join(" and "));
    link.warn(format!(
        "{program} had the value of {names} itself, and not its placeholder; mask the file that holds it"
    ));
    keyring.conceal(text).into()
}
