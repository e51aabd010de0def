//! One audited command, or one audited step of a job, from its start to its report.

use super::findings::{Findings, Inquiry};
use super::judge::{Judge, Seen};
use super::stand_ins::{Sorted, StandIns};
use super::{caveats, variables};
use crate::error::{Error, Result};
use crate::kernel;
use crate::paths::real;
use crate::places;
use crate::project::Project;
use crate::run::admission::{new_run_id, without_secrets};
use crate::run::descriptors;
use crate::run::grants::{Grants, Locations, Private, texts_of};
use crate::run::job::{self, JobStep, Place, Stepped};
use crate::sealed;
use crate::settings::Settings;
use crate::state::{Journal, RunFolder};
use crate::terminal::{Console, attached, say};
use crate::trust::Base;
use crate::user::line_of;
use policy::attempt::Caller;
use policy::job::command_files::export;
use policy::job::engine::tokens;
use policy::plan::{Action, Document, Plan, Step};
use policy::report::{Event, Mode, Outcome, Report, Start, Status};
use policy::scope::Scope;
use sandbox::audit::{Observed, Signals, Subject, observe};
use sandbox_profiles::profile::Profile;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub enum Audited<'a> {
    Command(&'a Scope, &'a [OsString]),
    Step(&'a JobStep),
}

/// A run that has its folder, and whose command has yet to start.
struct Audit<'a> {
    project: &'a Project,
    settings: Settings,
    job: Option<&'a JobStep>,
    place: Place,
    folder: RunFolder,
    plan: Plan,
}

/// The outer error says that the command has not been started.
pub fn audit(project: &Project, audited: Audited<'_>) -> Result<Result<Stepped>> {
    kernel::require_witness()?;
    let (settings, doubt) = settings_of(project);
    let (job, mut place, document) = match &audited {
        Audited::Step(step) => {
            let place = Place::find(project, &step.job, Mode::Audit)?;
            let document: Document = place.plan(step, step.whole_scope(&settings, project), project)?;
            (Some(*step), place, document)
        }
        Audited::Command(scope, command) => {
            let line: String = line_of(&without_secrets(&Scope { secrets: None, ..Scope::clone(scope) }, command)?);
            let (id, steps) =
                (new_run_id("audit"), vec![Step::new("P-1", Action::Exec, line, "Given on the command line")]);
            (
                None,
                Place::alone(&id),
                Document::from_plan(&Plan { run_id: id, scope: Scope::clone(scope), steps, ..Plan::default() })?,
            )
        }
    };
    settings.binding_checks(project, &document.plan)?;
    let mut grants = Grants::new(
        Locations::new(project.clone(), project, Private::new(None)?)?,
        Default::default(),
        &settings,
        None,
        None,
    );
    grants.start_from(project.head()?);
    let Locations { machine, private, .. } = &grants.locations;
    let command: Vec<OsString> = match audited {
        Audited::Step(step) => {
            step.command(machine, &private.tmp(), step.real_file().is_some_and(|file| file.is_file()))?
        }
        Audited::Command(_, command) => command.to_vec(),
    };
    let mut judge = Judge::new(grants)?;

    let (is_first, folder) = (place.folder.is_none(), place.open(project)?);
    let _alive = folder.hold()?;
    let journal: &mut Journal = &mut place.journal;
    journal.keep_secret(tokens(&judge.grants.locations.machine.environment).map(str::to_owned));
    let begun = [Event::Started(Box::new(start(project, &document, &folder)?))].into_iter();
    let events: Vec<Event> = if is_first {
        begun.chain(project.located(job.map(|it| &*it.job))).collect()
    } else {
        Place::continuing(&document).into()
    };
    events.into_iter().chain(doubt.map(|warning| Event::Warned { warning })).for_each(|event| journal.record(event));
    judge.rules(&document.plan.scope)?;
    Ok(Audit { project, settings, job, place, folder, plan: document.plan }.run(&mut judge, &command))
}

