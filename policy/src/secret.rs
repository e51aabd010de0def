//! What looks like a secret, by its name alone.

use std::path::Path;

/// Names of files and folders that hold credentials.
const FILE_NAMES: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    "gcloud",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".env",
    "hosts.yml",
    "keyrings",
    ".password-store",
    "docker.sock",
    "secrets",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
];
const FILE_WORDS: &[&str] = &["credential", "secret", "token", "password"];
const EXTENSIONS: &[&str] = &["key", "p12", "pfx", "kdbx"];

/// Anywhere in a variable's name.
const VARIABLE_PARTS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "PASSW",
    "PASSPHRASE",
    "CREDENTIAL",
    "COOKIE",
    "WEBHOOK",
    "AUTHORIZATION",
    "CONNECTION_STRING",
];
/// The end of a word in a variable's name, as in `APIKEY` and `SSHPASS`.
const VARIABLE_WORD_ENDS: &[&str] = &["KEY", "KEYS", "PASS", "PWD", "AUTH", "JWT"];
const VARIABLE_WORDS: &[&str] = &["PAT", "PW", "DSN", "PRIVATE", "CRED", "CREDS", "SESSION", "BEARER", "SALT", "OTP"];

pub fn looks_secret(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_code = path.extension().is_some_and(|extension| {
        ["py", "pyc", "js", "mjs", "ts", "rs", "go", "h", "rb", "class"].iter().any(|known| extension == *known)
    });
    path.iter().any(|name| FILE_NAMES.iter().any(|secret| name == *secret))
        || path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|secret| extension == *secret))
        || (!is_code && FILE_WORDS.iter().any(|word| stem.contains(word)))
}

pub fn is_secret_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace("TOKENIZER", "");
    let is_secret =
        |word: &str| VARIABLE_WORDS.contains(&word) || VARIABLE_WORD_ENDS.iter().any(|end| word.ends_with(end));
    VARIABLE_PARTS.iter().any(|part| name.contains(part)) || name.split(|c: char| !c.is_alphabetic()).any(is_secret)
}

/// Whether the text holds a URL such as `postgres://user:password@host`.
pub fn holds_url_password(text: &str) -> bool {
    let authorities = text.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ']).next());
    authorities.filter_map(|authority| authority.rsplit_once('@')).any(|(account, _)| account.contains(':'))
}
