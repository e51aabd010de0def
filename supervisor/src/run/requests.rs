//! A step's questions and requests. With nobody there, nothing is guessed or granted.

use super::agreement::Agreement;
use super::decisions::{Decider, STOP_AND_KEEP_FILES, ask};
use super::hints::Adviser;
use crate::terminal::NoAnswer;
use crate::terminal::attached::StepControl;
use crate::user::person;
use policy::attempt::Grant;
use policy::hint::Amendment;
use policy::plan::Answer;
use policy::report::{Choice, Event, Question};
use policy::widening::Bound;
use sandbox::Ending;
use sandbox::channel::Response;

pub fn answer(
    decider: Decider<'_>,
    mut question: String,
    options: Vec<String>,
    control: &mut StepControl<'_>,
) -> Result<String, Ending> {
    decider.recorder.journal.redact(&mut question);
    let given = decider
        .recorder
        .journal
        .report()
        .questions
        .into_iter()
        .filter_map(|asked| Some(Answer { question: asked.question, answer: asked.answer?, file: None }));
    let mut answer = given
        .chain(decider.agreement.plan().answers.iter().cloned())
        .find(|known| known.is_for(&question))
        .map(|known| known.answer);
    let asks_person = answer.is_none() && decider.console.is_attended();
    if asks_person {
        let typed = ask(control, |prompt| {
            prompt.show(&format!("planlock: step {} asks: {question}", decider.step));
            options.iter().zip(1..).for_each(|(option, number)| prompt.show(&format!("  {number}. {option}")));
            prompt.line("Your answer (nothing parks the run):")
        });
        answer = typed.ok().filter(|typed| !typed.is_empty()).map(|typed| choose(&options, typed));
    }
    let answered_by = (asks_person && answer.is_some()).then(person);
    decider.recorder.record(Event::Asked(Question {
        step: decider.step.to_owned(),
        question: question.clone(),
        options,
        answer: answer.clone(),
        answered_by,
    }));
    answer.ok_or_else(|| {
        let (reason, id) = (format!("step {} asks: {question}", decider.step), &decider.recorder.folder.id);
        decider.recorder.record(Event::Blocked {
            reason,
            action: format!("planlock answer {id} TEXT, then: planlock resume {id}"),
        });
        Ending::Parked
    })
}

/// Asking first is no violation.
pub fn request(
    mut decider: Decider<'_>,
    grants: &[Grant],
    reason: &str,
    cannot_continue: bool,
    control: &mut StepControl<'_>,
) -> Result<Response, Ending> {
    let missing: Vec<Grant> =
        grants.iter().filter(|grant| !already_has(decider.agreement, decider.step, grant)).cloned().collect();
    if missing.is_empty() {
        return Ok(Response { granted: true, text: "granted: the plan allows this already".to_owned() });
    }
    let grants = &missing[..];
    let about = format!(
        "step {} requests: {}",
        decider.step,
        grants.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    );
    let answered = decider.console.is_attended().then(|| {
        let details = [format!("because: {}", decider.for_prompt(reason.to_owned()))];
        decider.offer_grants(&about, &details, grants, STOP_AND_KEEP_FILES, control)
    });
    let unanswered = answered.as_ref().and_then(|answered| answered.as_ref().err().copied());
    let decided = answered.and_then(Result::ok).unwrap_or_else(|| policy::report::Decision {
        by: None,
        reason: Some(reason.to_owned()),
        ..decider.decision(&about, Choice::Keep)
    });
    let choice = decided.choice;
    decider.recorder.record(Event::Decided(decided));
    match choice {
        Choice::Amend if grants.iter().all(|grant| already_has(decider.agreement, decider.step, grant)) => {
            Ok(Response { granted: true, text: "granted".to_owned() })
        }
        Choice::Amend => Ok(Response {
            granted: false,
            text: "the plan is amended, but no scope opens a hidden or protected path".to_owned(),
        }),
        Choice::Keep if !cannot_continue => match unanswered {
            // The prompt took the signal, which ends an unattended run too.
            Some(NoAnswer::Signal(signal)) => Err(Ending::Interrupted(signal as i32)),
            _ => Ok(Response {
                granted: false,
                text: "refused: do what the plan says, or repeat this with --cannot-continue to park the run"
                    .to_owned(),
            }),
        },
        Choice::Keep => {
            let changes: Vec<Amendment> = grants.iter().cloned().map(Amendment::Grant).collect();
            let changes = Adviser { step: decider.step, agreement: decider.agreement, recorder: decider.recorder }
                .in_words(&changes);
            let action = format!("{changes}; then: planlock resume {}", decider.recorder.folder.id);
            decider
                .recorder
                .record(Event::Blocked { reason: format!("{about}, and cannot go on without it: {reason}"), action });
            Err(Ending::Parked)
        }
        Choice::Stop => Err(Ending::Interrupted(libc::SIGINT)),
    }
}

/// A resumed step repeats the request that an amendment has since met.
fn already_has(agreement: &Agreement, step: &str, grant: &Grant) -> bool {
    let scope = agreement.scope_of(step);
    let Ok(rules) = agreement.grants.rules(&scope) else { return false };
    let (files, mut wanted) = (&rules.files, scope.clone());
    let (list, entry) = match grant {
        Grant::Read(entry) => (&mut wanted.read, entry),
        Grant::Write(entry) => (&mut wanted.write, entry),
        Grant::Network(entry) => (&mut wanted.network, entry),
        Grant::Http(_) | Grant::Profile(_) | Grant::FileStep { .. } => return false,
    };
    *list = Some(vec![entry.clone()]);
    if wanted.validate("the request").is_err() {
        return false;
    }
    let in_scope = Bound::new(&scope, &files.places).widenings(&wanted, &files.places).is_empty();
    let path = || files.places.pattern(entry).base;
    let is_planned = || !files.planned.actions(&path()).is_empty();
    match grant {
        Grant::Read(_) => files.may_read(&path()) || (in_scope && !files.is_hole(&path())),
        Grant::Write(_) => is_planned() || (in_scope && !files.is_hole(&path()) && !files.protected.contains(&path())),
        _ => in_scope,
    }
}

/// A number picks an option, unless it is an option itself.
pub fn choose(options: &[String], typed: String) -> String {
    let by_number = typed
        .parse::<usize>()
        .ok()
        .filter(|_| !options.contains(&typed))
        .and_then(|number| options.get(number.checked_sub(1)?));
    by_number.cloned().unwrap_or(typed)
}