impl Audit<'_> {
    fn run(mut self, judge: &mut Judge, command: &[OsString]) -> Result<Stepped> {
        let step: Step = self.plan.steps.last().cloned().expect("a plan has a step");
        let cwd: &Path = self.job.map_or(&self.project.root, |job| &job.folder);
        let line: String = self.job.map_or_else(|| step.target.clone(), JobStep::text);
        let (locations, catalog) = (&judge.grants.locations, &judge.grants.catalog);
        let profiles: Vec<Profile> = catalog.names().flat_map(|name| catalog.get(name)).collect();
        let mut stand_ins = StandIns::new(locations, &profiles, texts_of(&line, cwd).concat(), self.job.is_some());
        stand_ins.own.extend(self.place.record.own_names.iter().cloned());
        stand_ins.own.extend(self.job.iter().flat_map(|job| engines_files(job)));
        let program: PathBuf = judge.grants.environment().find_program(command[0].as_ref());
        judge.grants.make_readable(real(&program));
        let rules = judge.rules(&self.plan.scope)?;
        let text_of = |name: &str| std::fs::read_to_string(std::env::var_os(name)?).ok();
        let before = ["GITHUB_ENV", "GITHUB_PATH"].map(|name| (name, text_of(name).unwrap_or_default()));
        self.place.journal.record(Event::StepStarted { step: step.id.clone() });
        self.place.journal.flush()?;

        let console = Console::new(true).map_err(Error::cannot_enforce)?;
        let subject = Subject {
            step: &step.id,
            program: &program,
            arguments: command,
            folder: cwd,
            passed: &descriptors::open(),
            rules: rules.clone(),
            before_change: &|path| judge.originals.keep(path),
        };
        let signals = Signals { ready: console.signals(), next: &|| console.unshared_signal().map(|it| it as i32) };
        let mut observed: Observed = observe(&subject, &signals).map_err(attached::explain)?;
        drop(console);
        observed.failure.inspect(|errno| say(&format!("cannot execute {}: {}", command[0].display(), errno.desc())));
        let exit_code: i32 = observed.status;
        let status: Status = if exit_code == 0 { Status::Pass } else { Status::Fail };
        self.place.journal.record(Event::StepEnded { step: step.id.clone(), status, exit_code: Some(exit_code) });

        let added =
            |name: &str| Some(text_of(name)?.strip_prefix(&before.iter().find(|it| it.0 == name)?.1)?.to_owned());
        let exported = self.job.map(|_| job::exports_in(added)).unwrap_or_default();
        let denied = exported.iter().filter_map(|name| export(&self.plan.scope, name).into_stop());
        observed
            .denials
            .extend(denied.map(|denial| (Caller { program: "the step".to_owned(), ..Caller::default() }, denial)));
        let sorted: Sorted = stand_ins.sort(std::mem::take(&mut observed.accesses));
        self.place.record.own_names = stand_ins.own.into_iter().filter(|name| name.exists()).collect();
        // The command has run, so its status is owed whatever else goes wrong.
        if let Err(error) = self.record_findings(judge, (&step.id, &line, cwd), observed, sorted, rules) {
            let (reason, action) = (format!("the audit could not be judged: {}", error.problem), error.fix);
            self.place.journal.record(Event::Blocked { reason, action });
        }
        self.place.journal.record(Event::Finished { result: Outcome::Audited, exit_code, interrupted: false });
        let kept = self.job.map_or(Ok(()), |_| self.folder.keep_job(&self.place.record));
        let closed: Result<Report> = kept.and_then(|()| self.folder.close(&mut self.place.journal));
        let report: Report =
            closed.inspect_err(|error| say(&error.problem)).unwrap_or_else(|_| self.place.journal.report());
        Ok(Stepped { report, earlier: self.place.earlier, exit_code })
    }

    fn record_findings(
        &mut self,
        judge: &mut Judge,
        (step, line, cwd): (&str, &str, &Path),
        observed: Observed,
        sorted: Sorted,
        rules: std::sync::Arc<sandbox::Rules>,
    ) -> Result<()> {
        let mut warnings: Vec<String> =
            caveats::of_run(&observed, &judge.grants.locations.machine).chain(sorted.warning).collect();
        let seen = Seen { accesses: sorted.real, denials: observed.denials };
        let mut so_far: Scope = self.plan.scope.clone();
        self.place.earlier.needed_scope.iter().for_each(|earlier| so_far.add(earlier));
        so_far.add(&Scope { limits: None, ..self.settings.required(self.project) });
        let inquiry = Inquiry {
            step,
            command: line,
            seen: &seen,
            programs: &observed.programs,
            given: (&self.plan.scope, rules),
            so_far,
        };
        let Findings { mut scope, attempts, unlisted } = inquiry.findings(judge, &self.settings)?;
        warnings.extend((unlisted > 0).then(|| format!("{unlisted} more would-be stops are not listed")));
        warnings.extend(caveats::add_registries(&mut scope, &sorted.warm, &judge.grants, self.job.is_some()));

        judge.rules(&scope)?;
        let of_engine = self.job.map(|_| job::variables(&judge.grants.locations.machine, &scope)).unwrap_or_default();
        let variables::Needed { names, secrets } = variables::needed(&judge.grants, &scope, of_engine, (line, cwd));
        scope.add(&Scope { env: (!names.is_empty()).then_some(names), ..Scope::default() });
        let is_held = |name: &String| scope.secrets.iter().flatten().any(|secret| secret.env == *name);
        let secrets: Vec<String> = secrets.into_iter().filter(|name| !is_held(name)).collect();
        warnings.extend(secrets.iter().map(|name| format!("{name} looks like a secret, so the scope leaves it out; if it is needed, add it to secrets with its host, or to env")));

        let plan = Plan { scope: scope.clone(), ..Plan::default() };
        let checks = self.settings.bounds(self.project, &plan, &places::without_asking_git(self.project, &plan)?);
        let blocked = checks
            .into_iter()
            .filter(|check| check.has_failed() && !self.place.earlier.blocking.contains(&check.blocking[0]));
        let blocked =
            blocked.map(|it| Event::Blocked { reason: it.blocking.concat(), action: it.required_actions.concat() });
        let (hosts, entries_used) = (observed.traffic.hosts, observed.traffic.entries_used);
        let ends = [Event::Reached { hosts, entries_used }, Event::Needed { scope: Box::new(scope), secrets }];
        let warned = warnings.into_iter().map(|warning| Event::Warned { warning });
        let events: Vec<Event> =
            attempts.into_iter().map(Event::Attempted).chain(warned).chain(blocked).chain(ends).collect();
        events.into_iter().for_each(|event| self.place.journal.record(event));
        Ok(())
    }
}

