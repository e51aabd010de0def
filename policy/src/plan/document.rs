//! A plan file's bytes to a checked plan and its digest.

use super::shape::Shape;
use super::{Action, Plan, Step, validate};
use crate::attempt::Grant;
use crate::error::{InputError, advice_for_serde};
use crate::text::printable;
use serde::de::DeserializeSeed;
use serde_json::error::Category;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

pub const MAX_BYTES: usize = 16 << 20;

/// A valid plan with the JSON that it came from.
#[derive(Clone, Debug)]
pub struct Document {
    pub plan: Plan,
    text: String,
    /// Worked out once, for this document and its copies.
    digest: Arc<OnceLock<String>>,
}

fn require_small(bytes: usize) -> Result<(), InputError> {
    let too_large = || InputError::new("the plan", "is over 16 MiB", "split it into smaller plans");
    (bytes <= MAX_BYTES).then_some(()).ok_or_else(too_large)
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, InputError> {
        require_small(bytes.len())?;
        let text = crate::text::decode(bytes)
            .ok_or_else(|| InputError::new("the plan", "is not UTF-8 text", "save it as UTF-8"))?;
        Self::from_text(text.into_owned())
    }

    fn from_text(text: String) -> Result<Self, InputError> {
        let plan: Plan = read(&text, PhantomData)?;
        read(&text, Shape::Object)?;
        validate::plan(&plan)?;
        Ok(Self { plan, text, digest: Arc::default() })
    }

    pub fn from_plan(plan: &Plan) -> Result<Self, InputError> {
        Self::from_json(&json!(plan))
    }

    pub fn from_json(json: &Value) -> Result<Self, InputError> {
        let text: String = format!("{json:#}\n");
        require_small(text.len()).and_then(|()| Self::from_text(text))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).expect("the text parsed as a plan")
    }

    /// The RFC 8785 form: what approvals and signatures bind.
    pub fn canonical(&self) -> Vec<u8> {
        let mut reader = serde_json::Deserializer::from_str(&self.text);
        serde_json_canonicalizer::to_vec(&serde_transcode::Transcoder::new(&mut reader))
            .expect("parsed JSON has a canonical form")
    }

    pub fn digest(&self) -> String {
        self.digest.get_or_init(|| hex::encode(Sha256::digest(self.canonical()))).clone()
    }

    /// The next version, with one more grant for `step`. The author's keys keep their order.
    pub fn granting(&self, grant: &Grant, step: &str, reason: &str) -> Result<Self, InputError> {
        let (key, entry) = match grant {
            Grant::Read(entry) => ("read", entry),
            Grant::Write(entry) => ("write", entry),
            Grant::Network(entry) => ("network", entry),
            Grant::Http(entry) => ("http", entry),
            Grant::Export(entry) => ("exports", entry),
            Grant::Profile(entry) => ("profiles", entry),
            Grant::FileStep { action, target } => return self.with_file_step(*action, target, reason),
        };
        self.edited(|json| {
            push_new(&mut json["scope"][key], entry);
            let index = self.plan.steps.iter().position(|candidate| candidate.id == step);
            let own = index.and_then(|index| json.pointer_mut(&format!("/plan/{index}/scope/{key}")));
            if let Some(own) = own.filter(|own| own.is_array()) {
                push_new(own, entry);
            }
        })
    }

    /// The next version, without these steps and criteria.
    pub fn dropping(&self, ids: &[&str]) -> Result<Self, InputError> {
        self.edited(|json| {
            for key in ["plan", "acceptance"] {
                if let Some(items) = json.get_mut(key).and_then(Value::as_array_mut) {
                    items.retain(|item| !ids.iter().any(|id| item["id"] == *id));
                }
            }
        })
    }

    fn with_file_step(&self, action: Action, target: &str, reason: &str) -> Result<Self, InputError> {
        let taken = |id: &String| self.plan.steps.iter().any(|step| step.id == *id);
        let id = (1..).map(|number| format!("A-{number}")).find(|id| !taken(id)).unwrap_or_default();
        self.edited(|json| {
            if let Some(steps) = json["plan"].as_array_mut() {
                steps.push(json!(Step::new(id, action, target, reason)));
            }
        })
    }

    fn edited(&self, edit: impl FnOnce(&mut Value)) -> Result<Self, InputError> {
        let mut json = self.json();
        // The claim described the version before this one.
        json.as_object_mut().map(|keys| keys.shift_remove("planDiff"));
        edit(&mut json);
        Self::from_json(&json)
    }
}

/// Tracking the place doubles the time, so that waits until there is an error to explain.
fn read<'a, S: DeserializeSeed<'a> + Copy>(text: &'a str, seed: S) -> Result<S::Value, InputError> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = seed.deserialize(&mut reader).map_err(|error| {
        let (mut reader, mut track) = (serde_json::Deserializer::from_str(text), serde_path_to_error::Track::new());
        let _ = seed.deserialize(serde_path_to_error::Deserializer::new(&mut reader, &mut track));
        explain(&track.path().to_string(), &error)
    })?;
    reader.end().map(|()| value).map_err(|error| explain(".", &error))
}

fn push_new(list: &mut Value, entry: &str) {
    match list.as_array_mut() {
        Some(entries) if entries.iter().any(|known| known == entry) => {}
        Some(entries) => entries.push(entry.into()),
        None => *list = json!([entry]),
    }
}

fn explain(path: &str, error: &serde_json::Error) -> InputError {
    let full = error.to_string();
    let message = full.rsplit_once(" at line ").map_or(full.as_str(), |(message, _)| message);
    let position = format!("line {}, column {}", error.line(), error.column());
    let place =
        if path == "." || path == "?" { position } else { format!("{} ({position})", path.trim_end_matches(".?")) };
    let (problem, fix) = match error.classify() {
        Category::Eof => ("the JSON is cut off", "save the whole file, with every bracket and quote closed".to_owned()),
        _ if message.contains("recursion limit") => ("the JSON nests deeper than 128 levels", "flatten it".to_owned()),
        Category::Syntax => {
            (message, "write plain JSON: straight double quotes, no comments, no trailing commas".to_owned())
        }
        _ => (
            message,
            advice_for_serde(message)
                .unwrap_or_else(|| "use the expected type; `planlock schema` lists them".to_owned()),
        ),
    };
    // All three may quote a key from the file.
    let shown = |text: &str| printable(&text.chars().take(300).collect::<String>());
    InputError::new(shown(&place), shown(problem), shown(&fix))
}

/// The JSON Schema of a plan.
pub fn schema() -> Value {
    schemars::schema_for!(Plan).to_value()
}
