//! Turns a Helm template into YAML that holds every branch, with a marker where an action prints.

use super::action::{self, Piece};

/// A private-use character, which is plain text wherever YAML has it.
const MARK: char = '\u{e000}';
const MAX_BRANCHES: usize = 16;
/// A repeated key repeats its indentation, which must not multiply the text.
const MAX_COLUMN: usize = 128;

#[derive(Default)]
pub struct Blanked {
    pub text: String,
    actions: Vec<String>,
    /// The keys and list items that the last line is under, outermost first.
    parents: Vec<Parent>,
}

struct Parent {
    column: usize,
    /// Set for a key whose value is on the lines below.
    open_key: Option<String>,
    is_item: bool,
}

pub fn blank(template: &str) -> Result<Blanked, &'static str> {
    let (template, mut blanked) = (template.replace(MARK, "\u{fffd}"), Blanked::default());
    for line in action::lines(&template)? {
        blanked.add_line(line)?;
    }
    Ok(blanked)
}

impl Blanked {
    /// Puts the actions back into a scalar.
    pub fn restore(&self, scalar: &str) -> String {
        let action = |number: &str| self.actions.get(number.parse::<usize>().ok()?).map(String::as_str);
        let parts = scalar.split(MARK).enumerate();
        parts.map(|(at, part)| if at % 2 == 1 { action(part).unwrap_or(part) } else { part }).collect()
    }

    fn add_line(&mut self, pieces: Vec<Piece>) -> Result<(), &'static str> {
        let first_text = pieces.iter().find_map(|piece| match piece {
            Piece::Text(text) => text.trim_start().chars().next(),
            _ => None,
        });
        let has_text = first_text.is_some_and(|first| first != '#');
        let (mut line, mut blocks) = (Branches::default(), Vec::new());
        for piece in pieces {
            match piece {
                Piece::Text(text) => line.push(text),
                Piece::Open => line.open()?,
                Piece::Else => line.otherwise(),
                Piece::End => line.close(true)?,
                Piece::Output { action, indent } => {
                    let marker = format!("{MARK}{}{MARK}", self.actions.len());
                    // A named template may bring its own indentation. Anything else prints where it stands.
                    let stands_alone = !has_text && !action.contains("include ") && !action.contains("template ");
                    let follows_key = self.parents.last().is_some_and(|parent| parent.open_key.is_some());
                    let indent = indent.or((stands_alone && !follows_key).then(|| line.current[0].len()));
                    self.actions.push(action);
                    if has_text && indent.is_none() { line.push(&marker) } else { blocks.push((marker, indent)) }
                }
            }
        }
        if has_text {
            for (number, text) in line.finish()?.iter().enumerate() {
                match text.trim() {
                    // An empty list that one branch gives would clash with the items of another.
                    "" | "[]" => {}
                    "-" if number > 0 => {}
                    // The branches of an item's first key belong to one item.
                    item if number > 0 && item.strip_prefix("- ").and_then(key_of).is_some() => {
                        self.write(&text.replacen('-', " ", 1));
                    }
                    _ => self.write(text),
                }
            }
        }
        if first_text != Some('#') {
            blocks.iter().for_each(|(marker, indent)| self.splice(marker, indent.filter(|_| !has_text)));
        }
        Ok(())
    }

    fn write(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
        let mut rest = line.trim_start();
        while let Some(item) = rest.strip_prefix("- ").or((rest == "-").then_some("")) {
            let column = line.len() - rest.len();
            // A list may start in its key's own column.
            self.leave(|parent| parent.column > column || (parent.column == column && parent.open_key.is_none()));
            self.parents.push(Parent { column, open_key: None, is_item: true });
            rest = item.trim_start();
        }
        let column = line.len() - rest.len();
        self.leave(|parent| parent.column >= column);
        let open_key = key_of(rest).filter(|key| rest.trim_end().len() == key.len() + 1).map(str::to_owned);
        self.parents.push(Parent { column, open_key, is_item: false });
    }

    fn leave(&mut self, has_ended: impl Fn(&Parent) -> bool) {
        while self.parents.pop_if(|parent| has_ended(parent)).is_some() {}
    }

    /// Gives the key above a block of output one more value, by repeating the key. With no such key it is dropped.
    fn splice(&mut self, marker: &str, indent: Option<usize>) {
        let mut depth = self.parents.len();
        if let Some(indent) = indent {
            depth = self.parents.partition_point(|parent| parent.column < indent);
            if let [key, below @ ..] = &self.parents[depth..]
                && key.column == indent
                && key.open_key.is_some()
                && below.first().is_none_or(|item| item.is_item && item.column == indent)
            {
                depth += 1;
            }
        }
        if let Some(Parent { column, open_key: Some(key), .. }) = self.parents[..depth].last()
            && *column < MAX_COLUMN
        {
            let key = format!("{}{key}:", " ".repeat(*column));
            self.text.extend([&key, " ", marker, "\n", &key, "\n"]);
            self.parents.truncate(depth);
        }
    }
}

fn key_of(line: &str) -> Option<&str> {
    let (key, value) = line.split_once(':')?;
    let is_name = (1..64).contains(&key.len()) && key.chars().all(|c| c.is_ascii_alphanumeric());
    (is_name && (value.is_empty() || value.starts_with(' '))).then_some(key)
}

/// The ways in which one line can come out. Each branch is in at least one of them.
struct Branches {
    current: Vec<String>,
    /// For each block that opened on this line: the text before it, and its finished branches.
    open: Vec<(Vec<String>, Vec<String>)>,
}

impl Default for Branches {
    fn default() -> Self {
        Self { current: vec![String::new()], open: Vec::new() }
    }
}

impl Branches {
    const TOO_MANY: &str = "a line has too many branches";

    fn push(&mut self, text: &str) {
        self.current.iter_mut().for_each(|branch| branch.push_str(text));
    }

    fn open(&mut self) -> Result<(), &'static str> {
        self.open.push((std::mem::replace(&mut self.current, vec![String::new()]), Vec::new()));
        if self.open.len() > MAX_BRANCHES { Err(Self::TOO_MANY) } else { Ok(()) }
    }

    fn otherwise(&mut self) {
        if let Some((_, finished)) = self.open.last_mut() {
            finished.extend(std::mem::replace(&mut self.current, vec![String::new()]));
        }
    }

    fn close(&mut self, may_be_skipped: bool) -> Result<(), &'static str> {
        let Some((mut before, mut branches)) = self.open.pop() else { return Ok(()) };
        let skipped = (may_be_skipped && branches.is_empty()).then(String::new);
        branches.extend(self.current.drain(..).chain(skipped));
        if branches.len() > MAX_BRANCHES {
            return Err(Self::TOO_MANY);
        }
        while before.len() < branches.len() {
            before.push(before[0].clone());
        }
        before.iter_mut().zip(branches.iter().cycle()).for_each(|(text, branch)| text.push_str(branch));
        self.current = before;
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<String>, &'static str> {
        while !self.open.is_empty() {
            self.close(false)?;
        }
        Ok(self.current)
    }
}
