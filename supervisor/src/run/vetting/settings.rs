//! The facts about a change to a repository's settings. git itself parses each version.

use super::branches::Branches;
use super::content::{Found, content_at, unknown};
use super::markers::leads_back;
use crate::git::audit::runs_something;
use crate::git::control_files::Reader;
use crate::git::layout::common_folder;
use crate::git::settings::{in_force, in_text, last, of_user};
use crate::paths::way_to;
use crate::project::Project;
use policy::files::FileRules;
use policy::files::vetting::{Content, Objection, Vetted};
use policy::git::address::Address;
use policy::git::config::{self, Edit, Facts, Setting, remote_addresses};
use sandbox::Rules;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Past this many versions, the parsed ones are forgotten.
const MOST_PARSED: usize = 16;

pub struct Settings {
    workdir: Project,
    parsed: HashMap<Vec<u8>, Vec<Setting>>,
    /// Read before the first change is allowed.
    at_start: Option<AtStart>,
    local_addresses: Vec<LocalAddress>,
}

/// One that has passed.
struct LocalAddress {
    file: PathBuf,
    key: String,
    text: String,
    place: PathBuf,
}

struct AtStart {
    remotes: Vec<String>,
    templates: Option<PathBuf>,
}

impl Settings {
    pub fn new(workdir: Project) -> Self {
        Self { workdir, parsed: HashMap::new(), at_start: None, local_addresses: Vec::new() }
    }

    /// `versions` are those of an [`Edit`].
    pub fn judge(
        &mut self,
        rules: &Rules,
        branches: Option<&mut Branches>,
        path: &Path,
        versions: [&Content; 3],
    ) -> Vetted {
        let (files, git_dir) = (&rules.files, path.parent().unwrap_or(path));
        let [mut first, now, next] = [self.parse(versions[0])?, self.parse(versions[1])?, self.parse(versions[2])?];
        let is_new = *versions[0] == Content::Absent
            && path.ends_with("config")
            && !files.by_name.git_folders.iter().any(|own| own == git_dir);
        // The remotes that it could redirect are named in `config`.
        if path.ends_with("config.worktree") {
            let shared = content_at(&common_folder(git_dir).join("config"))?;
            first.extend(self.parse(&shared)?);
        }
        let edit = Edit { first: (!is_new).then_some(&first), now: &now, next: &next };
        let mut facts = Facts { remotes: self.at_start()?.remotes.clone(), ..Facts::default() };
        if let Some(branches) = branches.filter(|_| !edit.addresses().is_empty()) {
            facts.stated = branches.stated_addresses(&facts.remotes)?;
        }
        let top =
            if git_dir.ends_with(".git") { git_dir.parent().unwrap_or(git_dir) } else { self.workdir.top() }.to_owned();
        for local in edit.local_paths() {
            facts.unsafe_paths.extend(self.danger_at(files, &top.join(local))?.map(|why| (local.to_owned(), why)));
        }
        let work_trees =
            edit.added().into_iter().filter(|(key, value)| key == "core.worktree" && leads_back(files, git_dir, value));
        facts.work_trees = work_trees.map(|(_, value)| value.clone()).collect();
        config::judge(edit, &facts, &rules.network)?;
        let is_new_here = |text: &str| {
            !facts.remotes.iter().chain(&facts.stated).any(|known| known == text)
                && !facts.unsafe_paths.contains_key(text)
        };
        for (key, text) in edit.addresses().into_iter().filter(|(_, text)| is_new_here(text)) {
            if let Some(Address::Local(local)) = Address::parse(text) {
                self.local_addresses.push(LocalAddress {
                    file: path.into(),
                    key: key.into(),
                    text: text.into(),
                    place: top.join(local),
                });
            }
        }
        Ok(())
    }

