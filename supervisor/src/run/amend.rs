//! A person's choice about a departure. An accepted change is a new approved version, never a quiet edit.

use super::Run;
use crate::error::{Context, Error, Result, exit};
use crate::sandbox::Desk;
use crate::terminal::{NoAnswer, Prompt, say};
use crate::workspace::{PlanFile, person};
use policy::attempt::Grant;
use policy::diff::PlanDiff;
use policy::plan::Document;
use policy::report::{Choice, Decision, Event};

pub(super) const STOP_AND_KEEP_FILES: &str = "stop the run, and leave the files as they are";

/// What each choice would mean here.
pub(super) struct Choices<'a> {
    pub keep: &'a str,
    /// Absent if no amendment would help.
    pub amend: Option<String>,
    pub stop: &'a str,
}

/// The outcome of a prompt. With no answer, the caller does what an unattended run does.
pub(super) type Answered<T> = std::result::Result<T, NoAnswer>;

/// Says so if nobody answered, once the prompt's screen is gone.
pub(super) fn ask<T>(desk: &mut Desk<'_>, talk: impl FnOnce(&mut Prompt<'_>) -> Answered<T>) -> Answered<T> {
    desk.ask(talk).inspect_err(|why| say(&format!("the prompt got no answer: {why}")))
}

impl Run<'_> {
    pub(super) fn decision(&self, about: &str, choice: Choice) -> Decision {
        let (step, about) = (self.step.clone(), about.to_owned());
        Decision {
            step,
            about,
            choice,
            by: Some(person()),
            at: jiff::Timestamp::now(),
            reason: None,
            grant: None,
            diff: Vec::new(),
            plan_digest: None,
        }
    }

    /// Offers `grants` as an amendment, if there are any.
    pub(super) fn decide(
        &mut self,
        about: &str,
        details: &[String],
        grants: &[Grant],
        stop: &str,
        desk: &mut Desk<'_>,
    ) -> Answered<Decision> {
        let offer = (!grants.is_empty()).then(|| grants.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
        let step = self.step.clone();
        let amended = |document: &Document, reason: &str| {
            grants.iter().try_fold(document.clone(), |next, grant| next.granting(grant, &step, reason))
        };
        let choices = Choices { keep: "refuse it, and go on", amend: offer, stop };
        let decided = self.put_to_person(about, details, choices, &amended, desk)?;
        Ok(Decision { grant: grants.first().cloned().filter(|_| decided.choice == Choice::Amend), ..decided })
    }

    pub(super) fn put_to_person(
        &mut self,
        about: &str,
        details: &[String],
        mut choices: Choices<'_>,
        amended: &dyn Fn(&Document, &str) -> std::result::Result<Document, policy::error::InputError>,
        desk: &mut Desk<'_>,
    ) -> Answered<Decision> {
        let decided = ask(desk, |prompt| {
            prompt.show(&format!("planlock: {about}"));
            details.iter().for_each(|line| prompt.show(&format!("  {line}")));
            loop {
                let (choice, reason) = match choose(prompt, &choices) {
                    Err(NoAnswer::CtrlC) => (Choice::Stop, None),
                    chosen => chosen?,
                };
                let Some(reason) = reason else { return Ok(self.decision(about, choice)) };
                match amended(&self.document, &reason).map_err(Error::from).and_then(|next| self.amend(next, &reason)) {
                    Ok(diff) => {
                        return Ok(Decision {
                            reason: Some(reason),
                            diff,
                            plan_digest: Some(self.document.digest()),
                            ..self.decision(about, choice)
                        });
                    }
                    Err(error) => prompt.show(&format!("That amendment cannot be made: {}", error.problem)),
                }
                choices.amend = None;
            }
        })?;
        if decided.choice == Choice::Amend
            && desk.has_step()
            && let Err(error) = self.serve_amended_scope(desk)
        {
            say(&error.problem);
        }
        Ok(decided)
    }

    fn serve_amended_scope(&mut self, desk: &Desk<'_>) -> Result<()> {
        let (scope, undo) = (self.scope(), self.undo.clone());
        self.grants.make_folders(&scope, &mut undo.lock().unwrap_or_else(std::sync::PoisonError::into_inner))?;
        self.grants.rules(&scope).map(|rules| desk.replace_rules(rules))
    }

    /// Returns the diff.
    fn amend(&mut self, next: Document, reason: &str) -> Result<Vec<String>> {
        if let Some(failed) =
            self.workspace.standing_checks(&next.plan, &self.settings)?.into_iter().find(|check| check.has_failed())
        {
            return Err(Error::new(exit::VIOLATION, failed.blocking.join("; "), failed.required_actions.join("; ")));
        }
        let diff = PlanDiff::new(Some(&self.document.plan), &next.plan);
        if let Some(file) = &self.plan_file {
            let unedited = PlanFile::read(&file.path).is_ok_and(|now| now.document.digest() == self.document.digest());
            let file = PlanFile { document: next.clone(), ..file.clone() };
            self.workspace.record_approval(&file, diff.clone(), Some(reason))?;
            // Someone's newer draft is theirs to keep.
            if unedited {
                std::fs::write(&file.path, next.text()).at("write", &file.path)?;
            }
            self.plan_file = Some(file);
        }
        self.journal.record(Event::Amended { plan: Box::new(next.plan.clone()), plan_digest: next.digest() });
        self.document = next;
        self.adopt_plan().map(|()| diff.lines)
    }
}

/// The choice, and the reason if it is to amend.
fn choose(
    prompt: &mut Prompt<'_>,
    Choices { keep, amend: offer, stop }: &Choices<'_>,
) -> Answered<(Choice, Option<String>)> {
    prompt.show("");
    prompt.show(&format!("  [k] keep the plan: {keep} (default)"));
    offer.as_ref().inspect(|offer| prompt.show(&format!("  [a] amend the plan: {offer}")));
    prompt.show(&format!("  [s] {stop}"));
    loop {
        match prompt.line("Your choice:")?.to_lowercase().as_str() {
            "" | "k" | "keep" => return Ok((Choice::Keep, None)),
            "s" | "stop" => return Ok((Choice::Stop, None)),
            "a" | "amend" if offer.is_some() => match prompt.line("Why? Your reason goes on the record:")? {
                reason if reason.is_empty() => prompt.show("An amendment needs a reason."),
                reason => return Ok((Choice::Amend, Some(reason))),
            },
            _ => prompt.show("Type one of the letters above."),
        }
    }
}
