//! Python's names and numbers, and the signature that the wrapper and the golden share.

use std::collections::HashSet;

use cannbot_base::DType;
use cannbot_base::text::join;
use cannbot_compiler::text::{Text, atom, call, common, infix};
use cannbot_spec::ir::{BinaryOp, Graph, Kind, LogicOp, NodeId, Op, UnaryOp};
use cannbot_spec::{Element, Spec, Types};

/// Python's keywords, and the names that the templates define or need.
const TAKEN: &str = "False None True and as assert async await break class continue def del elif else except finally \
    for from global if import in is lambda nonlocal not or pass raise return try while with yield __debug__ bool float \
    int len list range tuple math np pypto torch Optional ValueError NotImplementedError KERNELS CUBE_TILE CUBE_ROWS \
    along arranged block block_length cast check_countable check_cube check_tensor full full_like kernel kernel_for lifted lookup \
    positions running_sum saturated share start swapped take tile to_int32 valid vector_tile widened atan_f32 erf_f32 \
    erfc_f32 expm1_f32 floor_divide_f32 log1p_f32 remainder_f32 sign_f32 tanh_f32";

/// The statements of a function, and the names that it has used up.
#[derive(Debug, Clone)]
pub(super) struct Body {
    taken: HashSet<String>,
    pub(super) lines: Vec<String>,
}

impl Body {
    pub(super) fn new() -> Self {
        Self { taken: TAKEN.split_whitespace().map(str::to_owned).collect(), lines: Vec::new() }
    }

    /// Another function, in which the names of this one keep their meaning.
    pub(super) fn beside(&self) -> Self {
        Self { taken: self.taken.clone(), lines: Vec::new() }
    }

    pub(super) fn name(&mut self, stem: &str) -> String {
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let free = std::iter::once(stem.to_owned()).chain(numbered).find(|name| self.taken.insert(name.clone()));
        free.expect("numbers never run out")
    }

    pub(super) fn assign(&mut self, stem: &str, code: &str) -> Text {
        let name = self.name(stem);
        self.lines.push(format!("{name} = {code}"));
        atom(name)
    }
}

/// The parameters of the operator's Python functions.
pub(super) struct Signature {
    pub(super) inputs: Vec<String>,
    pub(super) attrs: Vec<String>,
    /// The parameters that say what `T` or `U` stands for, where no input does.
    pub(super) dtypes: Vec<(Element, String)>,
    pub(super) parameters: Vec<String>,
    /// What `T` and `U` stand for, as expressions.
    variables: [String; 2],
    /// With the parameters' names taken.
    pub(super) body: Body,
}

impl Signature {
    pub(super) fn of(spec: &Spec) -> Self {
        let mut body = Body::new();
        let inputs = Vec::from_iter(spec.inputs.iter().map(|input| body.name(&input.name)));
        let attrs = Vec::from_iter(spec.attrs().keys().map(|name| body.name(name)));
        let required = spec.inputs.iter().rposition(|input| input.default.is_none()).unwrap_or(0);
        let tensors = spec.inputs.iter().zip(&inputs).enumerate().map(|(at, (input, name))| match input.default {
            None => format!("{name}: torch.Tensor"),
            Some(_) if at < required => format!("{name}: Optional[torch.Tensor]"),
            Some(_) => format!("{name}: Optional[torch.Tensor] = None"),
        });
        let defaults = attrs.iter().zip(spec.attrs().values());
        let mut parameters =
            Vec::from_iter(tensors.chain(defaults.map(|(name, &value)| format!("{name}: float = {}", float(value)))));

        let (usual, mut dtypes) = (spec.types()[0], Vec::new());
        let variables = [(Element::Generic, "dtype"), (Element::Second, "second_dtype")].map(|(variable, stem)| {
            let tells = spec.inputs.iter().position(|input| input.element == variable && input.default.is_none());
            let default = torch_dtype(variable.resolve(usual));
            match tells {
                Some(input) => format!("{}.dtype", inputs[input]),
                None if spec.types().iter().all(|&own| variable.resolve(own) == variable.resolve(usual)) => default,
                None if variable == Element::Second && spec.second_dtypes.is_empty() => String::new(),
                None => {
                    let name = body.name(stem);
                    parameters.push(format!("{name}: torch.dtype = {default}"));
                    dtypes.push((variable, name.clone()));
                    name
                }
            }
        });
        Self { inputs, attrs, dtypes, parameters, variables, body }
    }

    /// A `torch.dtype`.
    pub(super) fn dtype(&self, element: Element) -> String {
        match element {
            Element::Fixed(dtype) => torch_dtype(dtype),
            Element::Second if !self.variables[1].is_empty() => self.variables[1].clone(),
            _ => self.variables[0].clone(),
        }
    }

    /// What tells the calls of one `Types` from those of another: of this call, or of the given ones.
    pub(super) fn key(&self, spec: &Spec, types: Option<Types>) -> String {
        let dtype =
            |variable: Element| types.map_or_else(|| self.dtype(variable), |own| torch_dtype(variable.resolve(own)));
        match spec.second_dtypes.is_empty() {
            true => dtype(Element::Generic),
            false => tuple([Element::Generic, Element::Second].map(dtype)),
        }
    }
}

