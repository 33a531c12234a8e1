//! Host code that works out the outputs' shapes, for a framework that asks for them. The operator's own host is told
//! them.

use cannbot_base::text::join;
use cannbot_base::{Chip, Result};
use cannbot_spec::ir::{Axes, Graph, NodeId, Op};
use cannbot_spec::{Dim, Pattern, Spec, TensorDecl};
use serde_json::json;

use crate::emit::expression::{self, Printer};
use crate::emit::names::Signature;
use crate::emit::text::atom;
use crate::emit::wrap_cpp;
use crate::schedule::stages;
use crate::{Files, Templates};

/// `InferShapes(problem)` in C++, and the names by which other code reaches the problem.
#[derive(Debug, Clone)]
pub struct Inference {
    /// What `Problem` and `TilingData` follow in the names of those types.
    pub title: String,
    /// What `Shape` follows in the problem: for the inputs, then the outputs.
    pub tensor_stems: Vec<String>,
    /// What `Attr` follows in it.
    pub attr_stems: Vec<String>,
    pub header: String,
    /// The compiler's headers, among which are those that this one includes.
    pub support: Files,
}

impl Inference {
    /// `folder` leads from the header to the operator's own.
    pub fn of(spec: &Spec, chip: &Chip, templates: &Templates, folder: &str) -> Result<Self> {
        let signature = Signature::of(spec);
        let is_staged = spec.reference().is_none() && !spec.is_flat();
        let (formula, results) = if is_staged { stages::shape_code(spec, &signature)? } else { Default::default() };
        let support = if is_staged { crate::compile(spec, chip, templates)?.kernel } else { Files::new() };

        // A formula's code checks the inputs and gives the outputs. Otherwise the tensors' types do both.
        let is_spelled = |tensor: &&TensorDecl| !is_staged || tensor.default.is_some();
        let patterns = Patterns::new(spec, &signature, spec.tensors().filter(is_spelled));
        let fields = |(index, tensor): (usize, &TensorDecl)| {
            let stem = &signature.tensors[index].stem;
            let wrong_rank = tensor.pattern.as_ref().and_then(|pattern| match pattern.rank() {
                (0, true) => None,
                (rank, is_open) => {
                    Some(format!("problem.{stem}Shape.rank {} {rank}", if is_open { "<" } else { "!=" }))
                }
            });
            let shape = is_spelled(&tensor).then(|| patterns.shape(tensor));
            json!({
                "name": tensor.name,
                "stem": stem,
                "is_optional": tensor.default.is_some(),
                "wrong_rank": wrong_rank,
                "is_self": shape == Some(format!("problem.{stem}Shape")),
                "shape": shape,
                "result": index.checked_sub(spec.inputs.len()).and_then(|output| results.get(output)),
            })
        };
        let mut inputs: Vec<_> = spec.tensors().enumerate().map(fields).collect();
        let outputs = inputs.split_off(spec.inputs.len());
        let code = format!("{}{}{}", patterns.printer.lines.concat(), formula.concat(), json!([inputs, outputs]));
        let layouts = if code.contains("Convolver") { "tile_convolution_plan.h" } else { "tile_layout.h" };
        let fields = json!({
            "op": signature,
            "folder": folder,
            "layouts": is_staged.then_some(layouts),
            "helpers": expression::helpers(&code, templates)?,
            "has_optional": spec.inputs.iter().any(|input| input.default.is_some()),
            "appends": code.contains("Append("),
            "spans": code.contains("AppendSpan("),
            "sizes": patterns.printer.lines,
            "formula": formula,
            "inputs": inputs,
            "outputs": outputs,
        });
        Ok(Self {
            header: wrap_cpp(&templates.render("host/shapes.h", &fields)?),
            tensor_stems: signature.tensors.iter().map(|own| own.stem.clone()).collect(),
            attr_stems: signature.attrs.iter().map(|own| own.stem.clone()).collect(),
            title: signature.title,
            support,
        })
    }
}

