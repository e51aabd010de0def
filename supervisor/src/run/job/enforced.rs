//! Runs one step of a job in the sandbox.

use super::command_files::{CommandFiles, stand_ins};
use super::place::Place;
use super::runner_temp::RunnerTemp;
use super::step::{JobStep, Stepped, variables};
use crate::error::{Context, Error, Result, exit};
use crate::kernel;
use crate::paths::real;
use crate::project::Project;
use crate::run::active::ActiveRun;
use crate::run::admission::Admitted;
use crate::run::ahead::Ahead;
use crate::run::end::Failure;
use crate::run::executor::{Ran, Script};
use crate::run::grants::{Private, secret_values};
use crate::run::options::Options;
use crate::run::violation;
use crate::settings::Settings;
use crate::state::RunFolder;
use crate::terminal::Console;
use policy::attempt::Caller;
use policy::job::command_files::export;
use policy::job::engine::tokens;
use policy::report::{Event, Mode, Report, Status};
use policy::scope::Scope;
use sandbox::Ending;
use std::path::PathBuf;

pub fn enforce(project: &Project, step: &JobStep, options: &Options) -> Result<Stepped> {
    let (ahead, abi, lock) = (Ahead::start(), kernel::require()?, project.store.lock()?);
    let mut place = Place::find(project, &step.job, Mode::Wrap)?;
    // A commit that a step has made changes no later step's table.
    let base_commit: Option<String> =
        if place.folder.is_some() { place.earlier.base_commit.clone() } else { project.head()? };
    let settings = Settings::load(project, base_commit.as_deref())?;
    step.require_table(&settings)?;
    let mut scope: Scope = step.whole_scope(&settings, project);
    // An engine gives a secret only to the steps that ask for it.
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    scope.secrets.iter_mut().for_each(|secrets| secrets.retain(|secret| is_set(&secret.env)));
    let mut admitted = Admitted::from_commit(project, place.plan(step, scope, project)?, base_commit, lock)?;
    secret_values::of_plan(&admitted.document.plan)?;

    let (is_first, console) = (place.folder.is_none(), Console::new(true).map_err(Error::cannot_enforce)?);
    let folder: RunFolder = place.open(project)?;
    let mut events: Vec<Event> = match is_first {
        true => [Event::Started(Box::new(admitted.start(project, folder.attempt)))]
            .into_iter()
            .chain(project.located(Some(&step.job)))
            .collect(),
        false => Place::continuing(&admitted.document).into(),
    };
    events.extend(std::mem::take(&mut admitted.checks).into_iter().map(Event::Checked));
    let private: PathBuf =
        folder.private_folder().map_or_else(|| Private::new(options.helper.as_deref()).map(Private::keep), Ok)?;
    folder.note_private_folder(&private)?;
    let options = Options { job_folder: Some(private.clone()), ..options.clone() };
    let forget = |_: &Error| drop(is_first.then(|| (folder.remove_private_folder(), undo::remove_tree(&folder.path))));
    let mut run = ActiveRun::new(project, (admitted, ahead), folder.clone(), place.journal, &options, &console, abi)
        .inspect_err(forget)?;
    run.recorder.journal.keep_secret(tokens(&run.agreement.grants.locations.machine.environment).map(str::to_owned));
    run.record(events);
    if !is_first {
        run.reopen_undo()?;
    }
    let (ran, left) = run_script(&mut run, step).unwrap_or_else(|failure| (Err(failure), CommandFiles::default()));
    let has_passed: bool = matches!(ran, Ok(Ending::Exited(0)));
    let report: Report = run.end(ran)?;
    match report.invariants.hold() {
        true => left.pass_on(&private)?,
        false => folder.remove_private_folder()?,
    }
    // An earlier step's failure stays in the report, and is not this step's.
    let is_clean: bool =
        has_passed && report.blocking.len() == place.earlier.blocking.len() && report.invariants.hold();
    Ok(Stepped { exit_code: if is_clean { exit::PASSED } else { report.exit_code }, report, earlier: place.earlier })
}

fn run_script(run: &mut ActiveRun<'_>, step: &JobStep) -> std::result::Result<(Ran, CommandFiles), Failure> {
    let (locations, scope) = (&run.agreement.grants.locations, run.agreement.plan().scope.clone());
    let tmp: PathBuf = locations.private.tmp();
    let own = tempfile::Builder::new().prefix("step-").tempdir_in(&tmp).at("make a folder in", &tmp)?;
    let mut variables = variables(&locations.machine, &scope);
    variables.extend(stand_ins(own.path())?);
    let runners =
        locations.machine.paths("${RUNNER_TEMP}").pop().map(|it| RunnerTemp { real: real(&it), private: tmp });
    if let Some(folder) = &runners {
        variables.insert("RUNNER_TEMP".into(), folder.private.clone().into());
        folder.link_granted(&scope, run.agreement.grants.places())?;
    }
    let rules = run.agreement.plan_rules()?;
    let lasts = |file: &PathBuf| {
        file.is_file() && !rules.files.is_hole(file) && !runners.as_ref().is_some_and(|it| file.starts_with(&it.real))
    };
    let file: Option<PathBuf> = step.real_file().filter(lasts);
    let command = step.command(&locations.machine, own.path(), file.is_some())?;
    // A link in the workspace could lead anywhere.
    let is_outside: bool =
        step.file.as_ref().is_some_and(|it| !step.folder.join(it).starts_with(&locations.workdir.root));
    file.filter(|_| is_outside).into_iter().for_each(|file| run.agreement.grants.make_readable(file));
    run.executor.script = Some(Script { text: step.text(), variables, is_on_github: step.is_on_github });
    run.executor.progress.skip_to_last(run.agreement.plan());
    run.set_command(&command)?;
    run.prepare()?;
    let ran: Ran = run.executor.run_all(&mut run.agreement, &mut run.recorder);
    if !matches!(ran, Ok(Ending::Exited(_))) {
        return Ok((ran, CommandFiles::default()));
    }
    let left = CommandFiles::read(own.path())?;
    runners.iter().try_for_each(|folder| folder.link_named(&step.text()))?;
    let id: &str = &run.executor.progress.step;
    for denial in left.exports().iter().filter_map(|name| export(&scope, name).into_stop()).take(20) {
        let caller = Caller { program: "the step".to_owned(), command_line: String::new() };
        violation::record(id, caller, denial, &run.agreement, &mut run.recorder);
        run.recorder.record(Event::StepEnded { step: id.to_owned(), status: Status::Fail, exit_code: None });
    }
    Ok((if run.recorder.is_violated() { Ok(Ending::Stopped) } else { ran }, left))
}