pub(super) fn torch_dtype(dtype: DType) -> String {
    format!("torch.{dtype}")
}

pub(super) fn float(value: f64) -> String {
    format!("{value:?}").replace("inf", "math.inf").replace("NaN", "math.nan")
}

pub(super) fn tuple(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    match &items[..] {
        [only] if only.starts_with('*') && !only.contains(' ') => only[1..].to_owned(),
        [only] => format!("({only},)"),
        _ => format!("({})", items.join(", ")),
    }
}

pub(super) fn list(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    format!("[{}]", join(items, ", "))
}

/// `tensor.shape[from:to]`.
pub(super) fn span(tensor: &str, from: isize, to: Option<isize>) -> String {
    match (from, to.map(|to| to.to_string()).unwrap_or_default()) {
        (0, to) if to.is_empty() => format!("{tensor}.shape"),
        (0, to) => format!("{tensor}.shape[:{to}]"),
        (from, to) => format!("{tensor}.shape[{from}:{to}]"),
    }
}

/// Whether `name` stands in the lines as a variable.
pub(super) fn mentions<'a>(lines: impl IntoIterator<Item = &'a String>, name: &str) -> bool {
    let words = |line: &'a String| line.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c));
    lines.into_iter().flat_map(words).any(|word| word.split('.').next() == Some(name))
}

/// The name that the formula gives a node.
pub(super) fn assigned(graph: &Graph, id: NodeId) -> Option<&str> {
    graph.assignments.iter().find(|assignment| assignment.value == id).map(|assignment| assignment.name.as_str())
}

/// A name for a node that the formula gives none.
pub(super) fn stem(op: Op) -> &'static str {
    match op {
        Op::Reduce(combine, ..) => ["total", "product", "largest", "smallest"][combine as usize],
        Op::Unary(UnaryOp::Exp, _) => "grown",
        Op::Unary(UnaryOp::Abs, _) => "magnitude",
        Op::Binary(BinaryOp::Sub, ..) => "difference",
        Op::Matmul(..) => "product",
        Op::Gather { .. } => "taken",
        Op::Concat(..) => "joined",
        _ if op.is_condition() => "holds",
        _ => "term",
    }
}

/// `1 / sqrt(x)` as the one call that it was written as. `divisor` is the text of the last operand.
pub(super) fn rsqrt(graph: &Graph, op: Op, divisor: &Text, module: &str) -> Option<Text> {
    let Op::Binary(BinaryOp::Div, one, root) = op else { return None };
    let is_root = graph.literal(one) == Some(1.0) && matches!(graph[root].op, Op::Unary(UnaryOp::Sqrt, _));
    let argument = divisor.code.strip_prefix(&format!("{module}.sqrt")).filter(|_| is_root)?;
    Some(atom(format!("{module}.rsqrt{argument}")))
}

/// A literal, or arithmetic on Python's numbers. NumPy stands in wherever Python would raise and not give an infinity.
pub(super) fn scalar(graph: &Graph, op: Op, kind: Kind, operands: &[&Text]) -> Text {
    let numpy = |function: &str| {
        let result = call(&format!("np.{function}"), operands);
        if kind.is_integer() { call("int", &[&result]) } else { result }
    };
    let is_safe = |divisor| graph.literal(divisor).is_some_and(|divisor| divisor != 0.0);
    match op {
        Op::Number(literal) => atom(float(literal.value())),
        Op::Integer(value) => atom(value.to_string()),
        Op::Truth(value) => atom(if value { "True" } else { "False" }.to_owned()),
        Op::Binary(BinaryOp::Mul, a, _) if kind.is_integer() && graph.literal(a) == Some(0.0) => operands[0].clone(),
        Op::Binary(BinaryOp::Mul, a, _) if graph[a].op == Op::Integer(1) => operands[1].clone(),
        Op::Binary(BinaryOp::Div, _, b) if !is_safe(b) => numpy("divide"),
        Op::Binary(BinaryOp::FloorDiv, _, b) if is_safe(b) => infix("//", 2, operands),
        Op::Binary(BinaryOp::Mod, _, b) if is_safe(b) => infix("%", 2, operands),
        Op::Binary(BinaryOp::Pow, ..) => numpy("float_power"),
        Op::Unary(UnaryOp::Atan, _) => numpy("arctan"),
        Op::Unary(function @ (UnaryOp::Erf | UnaryOp::Erfc), _) => call(&format!("math.{}", function.name()), operands),
        Op::Logic(LogicOp::And, ..) => infix("and", 0, operands),
        Op::Logic(LogicOp::Or, ..) => infix("or", 0, operands),
        Op::Logic(LogicOp::Xor, ..) => infix("!=", 0, operands),
        Op::Not(_) => atom(format!("(not ({}))", operands[0].code)),
        Op::Select(..) => atom(format!("({} if {} else {})", operands[1].code, operands[0].code, operands[2].code)),
        Op::Cast(..) => call("float", &[&numpy("float32")]),
        _ => common(op, operands).unwrap_or_else(|| match op {
            Op::Unary(function, _) => numpy(function.name()),
            Op::Binary(function, ..) => numpy(function.name()),
            _ => unreachable!("{op:?} is no arithmetic"),
        }),
    }
}
