//! Reverse mode: from the outputs back, each node hands its gradient on to what it was computed from.

use std::collections::{BTreeMap, HashMap};

use cannbot_base::{Error, Result, text};

use super::activity::Activity;
use super::name_of;
use super::patterns::Reading;
use super::signature::Seed;
use super::sums::Flow;
use super::tape::{Tape, shape_of};
use crate::ir::{NodeId, Op};
use crate::lower::{self, Claim, Traced, Value};

/// With the functions of prelude.def, those whose rules take a gradient of any shape that broadcasts.
const ELEMENT_WISE: [&str; 4] = ["broadcast_to", "logistic", "log1p_exp", "softsign"];
/// Their rules give a value that is still to be broadcast to the argument's shape.
const SPREADING: [&str; 3] = ["sum", "mean", "sum_to_size"];
/// They broadcast their arguments, so their rules give a value that may be larger than the argument.
const WIDENING: [&str; 4] = ["matmul", "einsum", "take_along_axis", "picked"];

/// For each argument that has a gradient, a value.
type Handed<T> = Vec<(NodeId, T)>;

struct Sweep<'t, 'a> {
    tape: &'t mut Tape<'a>,
    activity: &'t Activity,
    arrived: HashMap<NodeId, Vec<Flow>>,
    /// Each gradient so far, with the node that it is of.
    found: Vec<(NodeId, NodeId)>,
}

/// By the index of each input that has one.
pub(super) fn gradients(tape: &mut Tape<'_>, activity: &Activity, seeds: &[Seed]) -> Result<BTreeMap<usize, NodeId>> {
    let mut sweep = Sweep { tape, activity, arrived: HashMap::new(), found: Vec::new() };
    for seed in seeds.iter().filter(|seed| activity.is_active(seed.output)) {
        sweep.arrived.entry(seed.output).or_default().push(Flow {
            value: seed.node,
            space: seed.output,
            is_full: true,
        });
    }
    let mut gradients = BTreeMap::new();
    for id in sweep.tape.forward.clone().into_iter().rev() {
        match sweep.tape.op(id) {
            Op::Input(index) => gradients.extend(sweep.total(id)?.map(|total| (index, total))),
            _ => sweep.hand_on(id)?,
        }
    }
    sweep.name_gradients();
    Ok(gradients)
}

impl Sweep<'_, '_> {
    fn hand_on(&mut self, id: NodeId) -> Result<()> {
        // The pieces of a tensor are taken together, once all that reads any of them is done.
        let cut = self.tape.tracer.cut(id).cloned();
        let results = cut.as_ref().map_or(vec![id], |call| call.pieces.clone());
        if results.iter().any(|&result| result < id) || !results.iter().any(|own| self.arrived.contains_key(own)) {
            return Ok(());
        }
        for reading in cut.map_or_else(|| self.readings(id), |call| vec![Reading::of(call)]) {
            let function = reading.call.function.as_str();
            let handed = match lower::is_element_wise(function) || ELEMENT_WISE.contains(&function) {
                true => self.by_elements(id, &reading)?,
                false => self.as_a_whole(id, &reading)?,
            };
            if let Some(handed) = handed {
                handed.into_iter().for_each(|(node, flow)| self.arrived.entry(node).or_default().push(flow));
                return Ok(());
            }
        }
        let function = self.tape.as_call(id).function;
        Err(self.tape.at(id, Error::input(format!("`{function}` has no gradient here"))))
    }

    /// The most telling first: the function that was called, a known formula, and then the operation itself.
    fn readings(&mut self, id: NodeId) -> Vec<Reading> {
        let has_rule = |call: &&Traced| call.function == "einsum" || lower::rule_for(&call.function).is_some();
        let mut readings = Vec::from_iter(self.tape.tracer.calls(id).filter(has_rule).cloned().map(Reading::of));
        readings.extend(self.tape.pattern(id, self.activity));
        let mut own = self.tape.as_call(id);
        own.function = self.tape.rule_name(id).map_or(own.function, str::to_owned);
        // A view takes only the shape of any other node that it names.
        let variables = if let Op::View(..) = self.tape.op(id) { 1 } else { own.arguments.len() };
        readings.push(Reading { call: own, variables });
        readings
    }

    /// One flow for each space. Those that can be summed to the node's shape along known axes are.
    fn gathered(&mut self, id: NodeId) -> Result<Vec<Flow>> {
        let mut by_space = BTreeMap::<_, Vec<Flow>>::new();
        for flow in self.arrived.get(&id).cloned().unwrap_or_default() {
            by_space.entry(self.tape.class(flow.space)).or_default().push(flow);
        }
        let (mut own, mut flows) = (by_space.remove(&self.tape.class(id)).unwrap_or_default(), Vec::new());
        for group in by_space.into_values() {
            let flow = self.tape.joined(&group);
            match self.tape.stretch(flow, id) {
                Some(_) => own.push(Flow { value: self.tape.settled(flow, id)?, space: id, is_full: true }),
                None => flows.push(flow),
            }
        }
        flows.extend((!own.is_empty()).then(|| self.tape.joined(&own)));
        Ok(flows)
    }

    /// The node's whole gradient, in its shape.
    fn total(&mut self, id: NodeId) -> Result<Option<NodeId>> {
        let mut parts = Vec::new();
        for flow in self.gathered(id)? {
            parts.push(Flow { value: self.tape.settled(flow, id)?, space: id, is_full: true });
        }
        let total = (!parts.is_empty()).then(|| self.tape.joined(&parts).value);
        self.found.extend(total.map(|total| (total, id)));
        Ok(total)
    }

