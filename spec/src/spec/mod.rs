//! A spec whose meaning has been checked.

mod cases;
mod tensors;

use std::path::Path;

use cannbot_base::yaml::{self, Step};
use cannbot_base::{DType, Error, Result, Source, text};
use indexmap::IndexMap;

pub use self::cases::Requested;
use crate::case::Shapes;
use crate::ir::{Graph, Kind, NodeId, Op, Origin};
use crate::signature::Solved;
use crate::syntax::{self, Mistake};
use crate::{Element, Pattern, SpecFile, TensorDecl, Types, lower};

const MAX_NAME_LENGTH: usize = 48;
pub const MAX_TENSORS: usize = 16;
const MAX_ATTRS: usize = 32;
pub const MAX_CASES: usize = 64;
const RESERVED: [&str; 11] = ["T", "True", "False", "None", "and", "or", "not", "if", "else", "def", "return"];

#[derive(Debug, Clone)]
pub struct Spec {
    pub source: Source,
    pub file: SpecFile,
    /// What `T` stands for. A spec without `T` has the dtype of its first input here.
    pub dtypes: Vec<DType>,
    /// What `U` stands for. Empty if the spec has no `U`.
    pub second_dtypes: Vec<DType>,
    pub inputs: Vec<TensorDecl>,
    pub outputs: Vec<TensorDecl>,
    /// The names of dimensions, in order of appearance.
    pub dims: Vec<String>,
    /// A graph has no `Op::Dim` for these: it works them out from the input's size.
    pub(crate) solved: Vec<Solved>,
    /// Empty if the spec has a Python reference.
    pub graph: Graph,
    /// Its outputs are the values that the inputs with `like` have the shapes of.
    pub(crate) models: Graph,
    /// The shapes that were asked for, each once.
    pub cases: Vec<Shapes>,
    /// The same with their attributes, so a shape can occur several times.
    pub requested: Vec<Requested>,
}

/// Names reach C++, Python, shell and file names, so they are held to what all of those take as a plain word.
pub fn check_name(name: &str) -> Result<()> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if name.len() > MAX_NAME_LENGTH {
        Err(Error::input(format!("a name is longer than the limit of {MAX_NAME_LENGTH} bytes")))
    } else if !is_word {
        Err(Error::input(format!("`{}` cannot be a name", name.escape_debug()))
            .with_help("use ASCII letters, digits and `_`, and start with a letter"))
    } else if RESERVED.contains(&name) {
        Err(Error::input(format!("`{name}` is reserved, and cannot be a name")))
    } else {
        Ok(())
    }
}

