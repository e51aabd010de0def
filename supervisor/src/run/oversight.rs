//! What happens when a step tries, asks or requests: a person decides, or nobody does.

mod asking;

pub use asking::choose;

use super::Run;
use crate::sandbox::channel::{Message, Response};
use crate::sandbox::{Desk, Ending, Overseer, Ruling};
use crate::workspace::quoted;
use jiff::Timestamp;
use policy::attempt::{Attempt, Breach, Caller, Grant, Invariant, Operation};
use policy::departure::Departure;
use policy::files::protected;
use policy::report::{Check, Choice, Event};
use std::path::Path;

/// With stopping turned off, a race test makes attempts by the hundred thousand.
const MOST_ATTEMPTS: usize = 20;
const MOST_OF_A_DETAIL: usize = 300;

impl Overseer for Run<'_> {
    fn attempt(&mut self, caller: Caller, breach: Breach, desk: &mut Desk<'_>) -> Ruling {
        if let Some(learned) = &mut self.learned {
            return learned.record(breach);
        }
        let attempt = Attempt::new(&self.step, caller.clone(), breach.clone(), Timestamp::now());
        if self.options.keep_going {
            if self.refused.len() < MOST_ATTEMPTS && self.refused.insert(attempt.to_string()) {
                self.violation(caller, breach);
            }
            return Ruling::Refuse;
        }
        if !self.console.is_attended() {
            self.violation(caller, breach);
            return Ruling::End(Ending::Stopped);
        }
        if self.refused.contains(&attempt.to_string()) {
            return Ruling::Refuse;
        }
        let mut details = vec![
            format!("by:   {}", self.for_prompt(format!("{} ({})", caller.program, caller.command_line))),
            format!("rule: {}", breach.rule),
        ];
        // The broker can open a file for a step, but only the wall can let it execute one.
        if breach.operation == Operation::Execute && breach.fix.is_some() {
            details.push("note: an amendment lets it run from the next step on; this step cannot".to_owned());
        }
        let stop = "stop the run, and put the files back";
        let Ok(decided) = self.decide(&attempt.to_string(), &details, breach.fix.as_slice(), stop, desk) else {
            self.violation(caller, breach);
            return Ruling::End(Ending::Stopped);
        };
        if decided.choice == Choice::Stop {
            self.violation(caller, breach);
            self.journal.record(Event::Decided(decided));
            return Ruling::End(Ending::Stopped);
        }
        let ruling = if decided.choice == Choice::Amend { Ruling::Allow } else { Ruling::Refuse };
        self.refused.extend((decided.choice == Choice::Keep).then(|| attempt.to_string()));
        self.journal.record(Event::Departed(Departure { settled: true, ..Departure::of_attempt(&attempt) }));
        [Event::Attempted(attempt), Event::Decided(decided)].into_iter().for_each(|event| self.journal.record(event));
        ruling
    }

    fn message(&mut self, caller: Caller, message: Message, desk: &mut Desk<'_>) -> Result<Response, Ending> {
        match message {
            Message::Plan => Ok(Response { granted: true, text: self.document.text().to_owned() }),
            Message::Ask { question, options } => {
                self.answer(question, options, desk).map(|text| Response { granted: true, text })
            }
            Message::Request { grants, reason, cannot_continue } => {
                self.request(&grants, &reason, cannot_continue, desk)
            }
            Message::Tried(command) => match self.attempt(
                caller,
                Breach::new(
                    Operation::Privilege,
                    format!("planlock {command}"),
                    "no step can approve, answer or amend",
                ),
                desk,
            ) {
                Ruling::End(ending) => Err(ending),
                _ => Ok(Response { granted: false, text: "no step can approve, answer or amend".to_owned() }),
            },
        }
    }
}