    /// Rules name values too, so this waits until they are done.
    fn name_gradients(&mut self) {
        for &(gradient, of) in &self.found {
            let tracer = &self.tape.tracer;
            let whole = tracer.calls(of).filter(|call| call.pieces.is_empty());
            let called = whole.map(|call| call.function.as_str()).find(|name| !name.starts_with('_'));
            let is_product = self.tape.op(of).factors().is_some();
            let name = tracer.name(of).map(|(_, name)| name).or(called).or(is_product.then_some("product"));
            if let Some(name) = name.map(name_of) {
                self.tape.tracer.claim(gradient, Claim::Gradient, name);
            }
        }
    }

    /// A mask stays outside of the rule, so that a branch that was not taken cannot make a NaN of its 0.
    fn by_elements(&mut self, id: NodeId, reading: &Reading) -> Result<Option<Handed<Flow>>> {
        let mut flows = Vec::new();
        for flow in self.gathered(id)? {
            let (mut guards, mut value) = (Vec::new(), flow.value);
            while let Some((guard, inner)) = self.tape.unguarded(value) {
                guards.push(guard);
                value = inner;
            }
            self.found.push((value, id));
            let Some(handed) = self.apply(id, reading, Value::Node(value))? else { return Ok(None) };
            for (node, part) in handed {
                let value = guards.iter().rev().fold(part, |value, &guard| self.tape.guarded(guard, value));
                flows.push((node, Flow { value, ..flow }));
            }
        }
        Ok(Some(flows))
    }

    fn as_a_whole(&mut self, id: NodeId, reading: &Reading) -> Result<Option<Handed<Flow>>> {
        let mut total = |node| match self.total(node)? {
            Some(total) => Ok(Value::Node(total)),
            None => self.tape.call("zeros", &[shape_of(node)], id),
        };
        let gradient = match &reading.call.pieces[..] {
            [] => total(id)?,
            pieces => Value::List(pieces.iter().copied().map(total).collect::<Result<_>>()?),
        };
        let (handed, function) = (self.apply(id, reading, gradient)?, reading.call.function.as_str());
        let flow = |(node, value)| {
            let flow = match () {
                () if SPREADING.contains(&function) => Flow { value, space: node, is_full: false },
                () if WIDENING.contains(&function) && !self.tape.broadcasts_to(value, node) => {
                    Flow { value, space: value, is_full: true }
                }
                () => Flow { value: self.tape.shortened(value, node), space: node, is_full: true },
            };
            (node, flow)
        };
        Ok(handed.map(|handed| handed.into_iter().map(flow).collect()))
    }

    /// `None` if the rule leaves out an argument that has a gradient.
    fn apply(&mut self, id: NodeId, reading: &Reading, gradient: Value) -> Result<Option<Handed<NodeId>>> {
        let Traced { function, arguments, .. } = &reading.call;
        let given = match lower::rule_for(function) {
            Some(rule) => self.tape.call(&rule, &[&[gradient, Value::Node(id)], &arguments[..]].concat(), id)?,
            None if function == "einsum" => self.einsum_gradients(id, arguments, &gradient)?,
            None => return Ok(None),
        };
        let given = if let Value::List(_) = given { given } else { Value::List(vec![given]) };
        let (variables, mut handed) = (Value::List(arguments[..reading.variables].to_vec()), Vec::new());
        Ok(self.pair_up(&variables, &given, &mut handed).map(|()| handed))
    }

    fn pair_up(&self, argument: &Value, gradient: &Value, handed: &mut Handed<NodeId>) -> Option<()> {
        match (argument, gradient) {
            (&Value::Node(node), _) if !self.activity.is_active(node) => {}
            (&Value::Node(node), &Value::Node(gradient)) => handed.push((node, gradient)),
            (Value::Node(_), _) => return None,
            (Value::List(items) | Value::Tensors(items), _) => {
                let gradients = if let Value::List(gradients) = gradient { &gradients[..] } else { &[] };
                for (at, item) in items.iter().enumerate() {
                    self.pair_up(item, gradients.get(at).unwrap_or(&Value::None), handed)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    /// The same equation with the result and one operand exchanged, where that gives each of the operand's axes.
    fn einsum_gradients(&mut self, id: NodeId, arguments: &[Value], gradient: &Value) -> Result<Value> {
        let [Value::Text(equation), Value::List(operands)] = arguments else { return Ok(Value::None) };
        let equation = equation.replace(' ', "");
        let Some((left, result)) = equation.split_once("->") else { return Ok(Value::None) };
        let mut gradients = Vec::new();
        for (at, own) in left.split(',').enumerate() {
            let (mut subscripts, mut factors) = (Vec::from_iter(left.split(',')), operands.clone());
            (subscripts[at], factors[at]) = (result, gradient.clone());
            let others = text::join(subscripts, ",");
            let is_given = |label| others.contains(label) && own.matches(label).count() == 1;
            let is_plain =
                own.trim_start_matches('.').chars().all(is_given) && (!own.contains('.') || result.contains('.'));
            gradients.push(match is_plain {
                true => {
                    self.tape.call("einsum", &[Value::Text(format!("{others}->{own}")), Value::List(factors)], id)?
                }
                false => Value::None,
            });
        }
        Ok(Value::List(vec![Value::None, Value::List(gradients)]))
    }
}
