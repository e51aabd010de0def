//! Packages that set up git's hooks when they are installed. A step may not do that, so they are told not to try.

use crate::project::Project;
use policy::files::FileRules;
use std::path::Path;
use undo::handle::read_plain;

const MOST_BYTES: usize = 1 << 20;
const INSTALLS: [&str; 7] = ["ci", "install", "i", "add", "prepare", "husky", "yarn"];

pub struct Switch {
    pub variable: (&'static str, &'static str),
    /// If the bare command would have set hooks up.
    pub warning: Option<String>,
}

pub fn switches(workdir: &Project, files: &FileRules, line: &str) -> Vec<Switch> {
    let Some(repository) = &workdir.repository else { return Vec::new() };
    let text = |file: &Path| {
        String::from_utf8_lossy(&read_plain(file, MOST_BYTES).ok().flatten().unwrap_or_default()).into_owned()
    };
    let packages = text(&workdir.root.join("package.json")) + &text(&repository.root.join("package.json"));
    let installs = line.split(|sign: char| !sign.is_alphanumeric()).any(|word| INSTALLS.contains(&word));
    let switch = |tool: &str, variable: (&'static str, &'static str), is_set_up: bool| Switch {
        variable,
        warning: (installs && !is_set_up).then(|| {
            let (name, value) = variable;
            format!("{tool} sets up no git hooks in a step ({name}={value}); to have them, run `npx {tool}` yourself")
        }),
    };
    let mut switches = Vec::new();
    let members = workdir.root.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let folders: Vec<_> = members
        .chain([workdir.root.clone(), repository.root.clone()])
        .filter(|it| it.join(".husky").is_dir())
        .collect();
    if packages.contains("\"husky\"") || !folders.is_empty() {
        let is_set_up = folders.iter().any(|it| it.join(".husky/_").is_dir())
            && text(&repository.common_dir.join("config")).contains(".husky");
        // `HUSKY=0` would skip the hooks of the step's own commits. Setting them up again changes nothing, and passes.
        let may_commit = files.granted.contains(&repository.common_dir.join("config.lock"));
        switches.extend((!(is_set_up && may_commit)).then(|| switch("husky", ("HUSKY", "0"), is_set_up)));
    }
    if packages.contains("\"simple-git-hooks\"") {
        switches.push(switch("simple-git-hooks", ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1"), false));
    }
    switches
}