    /// A step may have put a link or a hook at a local address since it passed.
    pub fn judge_again(&mut self, files: &FileRules, path: &Path, now: &Content) -> Vetted {
        let settings = self.parse(now)?;
        for LocalAddress { key, text, place, .. } in self.local_addresses.iter().filter(|it| it.file == path) {
            if settings.iter().any(|(_, value)| value == text)
                && let Some(why) = self.danger_at(files, place)?
            {
                return Err(config::leads_to_danger(key, text, &why));
            }
        }
        Ok(())
    }

    /// The folder that the user's `git init` copies.
    pub fn templates(&mut self) -> Found<Option<PathBuf>> {
        Ok(self.at_start()?.templates.clone())
    }

    pub fn parse(&mut self, content: &Content) -> Found<Vec<Setting>> {
        let bytes = match content {
            Content::Absent => return Ok(Vec::new()),
            other => other.bytes().ok_or_else(Objection::default)?,
        };
        if let Some(known) = self.parsed.get(bytes) {
            return Ok(known.clone());
        }
        // git's listing would cut a value short at a zero.
        let listed = in_text(&self.workdir.git_program().map_err(unknown)?, bytes)
            .map_err(unknown)?
            .filter(|_| !bytes.contains(&0));
        let listed = listed.ok_or_else(|| Objection::because("git cannot read these settings"))?;
        let settings: Vec<Setting> = listed.into_iter().map(|setting| (setting.key, setting.value)).collect();
        if self.parsed.len() >= MOST_PARSED {
            self.parsed.clear();
        }
        Ok(self.parsed.entry(bytes.to_vec()).or_insert(settings).clone())
    }

    fn at_start(&mut self) -> Found<&AtStart> {
        let known = match self.at_start.take() {
            Some(known) => known,
            None => {
                let program = self.workdir.git_program().map_err(unknown)?;
                let listed = self.workdir.repository.as_ref().map_or_else(|| of_user(&program), in_force);
                let listed = listed.map_err(unknown)?;
                let reader = Reader { program: &program, home: &self.workdir.home };
                let templates = last(&listed, "init.templatedir").and_then(|folder| reader.path(folder, None));
                let pairs: Vec<Setting> = listed.into_iter().map(|setting| (setting.key, setting.value)).collect();
                AtStart { remotes: remote_addresses(&pairs).map(|(_, text)| text.to_owned()).collect(), templates }
            }
        };
        Ok(self.at_start.insert(known))
    }

    /// Why a push to this path could run a step's program. git tries each of these spellings.
    fn danger_at(&self, files: &FileRules, path: &Path) -> Found<Option<String>> {
        let (path, workdir) = (path.components().collect::<PathBuf>(), &self.workdir);
        for place in [path.with_added_extension("git"), path].into_iter().flat_map(|it| [it.join(".git"), it]) {
            let Some(end) = way_to(&place).pop() else { continue };
            let lasts = end.starts_with(workdir.top()) || end.starts_with(&workdir.store.cache);
            if workdir.repository.as_ref().is_some_and(|own| own.holds_metadata(&end) || own.root == end) {
                continue;
            }
            if lasts && files.scratch.contains(&end) {
                return Ok(Some("it is scratch space, whose hooks are not judged".to_owned()));
            }
            if (lasts || files.scratch.contains(&end)) && end.join("HEAD").exists() {
                let found =
                    runs_something(&workdir.git_program().map_err(unknown)?, &end, &|_| false).map_err(unknown)?;
                if let Some((_, why)) = found {
                    return Ok(Some(why));
                }
            }
            if (lasts || files.scratch.contains(&end)) && end.is_file() && !is_bundle(&end) {
                return Ok(Some("its settings are elsewhere".to_owned()));
            }
        }
        Ok(None)
    }
}

/// Any other file could be a `.git` file.
fn is_bundle(file: &Path) -> bool {
    undo::handle::read_plain(file, 3).is_ok_and(|start| start.is_some_and(|start| start == b"# v"))
}
