//! Calls: matching arguments to parameters, and applying the function.

use cannbot_base::{DType, text};

use super::library::{self, Function};
use super::{Given, Lowering, Scope, Value, function_names};
use crate::Element;
use crate::ir::{BinaryOp, NodeId, Op, UnaryOp};
use crate::syntax::{Call, Definition, Expr, ExprKind, Mistake, Operator, Parameter, Parsed, Span};

/// The arguments of a call, each with its keyword.
pub(super) type Arguments = Vec<(Option<String>, Given)>;

/// What a call's arguments are matched against.
pub(super) struct Signature<'a> {
    pub(super) function: &'a str,
    pub(super) span: &'a Span,
    pub(super) parameters: &'a [Parameter],
    /// How many parameters can be given without a keyword.
    pub(super) positional: usize,
}

impl Lowering<'_> {
    pub(super) fn call(&mut self, call: &Call, scope: &Scope) -> Parsed<Value> {
        let arguments = self.arguments(call, scope)?;
        self.dispatch(call, arguments, scope)
    }

    pub(super) fn arguments(&mut self, call: &Call, scope: &Scope) -> Parsed<Arguments> {
        let mut arguments = Vec::new();
        for argument in &call.arguments {
            arguments.extend(
                self.spread(&argument.value, scope)?.into_iter().map(|given| (argument.keyword.clone(), given)),
            );
        }
        Ok(arguments)
    }

    pub(super) fn dispatch(&mut self, call: &Call, arguments: Arguments, scope: &Scope) -> Parsed<Value> {
        let (name, span) = (call.function.as_str(), &call.function_span);
        // Only a plain second argument of `max` or `min` can be a value to compare with.
        if let bound @ ("max" | "min") = library::without_module(name)
            && !matches!(&arguments[..], [_, (keyword, _)] if keyword.as_deref().is_none_or(|keyword| keyword == "other"))
        {
            let reduction = self.library.function(&format!("a{bound}")).expect("the library has amax and amin");
            return self.invoke(reduction, name, arguments, span);
        }
        if let Some(function) = self.library.function(name).filter(|_| self.depth > 0 || library::is_function(name)) {
            return self.invoke(function, name, arguments, span);
        }
        if let ([(None, x)], true) = (&arguments[..], DType::parse(name).is_some() || DType::spells_float64(name)) {
            return self.for_members(std::slice::from_ref(x), |this, x| this.convert(name, &x[0], span));
        }
        self.operator(call, arguments, scope).unwrap_or_else(|| Err(self.unknown_function(call)))
    }

    /// Calls one of the library's functions on behalf of the syntax.
    pub(super) fn apply(&mut self, name: &str, arguments: &[Given], span: &Span) -> Parsed<Value> {
        let function = self.library.function(name).expect("the library has what the syntax needs");
        self.invoke(function, name, arguments.iter().map(|given| (None, given.clone())).collect(), span)
    }

    fn invoke(&mut self, function: Function<'_>, name: &str, mut arguments: Arguments, span: &Span) -> Parsed<Value> {
        let operands = |names: &[&str]| -> Vec<Parameter> {
            names.iter().map(|&name| Parameter { name: name.to_owned(), ..Parameter::default() }).collect()
        };
        let parameters = match function {
            Function::Unary(_) => &operands(&["x"]),
            Function::Binary(_) => &operands(&["x", "y"]),
            Function::Defined(definition) => &definition.parameters,
        };
        self.move_axis_forward(parameters, &mut arguments);
        let signature = Signature { function: name, span, parameters, positional: parameters.len() };
        let mut given = Vec::new();
        for (parameter, slot) in parameters.iter().zip(signature.arrange(arguments)?) {
            given.push(self.chosen(parameter, slot, &signature)?);
        }
        let apply = |this: &mut Self, given: &[Given]| match function {
            Function::Unary(op) => {
                let x = this.number(&given[0])?;
                Ok(Value::Node(this.push(Op::Unary(op, x))))
            }
            Function::Binary(op) => {
                let mut operand =
                    |given: &Given| this.number(given).map(|node| Given::new(Value::Node(node), &given.span));
                let (x, y) = (operand(&given[0])?, operand(&given[1])?);
                this.binary(Operator::Arithmetic(op), &x, &y)
            }
            Function::Defined(definition) => this.inline(definition, given, &signature),
        };
        let takes_lists = parameters.iter().any(|parameter| parameter.annotation.as_deref() == Some("list"));
        if takes_lists { apply(self, &given) } else { self.for_members(&given, apply) }
    }

    /// Lets `scatter(x, index, src, axis)` stand for PyTorch's `scatter(x, axis, index, src)`: no axis is a tensor.
    fn move_axis_forward(&self, parameters: &[Parameter], arguments: &mut Arguments) {
        let is_pytorch_order =
            matches!(parameters, [_, second, third, ..] if second.name == "axis" && third.name == "index");
        let is_tensor =
            |value: &Value| value.is_list() || matches!(*value, Value::Node(node) if !self.graph[node].uniform);
        if !is_pytorch_order || !matches!(&arguments[..], [_, (None, second), ..] if is_tensor(&second.value)) {
            return;
        }
        let earliest = parameters.len().min(4) - 1;
        let named = arguments.iter().position(|(keyword, _)| matches!(keyword.as_deref(), Some("axis" | "dim")));
        let is_axis = |(keyword, given): &(Option<String>, Given)| {
            keyword.is_none() && self.known_integer(&given.value).is_some()
        };
        let place = named.or_else(|| arguments.iter().rposition(is_axis).filter(|&at| at >= earliest));
        let axis = place.map_or_else(|| Given::new(Value::None, &arguments[1].1.span), |at| arguments[at].1.clone());
        place.map(|at| arguments.remove(at));
        arguments.insert(1, (None, axis));
    }

    /// The argument or the default, held to the allowed values if the default lists them.
    fn chosen(&mut self, parameter: &Parameter, given: Option<Given>, signature: &Signature<'_>) -> Parsed<Given> {
        let mut default =
            |expr: &Expr| self.given(expr, &Scope::new()).map(|given| Given::new(given.value, signature.span));
        match (given, &parameter.default) {
            (given, Some(Expr { kind: ExprKind::List(choices), .. })) => {
                let mut choices: Vec<Given> = choices.iter().map(default).collect::<Parsed<_>>()?;
                match given.filter(|given| given.present().is_some()) {
                    Some(given) if choices.iter().all(|choice| choice.value != given.value) => {
                        Err(given.mistake(format!("`{}` must be {}", parameter.name, describe(&choices))))
                    }
                    given => Ok(given.unwrap_or_else(|| choices.swap_remove(0))),
                }
            }
            (Some(given), None) if parameter.annotation.is_some() && given.present().is_none() => {
                Err(signature.missing(&parameter.name))
            }
            (Some(given), _) => Ok(given),
            (None, Some(expr)) => default(expr),
            (None, None) => Err(signature.missing(&parameter.name)),
        }
    }

    fn inline(&mut self, definition: &Definition, given: &[Given], signature: &Signature<'_>) -> Parsed<Value> {
        let outer = self.graph.origin.function.clone();
        if !matches!(definition.name.as_str(), "where" | "cast") && !definition.name.starts_with('_') {
            self.graph.origin.function.get_or_insert_with(|| definition.name.as_str().into());
        }
        let checked = definition.parameters.iter().zip(given).map(|(parameter, given)| self.checked(parameter, given));
        let result = checked.collect::<Parsed<Vec<Given>>>().and_then(|given| {
            let result = self.defined(definition, &given, signature)?;
            self.note_call(definition, &given, &result);
            Ok(result)
        });
        self.graph.origin.function = outer;
        result
    }

    fn defined(&mut self, definition: &Definition, given: &[Given], signature: &Signature<'_>) -> Parsed<Value> {
        if definition.result.kind == ExprKind::Ellipsis {
            return self.primitive(&definition.name, given);
        }
        // The definition's own text is not the user's, so its mistakes are shown at the call.
        self.body(definition, given.iter().map(|given| given.value.clone())).map_err(|mistake| {
            let needs_help = mistake.error.help().is_none() && self.depth == 0 && !signature.function.starts_with('_');
            let mistake = Mistake { span: signature.span.clone(), ..mistake };
            if needs_help { mistake.with_help(signature.usage()) } else { mistake }
        })
    }

    pub(super) fn body(&mut self, definition: &Definition, values: impl Iterator<Item = Value>) -> Parsed<Value> {
        let mut scope = definition.parameters.iter().map(|parameter| parameter.name.clone()).zip(values).collect();
        self.depth += 1;
        let result = self.run(&definition.body, &mut scope).and_then(|()| self.given(&definition.result, &scope));
        self.depth -= 1;
        result.map(|given| given.value)
    }

    /// An argument as its parameter's annotation asks for it.
    fn checked(&mut self, parameter: &Parameter, given: &Given) -> Parsed<Given> {
        let Some(annotation) = parameter.annotation.as_deref().filter(|_| given.present().is_some()) else {
            return Ok(given.clone());
        };
        let node = match annotation {
            "number" => self.number(given)?,
            "real" => self.number(given).map(|node| self.as_real(node))?,
            "truth" => self.node(given).map(|node| self.as_condition(node))?,
            "index" => self.indices(given)?,
            "flag" => return self.flag(given).map(|_| given.clone()),
            "axis" => return self.axis(given).map(|_| given.clone()),
            "axes" => return self.axes(given).map(|_| given.clone()),
            _ => return self.items(given).map(|_| given.clone()),
        };
        Ok(Given::new(Value::Node(node), &given.span))
    }

    fn as_real(&mut self, node: NodeId) -> NodeId {
        if self.is_integer(node) == Some(false) {
            return node;
        }
        let one = self.graph.number(1.0);
        self.graph.push(Op::Binary(BinaryOp::Mul, node, one))
    }

    fn indices(&mut self, given: &Given) -> Parsed<NodeId> {
        let node = self.node(given)?;
        if self.graph[node].op.is_condition() {
            Err(given
                .mistake("a mask cannot be an index: the shape would depend on the elements")
                .with_help("write where(mask, x, 0)"))
        } else if self.is_integer(node) == Some(true) {
            Ok(node)
        } else {
            Err(given.mistake("indices must be integers").with_help("give them the type int32, or cast(idx, int32)"))
        }
    }

    /// A dtype that is called, as in `x.half()`. On a scalar, `int` and `float` are Python's.
    fn convert(&mut self, dtype: &str, x: &Given, span: &Span) -> Parsed<Value> {
        Ok(Value::Node(match (dtype, &x.value) {
            ("float", Value::Text(text)) => self.graph.number(text.parse().map_err(|_| x.expected("a number"))?),
            ("float" | "int", &Value::Node(node)) if self.graph[node].uniform => {
                let node = self.as_number(node);
                if dtype == "int" { self.truncated(node) } else { self.as_real(node) }
            }
            _ => {
                let (x, to) = (self.node(x)?, Given::new(Value::Text(dtype.to_owned()), span).element()?);
                self.cast(x, to)
            }
        }))
    }

    fn truncated(&mut self, node: NodeId) -> NodeId {
        let whole = self.graph.push(Op::Unary(UnaryOp::Trunc, node));
        self.graph
            .literal(whole)
            .filter(|value| value.is_finite())
            .map_or(whole, |value| self.graph.integer(value as i64))
    }

    pub(super) fn cast(&mut self, x: NodeId, to: Element) -> NodeId {
        if self.inputs.is_bool(to) {
            return self.as_condition(x);
        }
        let x = self.as_number(x);
        self.graph.push(Op::Cast(to, x))
    }

    fn unknown_function(&self, call: &Call) -> Mistake {
        let name = library::without_module(&call.function);
        let mistake = Mistake::new(&call.function_span, format!("unknown function `{}`", call.function));
        let operators = || self.catalog().entries().iter().map(|entry| entry.file.name.as_str());
        if operators().any(|operator| operator == name) {
            return mistake
                .with_help(format!("the catalogue has `{name}`, with arguments of its own: call it with no prefix"));
        }
        Mistake {
            error: mistake.error.suggesting(name, function_names().map(|name| -> &str { name }).chain(operators())),
            ..mistake
        }
    }
}

