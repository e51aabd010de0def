//! Sorts a protected path by what git uses it for, and has that kind's rule judge the change.

use super::branches::Branches;
use super::content::{Found, unknown};
use super::markers;
use super::settings::Settings;
use super::summary::Passed;
use crate::git::Repository;
use crate::git::stored::references;
use crate::git::verified::id_of;
use crate::project::Project;
use policy::files::FileRules;
use policy::files::vetting::{Content, Objection, Vetted, is_huskys};
use policy::git::folder::{self, Role};
use policy::git::held;
use sandbox::Rules;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use undo::TemporaryNames;

/// A change to one protected path.
#[derive(Clone, Copy)]
pub struct Proposal<'a> {
    pub path: &'a Path,
    /// When the run began.
    pub first: &'a Content,
    /// The last content that passed, or else `first`.
    pub now: &'a Content,
    pub next: &'a Content,
    /// The step has ended, and this is what it left.
    pub is_final: bool,
    /// git removes a file before it writes the next version, and passes through old ones. Both are judged when the step ends.
    pub by_git: bool,
    /// The run made the folder that holds it.
    pub in_new_folder: bool,
}

enum Kind {
    /// With the folder of the repository or worktree that it is for.
    InGitFolder(Role, PathBuf),
    /// A `.git`.
    Marker,
    Tracked,
    Closed,
}

pub struct Judge {
    pub branches: Option<Branches>,
    pub settings: Settings,
    pub temporary_names: Option<Arc<Mutex<TemporaryNames>>>,
    workdir: Project,
    /// planlock's own files, which no branch may choose.
    own_files: Vec<PathBuf>,
    /// A preview's checkout is thrown away, and `merge` delivers no protected file that a step does not name.
    is_preview: bool,
}

impl Judge {
    pub fn new(workdir: &Project, own_files: Vec<PathBuf>, is_preview: bool) -> Self {
        Self {
            branches: None,
            temporary_names: None,
            settings: Settings::new(workdir.clone()),
            workdir: workdir.clone(),
            own_files,
            is_preview,
        }
    }

    pub fn may_take_a_file(&mut self, files: &FileRules, path: &Path) -> bool {
        let has_a_file = |held: Vec<held::Held>| held.iter().any(|it| it.kind != held::Kind::Folder);
        match self.kind_of(files, path) {
            // git renames a lock file onto settings that exist.
            Kind::InGitFolder(Role::Settings, _) => !path.exists(),
            Kind::InGitFolder(Role::Hook, _) => {
                let is_template =
                    |folder: PathBuf| path.file_name().is_some_and(|name| folder.join("hooks").join(name).exists());
                path.extension().is_some_and(|end| end == "sample")
                    || is_for_lfs(path)
                    || self.settings.templates().is_ok_and(|folder| folder.is_some_and(is_template))
            }
            Kind::InGitFolder(role, _) => role != Role::Folder,
            Kind::Marker => true,
            Kind::Tracked => {
                is_huskys(path)
                    || is_for_lfs(path)
                    || self.held(path).is_ok_and(has_a_file)
                    || self.branches.as_mut().is_some_and(|branches| branches.held_earlier(path).is_ok_and(has_a_file))
            }
            Kind::Closed => false,
        }
    }

    pub fn judge(&mut self, rules: &Rules, proposal: Proposal<'_>) -> Found<Passed> {
        let Proposal { path, first, now, next, .. } = proposal;
        let files = &rules.files;
        match self.kind_of(files, path) {
            Kind::Closed => Err(Objection::default()),
            Kind::InGitFolder(Role::Settings, _) if *next != Content::Absent => {
                self.load_branches()?;
                self.settings
                    .judge(rules, self.branches.as_mut(), path, [first, now, next])
                    .and(Ok(Passed::Settings(first.clone())))
            }
            _ if next == first => Ok(Passed::Quietly),
            Kind::InGitFolder(role, git_dir) => {
                self.judge_in_git_folder(files, role, &git_dir, proposal).and(Ok(Passed::Quietly))
            }
            Kind::Marker => self.judge_marker(files, proposal).and(Ok(Passed::Quietly)),
            Kind::Tracked => self.judge_tracked(proposal),
        }
    }

    fn kind_of(&self, files: &FileRules, path: &Path) -> Kind {
        let is_own = |folder: &Path| files.by_name.git_folders.iter().any(|own| own == folder);
        let Some(git) = files.by_name.git_folder_of(&files.places.workspace, path) else {
            let is_closed = self.is_preview || self.own_files.iter().any(|own| path.starts_with(own));
            return if is_closed { Kind::Closed } else { Kind::Tracked };
        };
        if !is_own(git)
            && (self.is_preview
                || files.protected.contains(git)
                || git.parent().is_some_and(|it| files.is_protected(it, false)))
        {
            return Kind::Closed;
        }
        match path.strip_prefix(git).ok().and_then(Role::of) {
            Some((role, owner)) => Kind::InGitFolder(role, git.join(owner).components().collect()),
            None if path == git && !is_own(git) => Kind::Marker,
            None => Kind::Closed,
        }
    }

