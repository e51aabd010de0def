//! The files that a shell script plainly runs. It is read, never expanded, so a path may start with a variable.

const INTERPRETERS: [&str; 12] =
    [".", "source", "sh", "bash", "dash", "zsh", "env", "python", "node", "perl", "ruby", "php"];
const BEFORE_A_COMMAND: [&str; 10] = ["exec", "if", "then", "elif", "else", "while", "until", "do", "time", "!"];
/// Stands for what a command substitution prints.
const OUTPUT: &str = "$_";

pub struct Program {
    pub path: String,
    /// An interpreter reads it, so it need not be executable.
    pub is_script: bool,
}

/// Whether a shell would run a file with this text. git gives it one that has no `#!` line.
pub fn is_script(text: &str) -> bool {
    match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
        Some(line) => line.split_whitespace().any(|word| word.ends_with("sh")),
        None => !text.contains('\0'),
    }
}

/// Each command's program if it is given by a path, and an interpreter's script.
pub fn programs_in(script: &str) -> Vec<Program> {
    let joined = script.replace("\\\n", " ");
    let lines = joined.lines().filter(|line| !line.trim_start().starts_with('#'));
    let parts: Vec<String> = lines.flat_map(with_substitutions_apart).collect();
    parts.iter().flat_map(|part| part.split([';', '&', '|'])).flat_map(programs_of).collect()
}

/// The inside of each command substitution, and then the line without them.
fn with_substitutions_apart(line: &str) -> Vec<String> {
    let (mut parts, mut text) = (Vec::new(), String::new());
    let mut around: Vec<(char, String)> = Vec::new();
    for sign in line.chars() {
        if let Some((_, outer)) = around.pop_if(|(end, _)| *end == sign) {
            parts.push(std::mem::replace(&mut text, outer + OUTPUT));
        } else if sign == '`' {
            around.push(('`', std::mem::take(&mut text)));
        } else if sign == '(' && text.ends_with('$') {
            text.pop();
            around.push((')', std::mem::take(&mut text)));
        } else {
            text.push(sign);
        }
    }
    parts.into_iter().chain([text]).chain(around.into_iter().map(|(_, outer)| outer)).collect()
}

fn programs_of(command: &str) -> Vec<Program> {
    let command = command.trim_start_matches([' ', '\t', '(']);
    let words = shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(str::to_owned).collect());
    let is_prefix = |word: &String| BEFORE_A_COMMAND.contains(&word.as_str()) || word.ends_with(['{', ')']);
    let is_option = |word: &String| word.starts_with('-') || word.contains('=');
    let (mut programs, mut is_script) = (Vec::new(), false);
    for word in words.into_iter().filter(|word| !is_option(word)).skip_while(is_prefix) {
        let name = word.rsplit('/').next().unwrap_or_default();
        let unversioned = name.trim_end_matches(|sign: char| sign.is_ascii_digit() || sign == '.');
        let interprets = INTERPRETERS.contains(&name) || INTERPRETERS.contains(&unversioned);
        let is_file = word.contains('/') || (is_script && word.contains('.') && !interprets);
        if is_file && !word.contains(['*', '<', '>', '"', '\'']) {
            programs.push(Program { path: word, is_script });
        }
        if !interprets {
            break;
        }
        is_script = true;
    }
    programs
}