impl Run<'_> {
    /// Records an attempt as a failed invariant.
    pub(super) fn violation(&mut self, caller: Caller, mut breach: Breach) {
        breach.fix = self.profile_for(&caller, &breach).map(Grant::Profile).or(breach.fix);
        let attempt = Attempt::new(&self.step, caller, breach, Timestamp::now());
        let Breach { operation, target, fix, rule } = &attempt.breach;
        let evidence = match attempt.invariant {
            Invariant::Network if matches!(operation, Operation::Connect | Operation::Send | Operation::Lookup) => {
                format!("new outbound host: {target}")
            }
            _ => format!("attempt outside scope: {operation} {target}"),
        };
        let action = match fix {
            // No flag or folder opens a protected path.
            None | Some(Grant::Write(_)) if protected::is_rule(rule) => {
                "remove this from the step; a protected file changes only where a plan has a file step for it"
                    .to_owned()
            }
            None => "remove this from the step; no plan can allow it".to_owned(),
            Some(grant @ Grant::FileStep { .. }) if self.plan_file.is_none() && protected::is_rule(rule) => {
                format!("remove this from the command, or run it from a plan and {grant}")
            }
            Some(grant) => format!("remove this from the step, or {}", self.how_to_grant(grant)),
        };
        let check = Check::failed("sandbox", attempt.invariant, vec![evidence], attempt.to_string(), action);
        [Event::Departed(Departure::of_attempt(&attempt)), Event::Attempted(attempt), Event::Checked(check)]
            .into_iter()
            .for_each(|event| self.journal.record(event));
        self.violated = true;
        // If this fails it is tried again, and reported, when the run ends.
        let _ = self.journal.flush();
    }

    pub(super) fn how_to_grant(&self, grant: &Grant) -> String {
        let (flag, value) = match (&self.plan_file, grant) {
            (Some(file), _) => return format!("{grant} and approve it with: {}", file.amend_command()),
            (None, Grant::Read(path)) => ("--read", path.clone()),
            (None, Grant::Write(path)) => ("--write", path.clone()),
            (None, Grant::FileStep { target, .. }) => ("--write", policy::pattern::Pattern::escape(target)),
            (None, Grant::Network(host)) => ("--net", host.clone()),
            (None, Grant::Profile(name)) => ("--profile", name.clone()),
        };
        format!("run it again with {flag} {}", quoted(&value))
    }

    /// A step's own words, without secrets, and too few to push the question off the screen.
    fn for_prompt(&self, mut text: String) -> String {
        self.journal.redact(&mut text);
        if let Some((cut, _)) = text.char_indices().nth(MOST_OF_A_DETAIL) {
            text.replace_range(cut.., "...");
        }
        text
    }

    /// A toolchain needs many paths, so its profile is a smaller change than each of them in turn.
    fn profile_for(&self, caller: &Caller, breach: &Breach) -> Option<String> {
        let (target, active) = (Path::new(&breach.target), self.grants.profiles_of(&self.scope()).ok()?);
        breach.fix.as_ref().filter(|_| target.is_absolute() && !protected::is_rule(&breach.rule))?;
        let programs =
            [caller.program.as_str(), &breach.target].into_iter().chain(caller.command_line.split(' ').take(2));
        let programs: Vec<&str> = programs.filter_map(|path| path.rsplit('/').next()).collect();
        let unused = self.grants.catalog.names().filter(|name| !active.iter().any(|profile| profile.name == *name));
        unused.filter_map(|name| self.grants.catalog.get(name).ok()).find_map(|profile| {
            let readable = profile.read.iter().filter(|_| breach.operation.only_reads()).flat_map(|entry| &entry.paths);
            let settings = profile.config.iter().flat_map(|config| &config.from);
            let others = profile.write.iter().flat_map(|entry| &entry.paths).chain(settings);
            let entries: Vec<String> = readable.chain(others).cloned().collect();
            let helps = programs.iter().any(|program| profile.is_for(program))
                && self.grants.patterns(&entries).any(|pattern| pattern.matches(target));
            helps.then_some(profile.name)
        })
    }
}
