//! Builds values from YAML events. A deserializer would drop CloudFormation's tags and a template's repeated keys.

use super::scalar;
use super::template::Blanked;
use crate::content::value::combine;
use serde_json::{Map, Value, json};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use std::collections::HashMap;

const MAX_DEPTH: usize = 64;
/// What anchors and aliases may copy in one file, in nodes.
const MAX_COPIED: usize = 500_000;
const BYTES_PER_NODE: usize = 64;

pub struct Error {
    pub message: String,
    line: usize,
}

impl Error {
    /// The message, for text that follows this many lines of its file.
    pub fn after_line(&self, lines: usize) -> String {
        format!("{} at line {}", self.message, lines + self.line)
    }
}

/// Loads the documents of one file.
#[derive(Default)]
pub struct Loader {
    /// Whether CloudFormation's tags become their long forms, or are dropped.
    keeps_tags: bool,
    pub saw_tags: bool,
    copied: usize,
}

impl Loader {
    pub fn keeping_tags() -> Self {
        Self { keeps_tags: true, ..Self::default() }
    }

    pub fn plain(&mut self, text: &str) -> Result<Vec<Value>, Error> {
        Builder::new(text, None, self).documents()
    }

    pub fn template(&mut self, blanked: &Blanked) -> Result<Vec<Value>, Error> {
        Builder::new(&blanked.text, Some(blanked), self).documents()
    }
}

#[derive(Clone)]
struct Node {
    value: Value,
    size: usize,
    height: usize,
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    template: Option<&'a Blanked>,
    anchors: HashMap<usize, Node>,
    loader: &'a mut Loader,
    line: usize,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, template: Option<&'a Blanked>, loader: &'a mut Loader) -> Self {
        Self { events: Parser::new_from_str(text), template, anchors: HashMap::new(), loader, line: 1 }
    }

    fn documents(mut self) -> Result<Vec<Value>, Error> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(documents),
                event if event.is_node() => {
                    documents.extend(Some(self.node(event, 0)?.value).filter(|document| !document.is_null()));
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Error> {
        loop {
            let next = self.events.next_event().ok_or_else(|| self.error("unexpected end"))?;
            let (event, span) =
                next.map_err(|error| Error { message: error.info().to_string(), line: error.marker().line() })?;
            self.line = span.start.line();
            if !matches!(event, Event::Comment { .. } | Event::Anchor { .. }) {
                return Ok(event);
            }
        }
    }

    fn error(&self, message: &str) -> Error {
        Error { message: message.to_owned(), line: self.line }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node, Error> {
        let function = event.tag().and_then(function_name);
        let mut node = match &event {
            _ if depth > MAX_DEPTH => return Err(self.error("nesting is too deep")),
            Event::Scalar { value, style, .. } => self.scalar(value, *style, event.tag()),
            Event::SequenceStart { .. } => self.sequence(depth)?,
            Event::MappingStart { .. } => self.mapping(depth)?,
            _ => self.alias(&event, depth)?,
        };
        self.loader.saw_tags |= function.is_some();
        if let Some(function) = function.filter(|_| self.loader.keeps_tags) {
            node.value = Map::from_iter([(function, node.value)]).into();
        }
        if let Some(anchor) = event.anchor_id() {
            self.count_copy(node.size)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, event: &Event, depth: usize) -> Result<Node, Error> {
        let anchor = event.alias_id().filter(|anchor| self.anchors.contains_key(anchor));
        let anchor = anchor.ok_or_else(|| self.error("an alias refers to itself"))?;
        self.count_copy(self.anchors[&anchor].size)?;
        let node = self.anchors[&anchor].clone();
        if depth + node.height > MAX_DEPTH { Err(self.error("nesting is too deep")) } else { Ok(node) }
    }

    fn count_copy(&mut self, size: usize) -> Result<(), Error> {
        self.loader.copied += size;
        if self.loader.copied > MAX_COPIED { Err(self.error("aliases expand too far")) } else { Ok(()) }
    }

    fn scalar(&self, written: &str, style: ScalarStyle, tag: Option<&Tag>) -> Node {
        let text = self.template.map_or_else(|| written.to_owned(), |template| template.restore(written));
        let size = 1 + text.len() / BYTES_PER_NODE;
        let value = match tag.map(Tag::parts) {
            None if is_plain(style) => scalar::resolve(text),
            None => text.into(),
            Some((handle, suffix)) => match format!("{handle}{suffix}").strip_prefix("tag:yaml.org,2002:") {
                Some("int" | "float" | "bool" | "null") => scalar::resolve(text),
                Some("binary") => serde_saphyr::from_str(&format!("!!binary {}", json!(text))).unwrap_or(text).into(),
                _ => text.into(),
            },
        };
        Node { value, size, height: 0 }
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, Error> {
        let (mut list, mut size, mut height) = (Vec::new(), 1, 0);
        loop {
            let event = self.next()?;
            if !event.is_node() {
                return Ok(Node { value: list.into(), size, height: height + 1 });
            }
            let item = self.node(event, depth + 1)?;
            (size, height) = (size + item.size, height.max(item.height));
            list.push(item.value);
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Node, Error> {
        let (mut fields, mut size, mut height) = (Map::new(), 1, 0);
        loop {
            let event = self.next()?;
            if !event.is_node() {
                return Ok(Node { value: fields.into(), size, height: height + 1 });
            }
            let is_merge =
                event.scalar().is_some_and(|(key, style)| key == "<<" && (is_plain(style) || event.tag().is_some()));
            let key = self.key(event, depth)?;
            let event = self.next()?;
            let field = self.node(event, depth + 1)?;
            (size, height) = (size + field.size + key.len() / BYTES_PER_NODE, height.max(field.height));
            if is_merge {
                merge(&mut fields, field.value);
            } else if self.template.is_some() {
                combine(fields.entry(key).or_insert(Value::Null), field.value);
            } else {
                fields.insert(key, field.value);
            }
        }
    }

    /// A key stays as it is written, so `on` is not `true`.
    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String, Error> {
        let written = event.scalar().map(|(text, _)| text.to_owned());
        match self.node(event, depth + 1)?.value {
            Value::String(key) => Ok(key),
            Value::Array(_) | Value::Object(_) => written.ok_or_else(|| self.error("a key is not a scalar")),
            other => Ok(written.unwrap_or_else(|| other.to_string())),
        }
    }
}

/// Readers disagree on whether a merge overrides the keys above it, so both values count.
fn merge(fields: &mut Map<String, Value>, sources: Value) {
    let sources = if let Value::Array(list) = sources { list } else { vec![sources] };
    let mut merged = Map::new();
    for source in sources {
        let Value::Object(source) = source else { continue };
        for (key, value) in source {
            merged.entry(key).or_insert(value);
        }
    }
    for (key, value) in merged {
        combine(fields.entry(key).or_insert(Value::Null), value);
    }
}

fn is_plain(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Plain { .. })
}

/// The long form of a CloudFormation tag.
fn function_name(tag: &Tag) -> Option<String> {
    match tag.parts() {
        ("!", "Ref") => Some("Ref".to_owned()),
        ("!", name) if name.starts_with(char::is_uppercase) => Some(format!("Fn::{name}")),
        _ => None,
    }
}
