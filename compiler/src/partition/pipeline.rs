//! Finds the stages that can take a product's rows on slab by slab, so that the whole product is never in memory.
//! Attention is such a pipeline: a product, a softmax along its rows, and a second product.

use std::collections::BTreeSet;

use cannbot_spec::ir::Op;

use super::stage::Work;
use super::{Access, Facts, Place, Stage};

/// Gives each pipeline waves of its own, which follow each other. `stages` are by wave, before and after.
pub(super) fn form(facts: &Facts, stages: &mut [Stage]) {
    let mut finder = Finder { facts, stages, pipelines: Vec::new() };
    for head in 0..stages.len() {
        let members = finder.members(head);
        finder.pipelines.extend((members.len() > 1).then_some(members));
    }
    if finder.pipelines.is_empty() {
        return;
    }
    let mut placed: Vec<Option<(usize, Option<usize>)>> = vec![None; stages.len()];
    let mut wave = 0;
    while placed.contains(&None) {
        let is_ready = |stage: &usize| {
            let group = finder.group(*stage);
            let mut needed = group.iter().flat_map(|&member| finder.writers(member));
            placed[*stage].is_none() && needed.all(|writer| group.contains(&writer) || placed[writer].is_some())
        };
        let ready: Vec<usize> = (0..stages.len()).filter(is_ready).collect();
        let single: Vec<usize> = ready.iter().copied().filter(|&stage| finder.group(stage).len() == 1).collect();
        single.iter().for_each(|&stage| placed[stage] = Some((wave, None)));
        if single.is_empty() {
            let (first, members) = (wave, finder.group(ready[0]));
            let number = placed.iter().flatten().filter_map(|(_, number)| *number).max().map_or(0, |last| last + 1);
            for &member in &members {
                let inner = finder.writers(member).filter(|writer| members.contains(writer));
                let own = inner.filter_map(|writer| Some(placed[writer]?.0 + 1)).max().unwrap_or(first);
                placed[member] = Some((own, Some(number)));
                wave = wave.max(own);
            }
        }
        wave += 1;
    }
    stages.iter_mut().zip(placed.into_iter().flatten()).for_each(|(stage, own)| (stage.wave, stage.pipeline) = own);
    stages.sort_by_key(|stage| stage.wave);
}

struct Finder<'a> {
    facts: &'a Facts,
    stages: &'a [Stage],
    pipelines: Vec<Vec<usize>>,
}

impl Finder<'_> {
    /// The stages that run together with this one, and itself.
    fn group(&self, stage: usize) -> Vec<usize> {
        self.pipelines.iter().find(|members| members.contains(&stage)).cloned().unwrap_or_else(|| vec![stage])
    }

    fn writes(&self, stage: usize, place: Place) -> bool {
        self.stages[stage].stores.iter().any(|store| store.place == place)
    }

    /// The stages whose results this one reads.
    fn writers(&self, stage: usize) -> impl Iterator<Item = usize> {
        let reads = move |writer: &usize| self.stages[stage].loads.iter().any(|load| self.writes(*writer, load.place));
        (0..self.stages.len()).filter(reads)
    }

    /// Whether a stage must wait for one of `members`.
    fn follows(&self, stage: usize, members: &[usize]) -> bool {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![stage]);
        while let Some(own) = pending.pop() {
            if seen.insert(own) {
                pending.extend(self.writers(own).chain(self.group(own)));
            }
        }
        members.iter().any(|member| seen.contains(member))
    }

    fn is_product(&self, stage: usize) -> bool {
        self.stages[stage].anchor.is_some_and(|anchor| matches!(self.facts.graph[anchor].op, Op::Matmul(..)))
    }

    /// The pipeline that starts with a stage. It ends with the next product, whose factor would not stay in L2 beside
    /// those of more.
    fn members(&self, head: usize) -> Vec<usize> {
        let mut members = vec![head];
        if !self.is_product(head) || self.group(head).len() > 1 {
            return members;
        }
        for stage in head + 1..self.stages.len() {
            if self.group(stage).len() == 1 && self.can_join(stage, &members) {
                members.push(stage);
                if self.is_product(stage) {
                    break;
                }
            }
        }
        // What is kept in slabs is gone when the pipeline ends.
        while !self.keeps_to_itself(&members) {
            members.pop();
        }
        members
    }

    fn can_join(&self, index: usize, members: &[usize]) -> bool {
        let stage = &self.stages[index];
        let is_passed = |load: &Access| members.iter().any(|&member| self.writes(member, load.place));
        let is_whole =
            |access: &Access| access.steps.is_empty() && access.place.held().is_none_or(|own| own == access.node);
        let goes_by_rows = match (stage.work, stage.anchor.map(|anchor| self.facts.graph[anchor].op)) {
            (Work::Formula, None) => true,
            (_, Some(Op::Reduce(_, axes, _))) => self.facts.class(stage.space).is_last(axes),
            (_, Some(Op::Matmul(..))) => !stage.loads[1..].iter().any(is_passed),
            _ => false,
        };
        goes_by_rows
            && stage.loads.iter().any(is_passed)
            && stage.loads.iter().filter(|load| is_passed(load)).chain(&stage.stores).all(is_whole)
            && self.writers(index).all(|writer| members.contains(&writer) || !self.follows(writer, members))
    }

    /// Whether nothing that passes between members is read by another stage too.
    fn keeps_to_itself(&self, members: &[usize]) -> bool {
        members.iter().flat_map(|&member| &self.stages[member].stores).all(|store| {
            let reads = |stage: &usize| self.stages[*stage].loads.iter().any(|load| load.place == store.place);
            let (inside, outside): (Vec<usize>, Vec<usize>) =
                (0..self.stages.len()).filter(reads).partition(|reader| members.contains(reader));
            inside.is_empty() || outside.is_empty()
        })
    }
}