    fn judge_in_git_folder(&mut self, files: &FileRules, role: Role, git_dir: &Path, proposal: Proposal<'_>) -> Vetted {
        let Proposal { path, first, next, is_final, .. } = proposal;
        let is_in_use = self.workdir.repository.as_ref().is_some_and(|own| own.git_dir.starts_with(git_dir));
        match role {
            _ if *next == Content::Absent => folder::judge_removal(is_in_use, is_final && git_dir.exists()),
            Role::Folder => folder::judge_folder(next),
            Role::Hook => {
                let name = path.file_name().unwrap_or_default();
                let template =
                    self.settings.templates()?.and_then(|folder| std::fs::read(folder.join("hooks").join(name)).ok());
                folder::judge_hook(&name.to_string_lossy(), first, next, template.as_deref().filter(|_| !is_in_use))
            }
            Role::WayToRepository => folder::judge_way_to_repository(next),
            Role::WayToWorkTree if !is_in_use => {
                let names = self.temporary_names.as_ref().and_then(|names| names.lock().ok());
                markers::judge_way_to_work_tree(files, git_dir, next, |top| names.iter().any(|it| it.holds(top)))
            }
            Role::WayToWorkTree | Role::Settings => Err(Objection::default()),
        }
    }

    fn judge_marker(&mut self, files: &FileRules, proposal: Proposal<'_>) -> Vetted {
        let Proposal { path, first, now, next, in_new_folder, .. } = proposal;
        let above = path.parent().unwrap_or(path);
        self.load_branches()?;
        let holder = markers::holder(&self.workdir, self.branches.as_mut(), above, in_new_folder)?;
        match next {
            Content::Folder if *first == Content::Absent => folder::judge_new_repository(holder),
            Content::File { .. } => markers::judge_pointer(files, above, holder, now, next),
            _ => Err(Objection::default()),
        }
    }

    fn judge_tracked(&mut self, proposal: Proposal<'_>) -> Found<Passed> {
        let Proposal { path, first, next, .. } = proposal;
        let is_in_passing: bool = proposal.by_git && !proposal.is_final;
        if *next == Content::Absent {
            // What a folder held is judged by itself.
            let is_passing = (is_in_passing && path.starts_with(&self.workdir.root))
                || ((is_in_passing || *first == Content::Folder)
                    && self.load_branches()?.map_or(Ok(false), |branches| branches.tracks(path))?);
            if is_passing || (!proposal.is_final && is_huskys(path)) {
                return Ok(Passed::Quietly);
            }
            let removal = self.load_branches()?.map(|branches| branches.removal(path)).transpose()?.unwrap_or_default();
            return held::judge_removal(removal).and(Ok(Passed::Removed));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if *first == Content::Absent && folder::is_large_file_hook(&name, next) {
            return Ok(Passed::Quietly);
        }
        branch_with(&self.held(path)?, first, next).map(Passed::Held).or_else(|objection| {
            // A rebase or a bisection goes through older versions.
            let earlier = self.branches.as_mut().filter(|_| is_in_passing).map(|it| it.held_earlier(path));
            let earlier = earlier.transpose()?.unwrap_or_default();
            branch_with(&earlier, first, next).and(Ok(Passed::ForNow)).or(Err(objection))
        })
    }

    fn held(&mut self, path: &Path) -> Found<Vec<held::Held>> {
        self.load_branches()?.map_or(Ok(Vec::new()), |branches| branches.held(path))
    }

    /// Where a step may write the repository, they were noted before it could.
    fn load_branches(&mut self) -> Found<Option<&mut Branches>> {
        let read = |own: &Repository| Ok(Branches::new(own, own.head()?.as_deref(), &references(own)?));
        if self.branches.is_none() {
            self.branches = self.workdir.repository.as_ref().map(read).transpose().map_err(unknown)?;
        }
        Ok(self.branches.as_mut())
    }
}

/// The branch that held `next`.
pub fn branch_with(held: &[held::Held], first: &Content, next: &Content) -> Found<String> {
    let like = held.first().map_or("", |one| &one.id);
    let ids: Vec<String> = held::stored_forms(next).iter().map(|blob| id_of("blob", blob, like)).collect();
    held::judge(first, next, &ids, held).map(|one| one.branch.clone())
}

/// Git LFS adds its own to any folder of hooks.
fn is_for_lfs(path: &Path) -> bool {
    folder::LARGE_FILE_HOOKS.iter().any(|name| path.ends_with(name))
}
