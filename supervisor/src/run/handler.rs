//! Takes each attempt and message of a running step: a person decides, or nobody does.

use super::agreement::Agreement;
use super::decisions::Decider;
use super::hints::Adviser;
use super::learn::Observations;
use super::recorder::Recorder;
use super::{requests, violation};
use crate::terminal::Console;
use crate::terminal::attached::{AttemptHandler, StepControl};
use jiff::Timestamp;
use policy::attempt::{Attempt, Caller, Operation};
use policy::departure::Departure;
use policy::privilege::{self, Request};
use policy::report::{Choice, Event};
use policy::verdict::{Denial, Rule};
use sandbox::channel::{Message, Response};
use sandbox::{Ending, Ruling};
use std::collections::HashSet;

/// With stopping turned off, a race test makes attempts by the hundred thousand.
const MOST_ATTEMPTS: usize = 20;

/// What a run does about a call outside scope.
pub enum OnAttempt {
    /// Asks the person, or stops the run if nobody is there. What a person has refused is not asked about twice.
    AskOrStop {
        refused: HashSet<String>,
    },
    /// See `Options::keep_going`.
    KeepGoing {
        recorded: HashSet<String>,
    },
    Learn(Observations),
}

impl OnAttempt {
    pub fn is_learning(&self) -> bool {
        matches!(self, Self::Learn(_))
    }
}

pub struct StepHandler<'a> {
    pub step: &'a str,
    pub console: &'a Console,
    pub agreement: &'a mut Agreement,
    pub recorder: &'a mut Recorder,
    pub on_attempt: &'a mut OnAttempt,
}

impl AttemptHandler for StepHandler<'_> {
    fn attempt(&mut self, caller: Caller, denial: Denial, control: &mut StepControl<'_>) -> Ruling {
        let attempt = || Attempt::new(self.step, caller.clone(), denial.clone().into(), Timestamp::now());
        match self.on_attempt {
            OnAttempt::Learn(seen) => seen.allow(&self.agreement.grants, &caller, denial),
            OnAttempt::KeepGoing { recorded } => {
                if recorded.len() < MOST_ATTEMPTS && recorded.insert(attempt().to_string()) {
                    violation::record(self.step, caller, denial, self.agreement, self.recorder);
                }
                Ruling::Refuse
            }
            OnAttempt::AskOrStop { .. } if !self.console.is_attended() => self.stop(caller, denial),
            OnAttempt::AskOrStop { refused } if refused.contains(&attempt().to_string()) => Ruling::Refuse,
            OnAttempt::AskOrStop { .. } => self.ask(attempt(), caller, denial, control),
        }
    }

    fn message(&mut self, caller: Caller, message: Message, control: &mut StepControl<'_>) -> Result<Response, Ending> {
        match message {
            Message::Plan => Ok(Response { granted: true, text: self.agreement.document.text().to_owned() }),
            Message::Ask { question, options } => requests::answer(self.decider(), question, options, control)
                .map(|text| Response { granted: true, text }),
            Message::Request { grants, reason, cannot_continue } => {
                requests::request(self.decider(), &grants, &reason, cannot_continue, control)
            }
            Message::Tried(command) => {
                let denial = privilege::judge(Request::Command(command)).into_stop();
                match denial.map(|denial| self.attempt(caller, denial, control)) {
                    Some(Ruling::End(ending)) => Err(ending),
                    _ => Ok(Response { granted: false, text: Rule::PersonOnly.to_string() }),
                }
            }
        }
    }
}

impl StepHandler<'_> {
    fn decider(&mut self) -> Decider<'_> {
        Decider { step: self.step, console: self.console, agreement: self.agreement, recorder: self.recorder }
    }

    fn stop(&mut self, caller: Caller, denial: Denial) -> Ruling {
        violation::record(self.step, caller, denial, self.agreement, self.recorder);
        Ruling::End(Ending::Stopped)
    }

    fn ask(&mut self, attempt: Attempt, caller: Caller, denial: Denial, control: &mut StepControl<'_>) -> Ruling {
        let (grants, obstacle) =
            Adviser { step: self.step, agreement: self.agreement, recorder: self.recorder }.offer(&caller, &denial);
        let mut decider = self.decider();
        let mut details = vec![
            format!("by:   {}", decider.for_prompt(format!("{} ({})", caller.program, caller.command_line))),
            format!("rule: {}", denial.rule),
        ];
        details.extend(obstacle.map(|obstacle| format!("note: {obstacle}")));
        // The broker can open a file for a step, but only the wall can let it execute one.
        if denial.operation == Operation::Execute && !grants.is_empty() {
            details.push("note: an amendment lets it run from the next step on; this step cannot".to_owned());
        }
        let stop = "stop the run, and put the files back";
        let Ok(decided) = decider.offer_grants(&attempt.to_string(), &details, &grants, stop, control) else {
            return self.stop(caller, denial);
        };
        if decided.choice == Choice::Stop {
            let ruling = self.stop(caller, denial);
            self.recorder.record(Event::Decided(decided));
            return ruling;
        }
        let ruling = if decided.choice == Choice::Amend { Ruling::Allow } else { Ruling::Refuse };
        if let (Choice::Keep, OnAttempt::AskOrStop { refused }) = (decided.choice, &mut *self.on_attempt) {
            refused.insert(attempt.to_string());
        }
        self.recorder.record(Event::Departed(Departure { settled: true, ..Departure::of_attempt(&attempt) }));
        [Event::Attempted(attempt), Event::Decided(decided)].into_iter().for_each(|event| self.recorder.record(event));
        ruling
    }
}
