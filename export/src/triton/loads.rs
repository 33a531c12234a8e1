//! The statements that read and write tensors: tiles, partials, and the factors of a product.

use cannbot_base::DType;
use cannbot_spec::ir::{Kind, NodeId};

use super::arithmetic::{Value, reduced, triton_kind};
use super::body::{Axes, Body, INDEX};
use super::partition::dtype_of;
use super::poly::{Poly, Symbol};
use super::stage::{Access, Buffer};

/// Of a load or a store, with its indent. Past it the pointers get a variable.
const MAX_ARGUMENTS_LENGTH: usize = 84;

impl Body<'_> {
    /// The arguments of a load or a store: the pointers, `middle`, and the mask.
    pub(super) fn transfer(&mut self, access: &Access, axes: Axes, middle: &str) -> String {
        let (owner, pointer) = (&self.program.buffers[&access.buffer], self.parameters.pointer(access.buffer));
        let summands = Vec::from_iter([pointer].into_iter().chain(self.summands(&access.offset, axes, owner)));
        let mut pointers = summands.join(" + ");
        let mask = self.mask(&access.offset, axes).map(|mask| format!(", mask={mask}")).unwrap_or_default();
        let room = MAX_ARGUMENTS_LENGTH - 4 * self.indent;
        if pointers.len() + middle.len() + mask.len() > room {
            // A variable keeps its shape through Triton's loops and branches, so each offset has its own.
            let name = self.parameters.pointers_at(&format!("{owner}_ptrs"), access);
            if pointers.len() > room + 10 {
                let indent = "    ".repeat(self.indent);
                pointers = format!("(\n{indent}    {}\n{indent})", summands.join(&format!("\n{indent}    + ")));
            }
            pointers = self.assign(&name, &Value::new(pointers, INDEX)).text.code;
        }
        format!("{pointers}{middle}{mask}")
    }

    pub(super) fn loaded(&self, buffer: Buffer, load: String) -> Value {
        match dtype_of(&self.program.spec, buffer, self.types) {
            DType::Bool => Value::new(load, Kind::Integer(DType::Int8)),
            dtype if !dtype.is_float() => Value::new(load, Kind::Integer(dtype)),
            _ if matches!(buffer, Buffer::Input(_)) => Value::new(format!("{load}.to(tl.float32)"), Kind::Real),
            _ => Value::new(load, Kind::Real),
        }
    }

    /// A load whose columns are all one element in some calls. A stride that is no constant would take a 32-byte
    /// block of the Unified Buffer for each element, so each case has a load of its own.
    pub(super) fn repeated(&mut self, term: usize, access: &Access) -> Value {
        let (owner, axes) = (&self.program.buffers[&access.buffer], self.tile_axes());
        let columns = Symbol::Axis(self.tiling.columns);
        let step = self.size(&access.offset.stride(columns), &format!("{owner}_has_columns"));
        let (name, shape) = (self.name(term, owner), self.block_shape(&access.offset));
        self.stage.terms[term].operands().into_iter().for_each(|place| _ = self.value(place));
        let first = Access { offset: access.offset.without(columns), ..*access };
        let all = Access { offset: &first.offset + &columns.into(), ..*access };
        self.nested(format!("if {step} != 0:"), |body| {
            let arguments = body.transfer(&all, axes, "");
            body.line(format!("{name} = tl.load({arguments})"));
        });
        self.nested("else:".to_owned(), |body| {
            let arguments = body.transfer(&first, axes, "");
            body.line(format!("{name} = tl.broadcast_to(tl.load({arguments}), [{shape}])"));
        });
        let mut value = self.loaded(access.buffer, name.clone());
        if value.text.code != name {
            value = self.assign(&name, &value);
        }
        self.values.insert(term, value.clone());
        value
    }

    pub(super) fn total(&mut self, node: NodeId) -> Value {
        let (buffer, combine) = (Buffer::Partials(node), self.program.combine(node));
        let (pointer, lanes) = (self.parameters.pointer(buffer), self.program.partials.next_power_of_two());
        let partials = self.loaded(buffer, format!("tl.load({pointer} + programs, mask=is_program)"));
        let partials = partials.widened();
        let identity = Value::identity(combine, partials.kind).text.code;
        if !self.lines.iter().any(|line| line.contains("is_program = ")) {
            self.line(format!("programs = tl.arange(0, {lanes})"));
            self.line(format!("is_program = programs < {}", self.program.partials));
        }
        let name = self.parameters.variable(&self.program.buffers[&buffer], usize::MAX);
        let kept = Value::new(format!("tl.where(is_program, {}, {identity})", partials.text.code), partials.kind);
        reduced(combine, &self.assign(&name, &kept), 0, true)
    }

    pub(super) fn product(&mut self, term: usize, node: NodeId, factors: &[Access; 2], depth: &Poly) -> Value {
        let (kind, name, length) = (self.kinds[node.index()], self.name(term, "product"), self.size(depth, "n_depth"));
        // A place that is computed is a scalar, and is found before the loop.
        self.stage.terms[term].operands().into_iter().for_each(|place| _ = self.value(place));
        let product =
            self.assign(&name, &Value::new(format!("tl.zeros([ROWS, COLUMNS], {})", triton_kind(kind)), kind));
        self.nested(format!("for start in range(0, {length}, DEPTH):"), |body| {
            body.line("depth = start + tl.arange(0, DEPTH)");
            body.line(format!("in_depth = depth < {length}"));
            let ([rows, columns], depth) = (body.tile_axes(), Some(Symbol::Depth));
            let [left, right] =
                [(0, "left", [rows, depth]), (1, "right", [depth, columns])].map(|(side, name, axes)| {
                    let is_dense =
                        |axis: Option<Symbol>| axis.is_some_and(|axis| factors[side].offset.stride(axis).is(1));
                    // The Cube transposes what it has fetched in the order of memory.
                    let is_turned = is_dense(axes[0]) && !is_dense(axes[1]);
                    let arguments =
                        body.transfer(&factors[side], if is_turned { [axes[1], axes[0]] } else { axes }, "");
                    body.line(format!("{name} = tl.load({arguments}, other=0)"));
                    if is_turned { format!("tl.trans({name})") } else { name.to_owned() }
                });
            let options = if kind == Kind::Real { "" } else { ", out_dtype=tl.int32" };
            body.line(format!("{name} = tl.dot({left}, {right}, {name}, input_precision=\"ieee\"{options})"));
        });
        self.values.insert(term, product.clone());
        product
    }
}
