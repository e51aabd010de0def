//! Splits a Go template into lines of text and actions.

const MAX_SCOPE: usize = 200;

pub enum Piece<'a> {
    Text(&'a str),
    /// `if`, `with`, `range`, `define` or `block`.
    Open,
    Else,
    End,
    /// An action that prints, in one spelling, and the indentation that it asks for.
    Output {
        action: String,
        indent: Option<usize>,
    },
}

/// An action that spans lines belongs to the line on which it starts. Comments and assignments are left out.
pub fn lines(template: &str) -> Result<Vec<Vec<Piece<'_>>>, &'static str> {
    let (mut lines, mut line, mut scopes, mut rest) = (Vec::new(), Vec::new(), Vec::new(), template);
    loop {
        let (text, action) = rest.split_once("{{").map_or((rest, None), |(text, action)| (text, Some(action)));
        for (number, part) in text.split('\n').enumerate() {
            if number > 0 {
                lines.push(std::mem::take(&mut line));
            }
            line.push(Piece::Text(part.trim_end_matches('\r')));
        }
        let Some(action) = action else { break };
        let length = action_length(action).ok_or("an action is not closed")?;
        line.extend(piece(action[..length].trim_matches('-').trim(), &mut scopes));
        rest = &action[length + 2..];
    }
    lines.push(line);
    Ok(lines)
}

/// The text without its `define` blocks, which leave their lines empty, and those blocks. `None` if there are none.
pub fn without_definitions(template: &str) -> Option<(String, String)> {
    let (mut body, mut definitions, mut depth, mut rest) = (String::new(), String::new(), 0_usize, template);
    while let Some((text, action)) = rest.split_once("{{") {
        let length = action_length(action)?;
        let (whole, next) = rest.split_at(text.len() + length + 4);
        let word = action[..length].trim_matches('-').split_whitespace().next().unwrap_or_default();
        if depth == 0 && word != "define" {
            body += whole;
        } else {
            let (outside, inside) = whole.split_at(if depth == 0 { text.len() } else { 0 });
            body.extend([outside].into_iter().chain(inside.matches('\n')));
            definitions.extend([if depth == 0 { "\n" } else { "" }, inside]);
            depth = depth + usize::from(["define", "if", "with", "range", "block"].contains(&word))
                - usize::from(word == "end");
        }
        rest = next;
    }
    (depth == 0 && !definitions.is_empty()).then(|| (body + rest, definitions))
}

/// Braces in a comment or a string do not close an action.
fn action_length(action: &str) -> Option<usize> {
    if action.trim_start_matches('-').trim_start().starts_with("/*") {
        let end = action.find("*/")?;
        return Some(end + action[end..].find("}}")?);
    }
    let (mut bytes, mut quote) = (action.bytes().enumerate(), None);
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(b'"'), b'\\') => drop(bytes.next()),
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'`') => quote = Some(byte),
            (None, b'}') if action[at..].starts_with("}}") => return Some(at),
            _ => {}
        }
    }
    None
}

/// `scopes` holds what the dot stands for in each open block.
fn piece(action: &str, scopes: &mut Vec<String>) -> Option<Piece<'static>> {
    let spaced = action.replace('|', " | ");
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let scope = scopes.last().cloned().unwrap_or_default();
    match words[..] {
        ["if" | "define" | "block", ..] => scopes.push(scope),
        ["with" | "range", ..] => {
            let pipeline = words[1..].rsplit(|word| *word == ":=").next().unwrap_or_default();
            scopes.push(spell(pipeline, &scope).chars().take(MAX_SCOPE).collect());
        }
        ["else", ..] => return Some(Piece::Else),
        ["end"] => {
            scopes.pop();
            return Some(Piece::End);
        }
        [] | ["fail" | "break" | "continue", ..] | [_, ":=" | "=", ..] => return None,
        _ if action.starts_with("/*") => return None,
        _ => {
            let indent = words.windows(2).find(|pair| matches!(pair[0], "indent" | "nindent"));
            let indent = indent.map(|pair| pair[1].trim_end_matches(')').parse().unwrap_or_default());
            return Some(Piece::Output { action: format!("{{{{ {} }}}}", spell(&words, &scope)), indent });
        }
    }
    Some(Piece::Open)
}

/// A pipeline with its fields named from the root, and without the stages that only lay out the result.
fn spell(words: &[&str], scope: &str) -> String {
    let is_layout =
        |stage: &[&str]| matches!(stage, ["quote" | "squote" | "trim" | "toYaml"] | ["indent" | "nindent", _]);
    let rooted = |word: &&str| match *word {
        "$" => ".".to_owned(),
        "." if !scope.is_empty() => scope.to_owned(),
        field if field.starts_with('.') => format!("{scope}{field}"),
        field if field.starts_with("$.") => field[1..].to_owned(),
        other => other.to_owned(),
    };
    let stages = words.split(|word| *word == "|").filter(|stage| !is_layout(stage)).map(|stage| match stage {
        ["quote" | "toYaml", field] => rooted(field),
        ["template", rest @ ..] => {
            ["include".to_owned()].into_iter().chain(rest.iter().map(rooted)).collect::<Vec<_>>().join(" ")
        }
        _ => stage.iter().map(rooted).collect::<Vec<_>>().join(" "),
    });
    stages.collect::<Vec<_>>().join(" | ")
}
