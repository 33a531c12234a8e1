//! What a stage's kernels are given, and the names inside them. All its kernels share both, whatever their dtypes.

use std::collections::HashMap;

use cannbot_spec::ir::NodeId;
use cannbot_spec::{Element, Spec};

use super::Program;
use super::names::Names;
use super::poly::Poly;
use super::sizes::Size;
use super::stage::{Access, Buffer, Stage};

/// The names that the kernels' own text has.
const OURS: &str = "triton tl fn range float len tile tiles row_tiles column_tiles start rows columns elements depth batch \
    batch0 batch1 batch2 batch3 batch4 batch5 batch6 batch7 in_rows in_columns in_elements in_depth inside left right \
    programs is_program interpreter_builder ROWS COLUMNS DEPTH BLOCK";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Scalar {
    Size(Poly),
    /// These two are uniform nodes, which the host computes in float64.
    Real(NodeId),
    Whole(NodeId),
}

pub(super) struct Parameters {
    pub(super) pointers: Vec<(Buffer, String)>,
    pub(super) scalars: Vec<(Scalar, String)>,
    variables: HashMap<(String, usize), String>,
    accesses: Vec<Access>,
    names: Names,
}

impl Parameters {
    pub(super) fn of(program: &Program, stage: &Stage) -> Self {
        let mut names = Names::beside(OURS);
        let buffers = stage.reads().into_iter().chain(stage.stores.iter().map(|store| store.access.buffer));
        let pointers =
            buffers.map(|buffer| (buffer, names.take(&format!("{}_ptr", program.buffers[&buffer])))).collect();
        Self { pointers, scalars: Vec::new(), variables: HashMap::new(), accesses: Vec::new(), names }
    }

    pub(super) fn pointer(&self, buffer: Buffer) -> String {
        let (_, name) = self.pointers.iter().find(|(own, _)| *own == buffer).expect("each buffer has a pointer");
        name.clone()
    }

    /// A pointer to a tensor whose type has this element.
    pub(super) fn pointer_to(&self, spec: &Spec, element: Element) -> Option<&str> {
        let has_it = |buffer| match buffer {
            Buffer::Input(index) => spec.inputs[index].element == element,
            Buffer::Output(index) => spec.outputs[index].element == element,
            _ => false,
        };
        self.pointers.iter().find(|(buffer, _)| has_it(*buffer)).map(|(_, name)| name.as_str())
    }

    /// A size that the spec has a name for keeps it.
    pub(super) fn scalar(&mut self, program: &Program, scalar: Scalar, wanted: &str) -> String {
        if let Some((_, name)) = self.scalars.iter().find(|(own, _)| *own == scalar) {
            return name.clone();
        }
        let size = if let Scalar::Size(size) = &scalar { program.shapes.sizes.alone(size) } else { None };
        let name = if let Some(&Size::Named(dim)) = size { &program.spec.dims[dim] } else { wanted };
        let name = self.names.take(name);
        self.scalars.push((scalar, name.clone()));
        name
    }

    pub(super) fn pointers_at(&mut self, wanted: &str, access: &Access) -> String {
        let at = self.accesses.iter().position(|own| own == access).unwrap_or(self.accesses.len());
        self.accesses.push(access.clone());
        self.variable(wanted, at)
    }

    /// The same name for the same wish and term.
    pub(super) fn variable(&mut self, wanted: &str, term: usize) -> String {
        self.variables.entry((wanted.to_owned(), term)).or_insert_with(|| self.names.take(wanted)).clone()
    }
}
