//! The command's steps, told as a workflow's stages are.

use std::time::Instant;

use cannbot_base::{Finding, Verdict};

use crate::commands::Context;
use crate::event::Event;

pub(super) struct Steps<'a> {
    pub(super) context: &'a Context,
    number: usize,
    of: usize,
    /// Its id, its title, and when it started.
    current: (&'static str, &'static str, Instant),
}

impl<'a> Steps<'a> {
    pub(super) fn new(context: &'a Context, of: usize) -> Self {
        Self { context, number: 0, of, current: ("", "", Instant::now()) }
    }

    pub(super) fn start(&mut self, stage: &'static str, title: &'static str) {
        (self.number, self.current) = (self.number + 1, (stage, title, Instant::now()));
        let (stage, title, role) = (stage.to_owned(), title.to_owned(), "graph".to_owned());
        self.context.events.emit(Event::StageStarted { stage, title, role, attempt: 1 });
    }

    pub(super) fn progress(&self, done: usize, total: usize) {
        self.context.events.emit(Event::Progress { done, total });
    }

    pub(super) fn finish(&self, findings: &[Finding], summary: String) {
        let Self { number, of, current: (stage, title, started), .. } = *self;
        let (stage, title, verdict) = (stage.to_owned(), title.to_owned(), Some(Verdict::of(findings)));
        let seconds = started.elapsed().as_secs_f64();
        self.context.events.emit(Event::StageFinished { stage, title, number, of, verdict, summary, seconds });
    }
}
