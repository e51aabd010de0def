//! Lines for a terminal or a CI log.

use super::words::{and_more, inert};
use crate::report::{Outcome, Status};

#[derive(Clone, Copy)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

impl Style {
    pub fn of_status(status: Status) -> Self {
        match status {
            Status::Pass => Self::Green,
            Status::Fail => Self::Red,
            Status::Parked => Self::Yellow,
            Status::Skipped => Self::Dim,
        }
    }

    pub fn of_outcome(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Green,
            Outcome::Fail => Self::Red,
            Outcome::Parked => Self::Yellow,
        }
    }
}

pub struct Terminal {
    colour: bool,
    written: String,
}

impl Terminal {
    pub fn new(colour: bool) -> Self {
        Self { colour, written: String::new() }
    }

    /// `label` must be planlock's own words: a line that a step could begin might be a workflow command.
    pub fn line(&mut self, style: Style, label: &str, text: &str) {
        let label = self.painted(style, label);
        self.written.extend([label.as_str(), if text.is_empty() { "" } else { " " }, &inert(text), "\n"]);
    }

    /// Up to `most` lines under one label, and a count of the rest.
    pub fn list(&mut self, style: Style, label: &str, lines: &[String], most: usize) {
        lines.iter().take(most).for_each(|line| self.line(style, label, line));
        if lines.len() > most {
            self.line(style, label, &and_more(lines.len() - most));
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.written.push('\n');
        self.line(Style::Bold, title, "");
    }

    pub fn diff_line(&mut self, indent: &str, line: &str) {
        let line = signed(line);
        let style = match line.chars().next() {
            Some('+') => Style::Green,
            Some('~') => Style::Yellow,
            Some('-') => Style::Red,
            Some('>') => Style::Cyan,
            _ => Style::Plain,
        };
        let line = self.painted(style, &line);
        self.written.extend([indent, &line, "\n"]);
    }

    pub fn finish(self) -> String {
        self.written
    }

    fn painted(&self, style: Style, text: &str) -> String {
        match style as u8 {
            code @ 1.. if self.colour => format!("\x1b[{code}m{text}\x1b[0m"),
            _ => text.to_owned(),
        }
    }
}

/// An inert diff line that is sure to begin with a sign.
pub fn signed(line: &str) -> String {
    format!("{}{}", if line.starts_with(['+', '~', '-', '>']) { "" } else { "? " }, inert(line))
}

pub fn diff(lines: &[String], colour: bool) -> String {
    let mut terminal = Terminal::new(colour);
    lines.iter().for_each(|line| terminal.diff_line("", line));
    terminal.finish()
}
