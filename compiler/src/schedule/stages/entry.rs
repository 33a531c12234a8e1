//! The body of a kernel that has products: which cores run each stage, and where they wait for each other.

use super::code::indented;
use super::{Scheduled, Staged};
use crate::partition::Work;

impl Staged<'_> {
    pub(super) fn has_cube(&self) -> bool {
        self.stages.iter().any(Scheduled::is_cube)
    }

    pub(super) fn has_vector(&self) -> bool {
        !self.stages.iter().all(Scheduled::is_cube)
    }

    pub(super) fn entry_lines(&self) -> Vec<String> {
        let numbered: Vec<(usize, &Scheduled<'_>)> = (1..).zip(&self.stages).collect();
        let rounds = numbered.chunk_by(|(_, a), (_, b)| match a.stage.pipeline {
            Some(_) => a.stage.pipeline == b.stage.pipeline,
            None => a.stage.wave == b.stage.wave,
        });
        let mut lines = Vec::new();
        let mut before: &[(usize, &Scheduled<'_>)] = &[];
        for round in rounds {
            lines.push(String::new());
            if !before.is_empty() {
                lines.extend(self.meeting(before.iter().chain(round).any(|(_, own)| own.is_cube())));
            }
            let (first, last) = (round[0].1.stage, round[round.len() - 1].1.stage);
            if let Some(pipeline) = first.pipeline {
                let (slabs, lag) = (format!("tiling.slabs{}", pipeline + 1), last.wave - first.wave);
                lines.push("// Each stage is a slab behind the one whose results it reads.".to_owned());
                lines.push(format!("for (int64_t step = 0; step < {slabs}.count + {lag}; ++step) {{"));
                lines.extend(within("if (step > 0)", self.meeting(true)));
            }
            for (unit, is_cube) in [("if ASCEND_IS_AIC", true), ("if ASCEND_IS_AIV", false)] {
                let own = round.iter().filter(|(_, own)| own.is_cube() == is_cube);
                let calls: Vec<String> = own.flat_map(|&(number, own)| self.run(number, own, first.wave)).collect();
                lines.extend(if self.is_mixed() && !calls.is_empty() { within(unit, calls) } else { calls });
            }
            lines.extend(first.pipeline.map(|_| "}".to_owned()));
            before = round;
        }
        indented(&lines)
    }

    fn is_mixed(&self) -> bool {
        self.has_cube() && self.has_vector()
    }

    fn meeting(&self, concerns_cube: bool) -> Vec<String> {
        let of_vector_cores = vec!["AscendC::SyncAll();".to_owned()];
        match (self.is_mixed(), concerns_cube) {
            (true, true) => vec!["AscendC::SyncAll<false>();".to_owned()],
            (true, false) => within("if ASCEND_IS_AIV", of_vector_cores),
            (false, true) => vec!["cube.Meet();".to_owned()],
            (false, false) => of_vector_cores,
        }
    }

    fn run(&self, number: usize, scheduled: &Scheduled<'_>, first_wave: usize) -> Vec<String> {
        let stage = scheduled.stage;
        let tiling = match stage.pipeline {
            Some(_) => format!("tile::Stage{number}At(tiling, slab)"),
            None => format!("tiling.stage{number}"),
        };
        let mut lines = Vec::new();
        if !scheduled.is_cube() {
            // The stage takes over the Unified Buffer. A meeting has drained the pipes of those in earlier rounds.
            let earlier = self.stages[..number - 1].iter().rfind(|own| !own.is_cube());
            let is_running = earlier.is_some_and(|own| own.stage.wave >= first_wave);
            lines.extend(is_running.then(|| "AscendC::PipeBarrier<PIPE_ALL>();".to_owned()));
            lines.extend((earlier.is_some() || stage.pipeline.is_some()).then(|| "pipe.Reset();".to_owned()));
        }
        if stage.work == Work::Formula {
            let has_variants = scheduled.variants.len() > 1;
            for at in 0..scheduled.variants.len() {
                lines.extend(has_variants.then(|| self.opening(scheduled, at)));
                lines.push(format!("tile::{}(pipe, gm, {tiling}).Process();", self.class(number, scheduled, at)));
            }
            lines.extend(has_variants.then(|| "}".to_owned()));
        } else {
            lines.push(self.product_call(scheduled, &tiling));
        }
        let Some(pipeline) = stage.pipeline else { return lines };
        let behind = if stage.wave > first_wave { format!(" - {}", stage.wave - first_wave) } else { String::new() };
        within(&format!("if (const tile::Slab slab(tiling.slabs{}, step{behind}); slab.exists)", pipeline + 1), lines)
    }
}

fn within(head: &str, body: Vec<String>) -> Vec<String> {
    [vec![format!("{head} {{")], body, vec!["}".to_owned()]].concat()
}
