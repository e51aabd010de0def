//! Bad input: where it is, what is wrong, and how to mend it.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}\n  fix: {fix}")]
pub struct InputError {
    pub place: String,
    pub problem: String,
    pub fix: String,
}

impl InputError {
    pub fn new(place: impl Into<String>, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { place: place.into(), problem: problem.into(), fix: fix.into() }
    }

    /// Names the file that the place is in.
    pub fn in_file(self, file: impl std::fmt::Display) -> Self {
        Self { place: format!("{file}: {}", self.place), ..self }
    }
}

/// The candidate closest to a mistyped word, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(64).collect::<String>().to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate))
        .filter(|(score, _)| *score > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into advice.
pub(crate) fn advice_for_serde(message: &str) -> Option<String> {
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field") || message.starts_with("unknown variant") {
        let given = quoted.next()?;
        let known: Vec<&str> = quoted.collect();
        return Some(match nearest(given, known.iter().copied()) {
            Some(name) => format!("did you mean \"{name}\"?"),
            None => format!("use one of: {}", known.join(", ")),
        });
    }
    if message.starts_with("duplicate field") {
        return Some(format!("keep one \"{}\" and remove the repeated key", quoted.next()?));
    }
    if message.starts_with("missing field") {
        return Some(format!("add \"{}\"", quoted.next()?));
    }
    None
}