impl Spec {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(text::read(path, yaml::MAX_BYTES)?)
    }

    pub fn parse(source: Source) -> Result<Self> {
        let source = yaml::unfenced(&source.text).map_or(source.clone(), |text| Source::new(source.name, text));
        let file = SpecFile::parse(&source)?;
        let (dtypes, second_dtypes, inputs, outputs, dims, solved, graph, models, cases, requested) =
            Default::default();
        let mut spec = Self {
            source,
            file,
            dtypes,
            second_dtypes,
            inputs,
            outputs,
            dims,
            solved,
            graph,
            models,
            cases,
            requested,
        };
        spec.check_settings()?;
        spec.read_signature()?;
        spec.check_likes()?;
        match (spec.file.compute.trim(), spec.reference()) {
            ("", None) => {
                let error =
                    Error::input("the spec has no `compute`").with_help("add one, such as `compute: y = abs(x)`");
                return Err(spec.at(&[Step::Key("compute")], error));
            }
            (_, None) => (spec.models, spec.graph) = spec.read_compute()?,
            (compute, Some(reference)) => spec.check_reference(compute, reference)?,
        }
        spec.dtypes = spec.read_dtypes(Element::Generic, &spec.file.dtypes.t)?;
        spec.second_dtypes = spec.read_dtypes(Element::Second, &spec.file.dtypes.u)?;
        if spec.dtypes.is_empty() {
            let Element::Fixed(dtype) = spec.inputs[0].element else {
                let error = Error::input("the spec uses `U` without `T`").with_help("call the only variable `T`");
                return Err(spec.at(&[Step::Key("dtypes")], error));
            };
            spec.dtypes.push(dtype);
        }
        spec.read_cases()?;
        Ok(spec)
    }

    pub fn name(&self) -> &str {
        &self.file.name
    }

    /// The Python that says what the operator computes, if `compute` cannot.
    pub fn reference(&self) -> Option<&str> {
        self.file.reference.as_deref()
    }

    /// The attributes with their defaults.
    pub fn attrs(&self) -> &IndexMap<String, f64> {
        &self.file.attrs
    }

    /// Where an attribute stands among the spec's.
    pub fn attr_index(&self, name: &str) -> Result<usize> {
        self.attrs().get_index_of(name).ok_or_else(|| {
            let known = if self.attrs().is_empty() { "none".to_owned() } else { text::join(self.attrs().keys(), ", ") };
            Error::input(format!("`{}` has no attribute `{name}`", self.name()))
                .with_help(format!("its attributes: {known}"))
        })
    }

    /// Every meaning of `T` and `U` that the operator is built for.
    pub fn types(&self) -> Vec<Types> {
        let pairings = |&t: &DType| match &self.second_dtypes[..] {
            [] => vec![t.into()],
            seconds => seconds.iter().map(|&u| Types { t, u }).collect(),
        };
        self.dtypes.iter().flat_map(pairings).collect()
    }

    /// The kind of every node of the graph.
    pub fn kinds(&self, types: Types) -> Vec<Kind> {
        self.graph.kinds(&self.input_elements(), types)
    }

    pub fn input_elements(&self) -> Vec<Element> {
        self.inputs.iter().map(|input| input.element).collect()
    }

    /// See [`Graph::cube_dtype`].
    pub fn cube_dtype(&self, product: NodeId, types: Types) -> Option<DType> {
        self.graph.cube_dtype(product, &self.input_elements(), types)
    }

    /// Whether the formula has a matrix product or a convolution.
    pub fn has_products(&self) -> bool {
        self.graph.live_nodes().any(|(_, node)| node.op.factors().is_some())
    }

    /// Whether it is an element-wise formula on floats whose tensors all have one shape and memory of their own.
    pub fn is_flat(&self) -> bool {
        let is_float = |element| match element {
            Element::Generic => self.dtypes.iter().all(|dtype| dtype.is_float()),
            Element::Second => false,
            Element::Fixed(dtype) => DType::is_float(dtype),
        };
        let brackets = |tensor: &TensorDecl| tensor.pattern.as_ref().map(Pattern::to_string);
        let first = brackets(&self.inputs[0]);
        let is_local = |op: Op| op.is_element_wise() || op.operands().is_empty();
        let mut reads_input: Vec<bool> = Vec::new();
        for (_, node) in self.graph.nodes() {
            let inherits = node.op.operands().iter().any(|operand| reads_input[operand.index()]);
            reads_input.push(inherits || matches!(node.op, Op::Input(_)));
        }
        self.reference().is_none()
            && self.elements().all(is_float)
            && self.inputs[1..].iter().all(|input| first.is_some() && brackets(input) == first)
            && self.outputs.iter().all(|output| output.overwrites.is_none())
            && self.graph.outputs.iter().all(|&output| reads_input[output.index()])
            && self.graph.live_nodes().all(|(_, node)| is_local(node.op))
    }

    pub fn tensors(&self) -> impl Iterator<Item = &TensorDecl> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// The pattern that the one shape of a flat spec's tensors must fit, if any constrains it.
    pub fn pattern(&self) -> Option<&Pattern> {
        self.tensors().filter_map(|tensor| tensor.pattern.as_ref()).find(|pattern| !pattern.is_open())
    }

    /// `compute`, a statement a line, without its comments.
    pub fn formula(&self) -> impl Iterator<Item = &str> {
        self.graph.assignments.iter().map(|assignment| assignment.text.as_str())
    }

    pub(crate) fn at(&self, path: &[Step<'_>], error: Error) -> Error {
        error.at(&self.source, yaml::span(&self.source, path))
    }

    fn inside(&self, path: &[Step<'_>], value: &str, mistake: Mistake) -> Error {
        mistake.error.at(&self.source, yaml::span_inside(&self.source, path, value, mistake.span))
    }

    fn check_reference(&self, compute: &str, reference: &str) -> Result<()> {
        let has_rest = |tensor: &TensorDecl| tensor.pattern.as_ref().is_none_or(|pattern| pattern.rank().1);
        let refuse = |path: &[Step<'_>], message: &str| Err(self.at(path, Error::input(message)));
        if !compute.is_empty() {
            refuse(&[Step::Key("reference")], "a spec has `compute` or `reference`, not both")
        } else if !reference.lines().any(|line| line.starts_with("def reference(")) {
            refuse(
                &[Step::Key("reference")],
                "`reference` must be Python that has `def reference(...)` at its top level",
            )
        } else if self.file.cases.is_empty() {
            refuse(&[Step::Key("cases")], "a spec with a Python reference needs at least one of `cases`")
        } else if let Some(output) =
            self.outputs.iter().find(|output| has_rest(output) && !self.inputs.iter().any(has_rest))
        {
            refuse(&self.path_to(output, "type"), "no input has `...`, so this output must state its dimensions")
        } else {
            Ok(())
        }
    }

    fn check_settings(&self) -> Result<()> {
        let file = &self.file;
        let at = |key, error| self.at(&[Step::Value(key)], error);
        check_name(&file.name).map_err(|error| at("name", error))?;
        if !file.name.starts_with(char::is_alphabetic) {
            return Err(at("name", Error::input("an operator's name starts with a letter")));
        }
        file.tolerance.map_or(Ok(()), |tolerance| tolerance.check()).map_err(|error| at("tolerance", error))?;
        if file.time_limit_us.is_some_and(|limit| !(limit > 0.0 && limit.is_finite())) {
            return Err(at("time_limit_us", Error::input("a time limit is a number of microseconds above 0")));
        }
        if let Some((name, _)) = file.attrs.iter().find(|(_, value)| value.is_nan()) {
            return Err(self.at(&[Step::Value("attrs"), Step::Value(name)], Error::input("an attribute cannot be NaN")));
        }
        let counts = [
            ("inputs", file.inputs.len(), 1..=MAX_TENSORS),
            ("outputs", file.outputs.len(), 1..=MAX_TENSORS),
            ("attrs", file.attrs.len(), 0..=MAX_ATTRS),
            ("params", file.params.len(), 0..=MAX_ATTRS),
            ("cases", file.cases.len(), 0..=MAX_CASES),
        ];
        match counts.into_iter().find(|(_, count, allowed)| !allowed.contains(count)) {
            Some((key, 0, _)) => Err(self.at(&[Step::Key(key)], Error::input(format!("`{key}` is empty")))),
            Some((key, count, allowed)) => Err(self
                .at(&[Step::Key(key)], Error::input(format!("{count} {key} are over the limit of {}", allowed.end())))),
            None => Ok(()),
        }
    }

    /// The graph of the inputs' models, and the formula's.
    fn read_compute(&self) -> Result<(Graph, Graph)> {
        let located = |mistake| self.inside(&[Step::Value("compute")], &self.file.compute, mistake);
        let lower::Formula { graph, models } = lower::formula(self, None).map_err(located)?;
        match self.outputs.get(graph.outputs.len()) {
            Some(output) => {
                let error = Error::input(format!("`compute` never assigns the output `{}`", output.entry));
                Err(self.at(&[Step::Value("outputs"), Step::Key(&output.entry)], error))
            }
            None => Ok((self.models_in(&graph, models), graph)),
        }
    }

    /// The error, shown at the statement of `compute` that a node came from.
    pub(crate) fn at_node(&self, node: NodeId, error: Error) -> Error {
        self.at_origin(&self.graph[node].origin, error)
    }

    pub(crate) fn at_origin(&self, origin: &Origin, error: Error) -> Error {
        let text = &self.file.compute;
        let error = match &origin.function {
            Some(function) => error.context(format!("in `{function}`")),
            None => error,
        };
        match syntax::parse_statements(text).unwrap_or_default().get(origin.statement) {
            Some(statement) => {
                self.inside(&[Step::Value("compute")], text, Mistake { error, span: statement.value.span.clone() })
            }
            None => error,
        }
    }

    /// The dtypes that a variable stands for; none if the spec does not use it.
    fn read_dtypes(&self, variable: Element, listed: &[String]) -> Result<Vec<DType>> {
        let name = variable.to_string();
        let mut dtypes = Vec::new();
        for (index, text) in listed.iter().enumerate() {
            let dtype = text.parse().map_err(|error| match self.file.dtypes.u.is_empty() {
                true => self.at(&[Step::Value("dtypes"), Step::Item(index)], error),
                false => self.at(&[Step::Value("dtypes"), Step::Value(&name), Step::Item(index)], error),
            })?;
            if !dtypes.contains(&dtype) {
                dtypes.push(dtype);
            }
        }
        if !self.elements().any(|element| element == variable) {
            return Ok(Vec::new());
        }
        if dtypes.is_empty() {
            let help = match variable {
                Element::Second => "write `dtypes: {T: [float16, float32], U: [int32, int64]}`",
                _ => "add `dtypes: [float16, bfloat16, float32]`",
            };
            let error = Error::input(format!("the spec uses `{name}`, so `dtypes` must say what it stands for"));
            return Err(self.at(&[Step::Key("dtypes")], error.with_help(help)));
        }
        Ok(dtypes)
    }

    /// The element type of each tensor and each cast.
    fn elements(&self) -> impl Iterator<Item = Element> {
        let casts = self.graph.live_nodes().filter_map(|(_, node)| match node.op {
            Op::Cast(to, _) => Some(to),
            _ => None,
        });
        self.tensors().map(|tensor| tensor.element).chain(casts)
    }
}