fn describe(choices: &[Given]) -> String {
    let texts = choices
        .iter()
        .map(|choice| if let Value::Text(text) = &choice.value { format!("{text:?}") } else { "None".into() });
    text::join(texts, " or ")
}

impl Signature<'_> {
    /// The arguments in the order of the parameters.
    pub(super) fn arrange(&self, arguments: Arguments) -> Parsed<Vec<Option<Given>>> {
        let names: Vec<&str> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let variadic = self.parameters.iter().position(|parameter| parameter.is_variadic);
        let mut slots: Vec<Vec<Given>> = vec![Vec::new(); names.len()];
        for (position, (keyword, given)) in arguments.into_iter().enumerate() {
            let refuse = |message: String| given.mistake(message).with_help(self.usage());
            let rest = variadic.filter(|&slot| keyword.is_none() && position >= slot);
            let slot = match (keyword.as_deref(), rest) {
                (Some(keyword), _) => library::parameter_named(keyword, &names)
                    .ok_or_else(|| refuse(format!("`{}` has no argument `{keyword}`", self.function)))?,
                (None, Some(slot)) => slot,
                (None, None) if position < self.positional => position,
                (None, None) => return Err(refuse(format!("too many arguments for `{}`", self.function))),
            };
            if rest.is_none() && !slots[slot].is_empty() {
                return Err(refuse(format!("the argument `{}` is given twice", names[slot])));
            }
            slots[slot].push(given);
        }
        let joined = |mut given: Vec<Given>| match &given[..] {
            [first, .., last] => {
                let span = first.span.start..last.span.end;
                Some(Given { value: Value::List(given.into_iter().map(|given| given.value).collect()), span })
            }
            _ => given.pop(),
        };
        Ok(slots.into_iter().map(joined).collect())
    }

    fn usage(&self) -> String {
        let shown = self.parameters.iter().enumerate().map(|(position, parameter)| match position < self.positional {
            true => parameter.name.clone(),
            false => format!("{}=...", parameter.name),
        });
        format!("write {}({})", self.function, text::join(shown, ", "))
    }

    pub(super) fn missing(&self, name: &str) -> Mistake {
        Mistake::new(self.span, format!("`{}` needs the argument `{name}`", self.function)).with_help(self.usage())
    }
}
