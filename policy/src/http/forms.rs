//! The limits on `scope.http`, and what an entry of `scope.secrets` must look like.

use super::origin::HostPattern;
use super::secret::Secret;
use crate::error::InputError;
use crate::variables;

/// Each request is compared with each rule of its host, and each rule with those of the version before.
const MOST_RULES: usize = 1000;
const MOST_SECRET_HOSTS: usize = 200;

pub fn check(rules: &[String], secrets: &[Secret], place: &str) -> Result<(), InputError> {
    if rules.len() > MOST_RULES {
        return Err(InputError::new(format!("{place}.http"), "has more than 1,000 rules", "join some with * or **"));
    }
    if secrets.iter().map(|secret| secret.hosts.len().max(1)).sum::<usize>() > MOST_SECRET_HOSTS {
        return Err(InputError::new(format!("{place}.secrets"), "has more than 200 hosts", "join some with *.domain"));
    }
    secrets.iter().enumerate().try_for_each(|(index, secret)| one_secret(secret, &format!("{place}.secrets[{index}]")))
}

fn one_secret(Secret { env, hosts }: &Secret, place: &str) -> Result<(), InputError> {
    let is_reserved: bool = env.contains('*') || ["PATH", "PWD"].contains(&env.as_str());
    if let Err(problem) = variables::check(env).and(if is_reserved { Err("cannot be a secret") } else { Ok(()) }) {
        // It may be the value, given by mistake.
        let fix = "give the name of one variable, such as \"API_KEY\"; its value comes from planlock's environment";
        return Err(InputError::new(format!("{place}.env"), format!("the name {problem}"), fix));
    }
    if hosts.is_empty() {
        return Err(InputError::new(format!("{place}.hosts"), "is empty", "name the host that is to get the value"));
    }
    hosts.iter().try_for_each(|host| {
        host.parse::<HostPattern>().map(drop).map_err(|problem| {
            let (shown, fix) = (format!("{host:.200}"), "use host, host:port or *.domain");
            InputError::new(format!("{place}.hosts"), format!("{shown:?} {problem}"), fix)
        })
    })
}
