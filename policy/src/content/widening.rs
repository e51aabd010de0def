//! One thing that a changed file newly allows.

pub struct Widening {
    /// What a plan must declare: short, and the same on every run.
    pub adds: String,
    /// Other spellings that a plan may declare.
    pub aliases: Vec<String>,
    pub evidence: Vec<String>,
}

impl Widening {
    /// With the evidence "`heading`: `adds`".
    pub fn new(heading: &str, adds: impl Into<String>) -> Self {
        let adds = adds.into();
        Self { evidence: vec![format!("{heading}: {adds}")], adds, aliases: Vec::new() }
    }

    /// A new way out, in a list whose length went from `before` to `after`.
    pub fn outbound(host: &str, before: usize, after: usize) -> Self {
        let mut widening = Self::new("new outbound host", host);
        widening.evidence.push(format!("egress policy updated from allowlist[{before}] -> allowlist[{after}]"));
        widening
    }
}
