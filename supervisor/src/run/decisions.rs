//! Puts a departure to the person: keep the plan, amend it, or stop.

use super::agreement::Agreement;
use super::recorder::Recorder;
use crate::error::{Error, Result};
use crate::terminal::attached::StepControl;
use crate::terminal::{Console, NoAnswer, Prompt, say};
use crate::user::person;
use policy::attempt::Grant;
use policy::plan::Document;
use policy::report::{Choice, Decision};

pub const STOP_AND_KEEP_FILES: &str = "stop the run, and leave the files as they are";
const MOST_OF_A_DETAIL: usize = 300;

/// What each choice would mean here.
pub struct Choices<'a> {
    pub keep: &'a str,
    /// Absent if no amendment would help.
    pub amend: Option<String>,
    pub stop: &'a str,
}

/// The outcome of a prompt. With no answer, the caller does what an unattended run does.
pub type Answered<T> = std::result::Result<T, NoAnswer>;

/// Says so if nobody answered, once the prompt's screen is gone.
pub fn ask<T>(control: &mut StepControl<'_>, talk: impl FnOnce(&mut Prompt<'_>) -> Answered<T>) -> Answered<T> {
    control.ask(talk).inspect_err(|why| say(&format!("the prompt got no answer: {why}")))
}

/// Has the person decide, and carries out an amendment.
pub struct Decider<'a> {
    /// The step that started last. Empty if none has.
    pub step: &'a str,
    pub console: &'a Console,
    pub agreement: &'a mut Agreement,
    pub recorder: &'a mut Recorder,
}

impl Decider<'_> {
    pub fn decision(&self, about: &str, choice: Choice) -> Decision {
        let (step, about) = (self.step.to_owned(), about.to_owned());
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
    pub fn offer_grants(
        &mut self,
        about: &str,
        details: &[String],
        grants: &[Grant],
        stop: &str,
        control: &mut StepControl<'_>,
    ) -> Answered<Decision> {
        let offer = (!grants.is_empty()).then(|| grants.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
        let step = self.step.to_owned();
        let amended = |document: &Document, reason: &str| {
            grants.iter().try_fold(document.clone(), |next, grant| next.granting(grant, &step, reason))
        };
        let choices = Choices { keep: "refuse it, and go on", amend: offer, stop };
        let decided = self.put_to_person(about, details, choices, &amended, control)?;
        Ok(Decision { grant: grants.first().cloned().filter(|_| decided.choice == Choice::Amend), ..decided })
    }

    pub fn put_to_person(
        &mut self,
        about: &str,
        details: &[String],
        mut choices: Choices<'_>,
        amended: &dyn Fn(&Document, &str) -> std::result::Result<Document, policy::error::InputError>,
        control: &mut StepControl<'_>,
    ) -> Answered<Decision> {
        let decided = ask(control, |prompt| {
            prompt.show(&format!("planlock: {about}"));
            details.iter().for_each(|line| prompt.show(&format!("  {line}")));
            loop {
                let (choice, reason) = match choose(prompt, &choices) {
                    Err(NoAnswer::CtrlC) => (Choice::Stop, None),
                    chosen => chosen?,
                };
                let Some(reason) = reason else { return Ok(self.decision(about, choice)) };
                match amended(&self.agreement.document, &reason)
                    .map_err(Error::from)
                    .and_then(|next| self.agreement.amend(next, &reason, self.recorder, !self.step.is_empty()))
                {
                    Ok(diff) => {
                        return Ok(Decision {
                            reason: Some(reason),
                            diff,
                            plan_digest: Some(self.agreement.document.digest()),
                            ..self.decision(about, choice)
                        });
                    }
                    Err(error) => prompt.show(&format!("That amendment cannot be made: {}", error.problem)),
                }
                choices.amend = None;
            }
        })?;
        if decided.choice == Choice::Amend
            && control.has_step()
            && let Err(error) = self.serve_amended_scope(control)
        {
            say(&error.problem);
        }
        Ok(decided)
    }

    /// A step's own words, without secrets, and too few to push the question off the screen.
    pub fn for_prompt(&self, mut text: String) -> String {
        self.recorder.journal.redact(&mut text);
        if let Some((cut, _)) = text.char_indices().nth(MOST_OF_A_DETAIL) {
            text.replace_range(cut.., "...");
        }
        text
    }

    fn serve_amended_scope(&mut self, control: &StepControl<'_>) -> Result<()> {
        let scope = self.agreement.scope_of(self.step);
        self.agreement.prepare(&scope, self.recorder).map(|rules| control.replace_rules(rules))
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
