//! A kernel's matrix products and its reads by index: the operations that can take an input straight from memory.

use std::collections::BTreeSet;

use cannbot_base::DType;
use cannbot_compiler::text::atom;
use cannbot_spec::Element;
use cannbot_spec::ir::NodeId;

use super::arithmetic::Written;
use super::frame::Reading;
use super::kernel::{Kernel, is_movable};
use super::value::{Bounds, FLOAT, INT32, Value};

impl Kernel<'_> {
    pub(super) fn product(&mut self, id: NodeId, left: NodeId) -> Written<Value> {
        let (port, types) = (&self.frame.loads[&id], self.arithmetic.types);
        let dtype = self.spec.cube_dtype(id, types).ok_or("the Cube multiplies no integers but int8")?;
        let mut factors = [self.tensor(left), self.load(id)];
        let mut options = if port.swap.is_some() { ", b_trans=True" } else { "" }.to_owned();
        // The Cube transposes an input by itself.
        let last_two = format!(", {}, {})", self.frame.rank - 2, self.frame.rank - 1);
        let unswapped = factors[0].text.code.strip_prefix("swapped(").and_then(|code| code.strip_suffix(&last_two));
        if let Some(input) = unswapped.map(|code| factors[0].moved(code.to_owned())).filter(Value::is_variable) {
            factors[0] = input;
            options.insert_str(0, ", a_trans=True");
        }
        let is_stored = |held: &Element| held.resolve(types) == dtype;
        let taken =
            factors.iter().rev().filter_map(|factor| factor.held).find(is_stored).unwrap_or(Element::Fixed(dtype));
        let [a, b] = factors.map(|factor| self.arithmetic.stored(&factor, taken));
        let sum = if dtype == DType::Int8 { INT32 } else { FLOAT };
        let sizes =
            self.frame.extents(left).into_iter().rev().take(1).chain(port.extents.iter().rev().take(2).cloned());
        let sizes = BTreeSet::from_iter(sizes.map(|sizes| self.wrapper.extent(&sizes)));
        self.require(format!("check_cube({})", Vec::from_iter(sizes).join(", ")));
        let code = format!("pypto.matmul({}, {}, {}{options})", a?.text.code, b?.text.code, self.arithmetic.dtype(sum));
        Ok(self.arithmetic.named("product", Value::new(atom(code), sum).within(Bounds::of(sum.resolve(types)))))
    }

    pub(super) fn gathered(&mut self, id: NodeId, source: NodeId, index: NodeId, axis: usize) -> Written<Value> {
        let (frame, reading, extents) = (self.frame, self.frame.readings[&id], self.frame.extents(id));
        let mut row = extents.clone();
        row[axis] =
            frame.loads.get(&id).map_or_else(|| frame.extents(source), |port| port.extents.clone()).swap_remove(axis);
        let length = self.wrapper.extent(&row[axis]);
        self.require(format!("check_countable({length})"));

        let given = if reading == Reading::Lookup { self.tensor(index) } else { self.spread(index, &extents, 0) };
        let given = self.arithmetic.float(&given);
        let mut at = self.arithmetic.named("index", given).text;
        if self.operand(index).bounds.0 < 0.0 {
            let from_start = format!("pypto.where(pypto.lt({0}, 0.0), {0} + {length}, {0})", at.code);
            at = self.arithmetic.body.assign("place", &from_start);
        }
        let whole = format!("pypto.cast({}, pypto.DT_INT32)", at.code);
        Ok(match reading {
            Reading::Lookup => {
                let table = self.load(id);
                let table = self.arithmetic.held_as(&table, |dtype| is_movable(dtype) || dtype == DType::Int8);
                table.moved(format!("lookup({}, {axis}, {whole})", table.text.code))
            }
            Reading::Gather => {
                let source = self.spread(source, &row, 0);
                let source = self.arithmetic.held_as(&source, is_movable);
                source.moved(format!("pypto.gather({}, {axis}, {whole})", source.text.code))
            }
            // `pypto.gather` needs the whole row in the Unified Buffer, which a vocabulary does not fit.
            Reading::Pick => {
                let source = self.spread(source, &row, 0);
                let source = self.arithmetic.float(&source);
                let mut places = self.positions(&row, axis);
                let mut own = vec![Vec::new(); row.len()];
                own[axis].clone_from(&row[axis]);
                for other in (0..row.len()).filter(|&other| other != axis && !row[other].is_empty()).skip(1) {
                    own[other].clone_from(&row[other]);
                    let (shape, valid) = (self.shape(&own, "block"), self.valid(&own));
                    places = places.moved(format!("pypto.expand_clone({}, {shape}{valid})", places.text.code));
                }
                let chosen =
                    format!("pypto.where(pypto.eq({}, {}), {}, 0.0)", places.text.code, at.code, source.text.code);
                let chosen = self.arithmetic.body.assign("chosen", &chosen);
                source.moved(format!("pypto.sum({}, {axis}, keepdim=True)", chosen.code))
            }
        })
    }
}
