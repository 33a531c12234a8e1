//! Calls of catalogue operators, whose `compute` is inlined.

use std::sync::LazyLock;

use cannbot_base::data::Overrides;

use super::call::{Arguments, Signature};
use super::{Given, Lowering, Scope, Value};
use crate::ir::{Axis, NodeId, View};
use crate::signature::parse_type;
use crate::syntax::{self, Call, Mistake, Parameter, Parsed, Span};
use crate::{Catalog, Dim, Element, Pattern, SpecFile};

/// A project's own operators cannot be called: editing one would change what a frozen spec means.
static BUILT_IN: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::load(&Overrides::none()).expect("the catalogue is valid"));

impl<'a> Lowering<'a> {
    pub(super) fn catalog(&self) -> &'a Catalog {
        self.catalog.unwrap_or_else(|| &BUILT_IN)
    }

    /// `None` if the catalogue has no formula of that name.
    pub(super) fn operator(&mut self, call: &Call, arguments: Arguments, scope: &Scope) -> Option<Parsed<Value>> {
        let file = &self.catalog().get(&call.function).filter(|entry| entry.file.reference.is_none())?.file;
        let (name, span) = (&file.name, &call.function_span);
        if self.callers.contains(name) {
            return Some(Err(Mistake::new(span, format!("`{name}` is defined in terms of itself"))));
        }
        let outer = self.graph.origin.function.clone();
        self.graph.origin.function.get_or_insert_with(|| name.as_str().into());
        self.callers.push(name.clone());
        let result = self.operator_scope(file, arguments, span, scope).and_then(|inner| {
            let shown_at_call =
                |Mistake { error, .. }| Mistake { error: error.context(format!("in `{name}`")), span: span.clone() };
            self.operator_body(file, inner, span).map_err(shown_at_call)
        });
        self.callers.pop();
        self.graph.origin.function = outer;
        Some(result)
    }

    fn operator_scope(&mut self, file: &SpecFile, arguments: Arguments, span: &Span, outer: &Scope) -> Parsed<Scope> {
        let names = file.inputs.keys().chain(file.attrs.keys()).chain(file.params.keys());
        let parameters: Vec<_> = names.map(|name| Parameter { name: name.clone(), ..Parameter::default() }).collect();
        let signature =
            Signature { function: &file.name, span, parameters: &parameters, positional: file.inputs.len() };
        let slots = signature.arrange(arguments)?;
        let (tensors, settings) = slots.split_at(file.inputs.len());
        let attrs = file.attrs.values().map(|&value| crate::Param::Number(value));
        let mut scope = Scope::new();
        for ((parameter, given), default) in
            parameters[tensors.len()..].iter().zip(settings).zip(attrs.chain(file.params.values().cloned()))
        {
            let value = given.as_ref().map_or_else(|| self.param(&default), |given| given.value.clone());
            scope.insert(parameter.name.clone(), value);
        }

        let mut left_out = Vec::new();
        for ((name, entry), given) in file.inputs.iter().zip(tensors) {
            let (element, pattern) =
                parse_type(&entry.type_text).map_err(|mistake| Mistake { span: span.clone(), ..mistake })?;
            let pattern = pattern.map(|pattern| pattern.settled(|name| self.known_truth(scope.get(name)?)));
            let Some(given) = given.as_ref().and_then(Given::present) else {
                left_out.push((name, element, pattern, entry.default.ok_or_else(|| signature.missing(name))?));
                continue;
            };
            if given.value.is_list() && entry.count.is_none() {
                return Err(given.expected(&format!("a tensor for `{name}`")));
            }
            let mut members = Vec::new();
            for member in if entry.count.is_some() { self.items(given)? } else { vec![given.clone()] } {
                let tensor = self.node(&member)?;
                self.bind_type(tensor, element, pattern.as_ref(), &mut scope)
                    .map_err(|mistake| Mistake { span: span.clone(), ..mistake })?;
                members.push(Value::Node(self.as_declared(tensor, element)));
            }
            if entry.count.is_some() {
                scope.extend(members.iter().enumerate().map(|(at, member)| (format!("{name}_{at}"), member.clone())));
            }
            scope.insert(name.clone(), if entry.count.is_some() { Value::Tensors(members) } else { members.remove(0) });
        }
        for (name, element, pattern, default) in left_out {
            let filled = self.filled(default, pattern.as_ref(), &mut scope, span);
            let tensor = filled.map_err(|mistake| Mistake { span: span.clone(), ..mistake })?;
            scope.insert(name.clone(), Value::Node(self.as_declared(tensor, element)));
        }
        // An argument that is computed has no dtype, so the caller's variable stands in.
        for (variable, value) in outer.iter().filter(|(_, value)| matches!(value, Value::DType(_))) {
            if variable.parse::<Element>().is_ok() {
                scope.entry(variable.clone()).or_insert(value.clone());
            }
        }
        Ok(scope)
    }

    fn as_declared(&mut self, tensor: NodeId, element: Element) -> NodeId {
        if element == Element::Fixed(cannbot_base::DType::Bool) { self.as_condition(tensor) } else { tensor }
    }

    /// Gives the names in a type their meaning from a tensor, unless an earlier one has.
    fn bind_type(
        &mut self,
        tensor: NodeId,
        element: Element,
        pattern: Option<&Pattern>,
        scope: &mut Scope,
    ) -> Parsed<()> {
        if let (Element::Generic | Element::Second, Some(own)) = (element, self.element_of(tensor)) {
            scope.entry(element.to_string()).or_insert(Value::DType(own));
        }
        let Some(pattern) = pattern else { return Ok(()) };
        for (index, dim) in pattern.0.iter().enumerate() {
            let value = match dim {
                Dim::Rest => Value::between(tensor, index, pattern.0.len() - index - 1),
                Dim::Name(_) => self.size_of(tensor, pattern.axis(index) as Axis),
                Dim::Computed(..) => {
                    if let Some((name, expr)) = dim.solvable_for(|name| scope.contains_key(name)) {
                        self.solve(name, expr, tensor, pattern.axis(index) as Axis, scope)?;
                    }
                    continue;
                }
            };
            scope.entry(dim.to_string()).or_insert(value);
        }
        Ok(())
    }

    /// An optional input that the call leaves out. A size that no other input gives is 1.
    fn filled(&mut self, default: f64, pattern: Option<&Pattern>, scope: &mut Scope, span: &Span) -> Parsed<NodeId> {
        let value =
            if default.fract() == 0.0 { self.graph.integer(default as i64) } else { self.graph.number(default) };
        let Some(pattern) = pattern else { return Ok(value) };
        let mut sizes = Vec::new();
        for dim in &pattern.0 {
            sizes.push(match dim {
                Dim::Computed(expr, _) => self.given(expr, scope)?.value,
                _ => scope.entry(dim.to_string()).or_insert_with(|| self.integer(1)).clone(),
            });
        }
        let shape = self.extents(&Given::new(Value::List(sizes), span))?;
        Ok(self.view(value, View::Broadcast(shape)))
    }

    /// Floats stay real numbers, to be rounded once; an output of another dtype is cast to it.
    fn operator_body(&mut self, file: &SpecFile, mut scope: Scope, span: &Span) -> Parsed<Value> {
        self.run(&syntax::parse_statements(&file.compute)?, &mut scope)?;
        let mut outputs = Vec::new();
        for (name, entry) in &file.outputs {
            let unassigned = || Mistake::new(span, format!("`compute` never assigns the output `{name}`"));
            let value = match scope.get(name).ok_or_else(unassigned)?.clone() {
                Value::List(members) if entry.count.is_some() => Value::Tensors(members),
                value => value,
            };
            outputs.push(match parse_type(&entry.type_text)?.0 {
                Element::Fixed(dtype) if !dtype.is_float() => {
                    self.for_members(&[Given::new(value, span)], |this, given| {
                        this.node(&given[0]).map(|tensor| Value::Node(this.cast(tensor, Element::Fixed(dtype))))
                    })?
                }
                _ => value,
            });
        }
        Ok(if outputs.len() == 1 { outputs.remove(0) } else { Value::List(outputs) })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Inputs, PRELUDE};
    use super::*;
    use crate::ir::Graph;

    #[test]
    fn refuses_operators_that_call_each_other() {
        let project = tempfile::tempdir().unwrap();
        let folder = project.path().join(".cannbot/ops/catalog/own");
        std::fs::create_dir_all(&folder).unwrap();
        for (name, other) in [("ping", "pong"), ("pong", "ping")] {
            let text = format!("name: {name}\ninputs: {{x: T}}\noutputs: {{y: T}}\ncompute: y = {other}(x)\n");
            std::fs::write(folder.join(format!("{name}.yaml")), text).unwrap();
        }
        let catalog = Catalog::load(&Overrides::in_project(project.path())).unwrap();
        let (mut graph, inputs) = (Graph::default(), Inputs::default());
        let mut lowering = Lowering { catalog: Some(&catalog), ..Lowering::new(&mut graph, &PRELUDE, &inputs) };
        let mistake = lowering.compute("y = ping(1.5)", &mut Scope::new()).unwrap_err();
        assert_eq!(mistake.error.message(), "in `ping`: in `pong`: `ping` is defined in terms of itself");
    }
}