/// An audit holds up no job, so it goes on without a base or a `planlock.toml` that an enforced run would insist on.
fn settings_of(project: &Project) -> (Settings, Option<String>) {
    let head: Option<String> = project.head().ok().flatten();
    Settings::load(project, head.as_deref()).map(|settings| (settings, None)).unwrap_or_else(|error| {
        let has_base: bool = Base::of(project).named().is_ok();
        let own =
            head.as_deref().filter(|_| !has_base).map(|head| Settings::load(&project.clone().with_base(head), None));
        let problem: &str = error.problem.trim_end_matches("; nothing ran");
        (
            own.and_then(Result::ok).unwrap_or_default(),
            Some(format!("an enforced run would not start: {problem}; {}", error.fix)),
        )
    })
}

/// A step gets private ones in their place.
fn engines_files(job: &JobStep) -> Vec<PathBuf> {
    let named = sealed::COMMAND_FILES.iter().chain(&["GITHUB_EVENT_PATH"]).filter_map(std::env::var_os);
    named.map(|file| real(file.as_ref())).chain(job.real_file()).collect()
}

fn start(project: &Project, document: &Document, folder: &RunFolder) -> Result<Start> {
    Ok(Start {
        plan: document.plan.clone(),
        plan_digest: document.digest(),
        attempt: folder.attempt,
        mode: Mode::Audit,
        workspace: project.root.display().to_string(),
        base_commit: project.head()?,
        ..Start::default()
    })
}