/// Spells the brackets of tensors' types, with the sizes that the required inputs have.
struct Patterns<'a> {
    spec: &'a Spec,
    signature: &'a Signature,
    printer: Printer,
    /// By the text of an entry.
    sizes: Vec<(String, NodeId)>,
}

impl<'a> Patterns<'a> {
    fn new(spec: &'a Spec, signature: &'a Signature, tensors: impl Iterator<Item = &'a TensorDecl>) -> Self {
        let mut graph = Graph::default();
        let entries = tensors.flat_map(|tensor| &tensor.pattern).flat_map(|pattern| &pattern.0);
        let sizes: Vec<_> =
            entries.filter_map(|dim| Some((dim.to_string(), spec.dimension(&mut graph, dim)?))).collect();
        graph.outputs = sizes.iter().map(|(_, size)| *size).collect();
        let mut patterns = Self { spec, signature, printer: Printer::new("size", graph.use_counts()), sizes };
        for (id, node) in graph.live_nodes().filter(|(_, node)| node.uniform) {
            let spelled = match node.op {
                Op::Dim(index) => Some(patterns.named(&spec.dims[index])),
                Op::Size(axes, of) => match graph[of].op {
                    Op::Input(input) => Some(patterns.size(input, axes)),
                    _ => None,
                },
                _ => None,
            };
            patterns.printer.add(id, node.op, spelled.map(atom));
        }
        patterns
    }

    fn required(&self) -> impl Iterator<Item = (usize, &'a TensorDecl)> + use<'a> {
        self.spec.inputs.iter().enumerate().filter(|(_, input)| input.default.is_none())
    }

    fn problem(&self, input: usize) -> String {
        format!("problem.{}Shape", self.signature.inputs[input].stem)
    }

    fn size(&self, input: usize, axes: Axes) -> String {
        let shape = self.problem(input);
        match axes {
            Axes::Listed(axes) => {
                format!("static_cast<double>({})", join(axes.iter().map(|axis| format!("{shape}.Dim({axis})")), " * "))
            }
            _ => format!("static_cast<double>({shape}.Elements())"),
        }
    }

    /// A name that only optional inputs have is 1.
    fn named(&self, name: &str) -> String {
        let bound = self.required().find_map(|(input, tensor)| {
            let pattern = tensor.pattern.as_ref()?;
            let index = pattern.0.iter().position(|dim| matches!(dim, Dim::Name(own) if own == name))?;
            Some(format!("static_cast<double>({}.Dim({}))", self.problem(input), pattern.axis(index)))
        });
        bound.unwrap_or_else(|| "1.0".to_owned())
    }

    /// The input that has `...`, with how many entries stand before and after it.
    fn rest(&self) -> (usize, usize, usize) {
        let place = |pattern: &Pattern| {
            let before = pattern.0.iter().position(|dim| matches!(dim, Dim::Rest))?;
            Some((before, pattern.0.len() - before - 1))
        };
        let written = self.required().find_map(|(input, tensor)| Some((input, place(tensor.pattern.as_ref()?)?)));
        let bare = || self.required().find(|(_, tensor)| tensor.is_free()).map_or(0, |(input, _)| input);
        written.map_or_else(|| (bare(), 0, 0), |(input, (before, after))| (input, before, after))
    }

    fn shape(&self, tensor: &TensorDecl) -> String {
        const EMPTY: &str = "TensorShape()";
        let (input, before, after) = self.rest();
        let entries = match &tensor.pattern {
            Some(pattern) => &pattern.0[..],
            // Any shape will do for one that is left out, and a scalar is the smallest.
            None if tensor.default.is_some() && self.spec.reference().is_none() => &[],
            None => &[Dim::Rest],
        };
        entries.iter().fold(EMPTY.to_owned(), |shape, dim| {
            match self.sizes.iter().find(|(text, _)| *text == dim.to_string()) {
                Some(&(_, size)) => format!("Append({shape}, {})", self.printer.text(size).code),
                None if shape == EMPTY && before + after == 0 => self.problem(input),
                None => format!("AppendSpan({shape}, {}, {before}, {after})", self.problem(input)),
            }
        })
    }
}
