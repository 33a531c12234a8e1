//! A kernel's loops. There is a program for each core, which takes every so many tiles: Triton-Ascend runs a larger
//! grid in rounds, and none beyond 65,535.

use cannbot_base::DType;
use cannbot_base::text::join;
use cannbot_spec::ir::{Combine, Kind, NodeId, Op};

use super::arithmetic::{Value, binary, reduced, triton_kind};
use super::body::Body;
use super::partition::dtype_of;
use super::poly::{Poly, Symbol};
use super::stage::{Buffer, Store, Term};

impl Body<'_> {
    pub(super) fn write(mut self) -> Vec<String> {
        let stage = self.stage;
        // They come first among the parameters.
        let axes = self.tiling.outer.iter().copied().chain(self.tiling.rows).chain([self.tiling.columns]);
        axes.for_each(|axis| _ = self.length(axis));
        for term in 0..stage.terms.len() {
            if matches!(stage.terms[term], Term::Total(_)) {
                self.value(term);
            }
        }
        let partials = Vec::from_iter(stage.stores.iter().filter_map(|store| Some((store, partials_of(store)?))));
        for &(store, node) in &partials {
            let (combine, kind) = (self.program.combine(node), self.summed_as(node));
            let (name, shape) = (self.running(store), self.block_shape(&store.access.offset));
            let identity = Value::identity(combine, kind).text.code;
            self.line(format!("{name} = tl.full([{shape}], {identity}, {})", triton_kind(kind)));
        }
        let (tiles, places) = self.tiles();
        self.nested(format!("for tile in range(tl.program_id(0), {tiles}, tl.num_programs(0)):"), |body| {
            places.iter().for_each(|line| body.line(line));
            match stage.sweep {
                Some(sweep) => body.passes(sweep.axis),
                None => body.store(&Vec::from_iter(&stage.stores)),
            }
        });
        for (store, node) in partials {
            let (combine, name) = (self.program.combine(node), self.running(store));
            let mut total = Value::new(name, self.summed_as(node));
            if self.tiling.rows.is_some() {
                total = reduced(combine, &total, 1, false);
            }
            let (pointer, total) = (self.parameters.pointer(store.access.buffer), reduced(combine, &total, 0, true));
            let name = self.parameters.variable("share", store.value);
            let total = self.assign(&name, &total).text.code;
            self.line(format!("tl.store({pointer} + tl.program_id(0) + tl.arange(0, 1), {total})"));
        }
        self.lines
    }

    fn length(&mut self, axis: usize) -> String {
        self.size(&self.stage.axes[axis], &format!("n_{}", self.axis_name(Symbol::Axis(axis))))
    }

    fn block(&self, axis: usize) -> &'static str {
        match self.tiling.rows {
            None => "BLOCK",
            Some(rows) if rows == axis => "ROWS",
            Some(_) => "COLUMNS",
        }
    }

    /// The lines that give a tile's places along an axis, and which of them are inside it.
    fn range(&mut self, axis: usize, start: &str) -> [String; 2] {
        let (name, block) = (self.axis_name(Symbol::Axis(axis)), self.block(axis));
        [format!("{name} = {start} + tl.arange(0, {block})"), format!("in_{name} = {name} < {}", self.length(axis))]
    }

    /// How many tiles there are, and the lines that find one of them.
    fn tiles(&mut self) -> (String, Vec<String>) {
        let (stage, tiling) = (self.stage, self.tiling);
        let tiled = tiling.rows.into_iter().chain([tiling.columns]).filter(|&axis| !stage.is_swept(axis));
        let axes = Vec::from_iter(tiling.outer.iter().copied().chain(tiled));
        let mut counts = Vec::new();
        for &axis in &axes {
            let (length, name) = (self.length(axis), self.axis_name(Symbol::Axis(axis)));
            let blocks = Value::new(format!("tl.cdiv({length}, {})", self.block(axis)), Kind::Real);
            counts.push(match () {
                () if tiling.outer.contains(&axis) => length,
                () if stage.axes[axis].is(1) => length,
                () if axes.len() == 1 => blocks.text.code,
                () => self.assign(&format!("{}_tiles", name.trim_end_matches('s')), &blocks).text.code,
            });
        }
        let mut lines = Vec::new();
        for (at, &axis) in axes.iter().enumerate() {
            let below = join(counts[at + 1..].iter().rev().map(|count| format!(" // {count}")), "");
            let place = format!("tile{below}{}", if at == 0 { String::new() } else { format!(" % {}", counts[at]) });
            match tiling.outer.contains(&axis) {
                true => lines.push(format!("{} = {place}", self.axis_name(Symbol::Axis(axis)))),
                false => lines.extend(self.range(axis, &format!("{place} * {}", self.block(axis)))),
            }
        }
        lines.extend((stage.sweep.is_none() && tiling.rows.is_some()).then(|| INSIDE.to_owned()));
        (counts.join(" * "), lines)
    }

    /// A pass along the swept axis for each level of reductions, and one that stores. A row can have any length.
    fn passes(&mut self, swept: usize) {
        let (stage, mut levels) = (self.stage, Vec::new());
        for term in &stage.terms {
            let below = term.operands().into_iter().map(|operand| levels[operand]).max().unwrap_or(0);
            levels.push(below + usize::from(matches!(term, Term::Fold(..))));
        }
        for level in 1..=levels.iter().copied().max().unwrap_or(0) {
            let fold = |(term, own): (usize, &Term)| match *own {
                Term::Fold(node, operand) if levels[term] == level => Some((term, node, operand)),
                _ => None,
            };
            self.reduce(swept, &Vec::from_iter(stage.terms.iter().enumerate().filter_map(fold)));
        }
        let is_long = |store: &&Store| stage.axes_of([&store.access.offset]).contains(&swept);
        let (long, short): (Vec<&Store>, Vec<&Store>) = stage.stores.iter().partition(is_long);
        // An output may take an input's memory, so all is loaded before it is stored.
        stage.stores.iter().for_each(|store| self.hoist(store.value, swept));
        if !long.is_empty() {
            self.pass(swept, |body| body.store(&long));
        }
        self.store(&short);
    }

    fn pass(&mut self, swept: usize, inside: impl FnOnce(&mut Self)) {
        let head = format!("for start in range(0, {}, {}):", self.length(swept), self.block(swept));
        self.nested(head, |body| {
            body.range(swept, "start").into_iter().chain([INSIDE.to_owned()]).for_each(|line| body.line(line));
            inside(body);
        });
    }

    /// Computes, before a pass, what stays the same along it.
    fn hoist(&mut self, term: usize, swept: usize) {
        let (mut pending, mut steady) = (vec![term], Vec::new());
        let mut seen = vec![false; self.stage.terms.len()];
        while let Some(term) = pending.pop() {
            match (std::mem::replace(&mut seen[term], true), self.stage.varies[term].contains(&swept)) {
                (true, _) => {}
                (false, true) => pending.extend(self.stage.terms[term].operands()),
                (false, false) => steady.push(term),
            }
        }
        steady.sort_unstable();
        steady.into_iter().for_each(|term| _ = self.settled(term));
    }

    /// Each lane of a tile gathers its own elements, and the lanes are reduced once, after the pass.
    fn reduce(&mut self, swept: usize, folds: &[(usize, NodeId, usize)]) {
        self.lines.push(String::new());
        folds.iter().for_each(|&(_, _, operand)| self.hoist(operand, swept));
        let (start, mut lanes) = (self.lines.len(), Vec::new());
        self.pass(swept, |body| {
            for &(term, node, operand) in folds {
                let (combine, value) = (body.program.combine(node), body.value(operand));
                let is_extreme = matches!(combine, Combine::Max | Combine::Min);
                let kind = if is_extreme { value.widened().kind } else { body.summed_as(node) };
                let name = body.parameters.variable(&format!("lane_{}", combine.name()), term);
                body.gather(&name, combine, &value.to(kind), Some("inside".to_owned()));
                lanes.push(Value::new(name, kind));
            }
        });
        for (at, (&(term, node, _), lanes)) in folds.iter().zip(lanes).enumerate() {
            let combine = self.program.combine(node);
            let (identity, dtype) = (Value::identity(combine, lanes.kind).text.code, triton_kind(lanes.kind));
            self.line(format!("{} = tl.full([ROWS, COLUMNS], {identity}, {dtype})", lanes.text.code));
            self.lines[start + at..].rotate_right(1);
            let axis = usize::from(swept == self.tiling.columns);
            let name = self.name(term, &format!("{}_{}", ["column", "row"][axis], combine.name()));
            let value = self.assign(&name, &reduced(combine, &lanes, axis, true));
            self.values.insert(term, value);
        }
        self.lines.push(String::new());
    }

    fn gather(&mut self, name: &str, combine: Combine, value: &Value, mask: Option<String>) {
        let identity = Value::identity(combine, value.kind).text.code;
        let value = match mask {
            Some(mask) => Value::new(format!("tl.where({mask}, {}, {identity})", value.tensor().text.code), value.kind),
            None => value.clone(),
        };
        match combine {
            Combine::Sum => self.line(format!("{name} += {}", value.text.code)),
            _ => _ = self.assign(name, &binary(combine.binary(), value.kind, &Value::new(name, value.kind), &value)),
        }
    }

    fn summed_as(&self, reduction: NodeId) -> Kind {
        Value::new("", self.kinds[reduction.index()]).widened().kind
    }

    fn running(&mut self, partials: &Store) -> String {
        self.parameters.variable(&self.program.buffers[&partials.access.buffer], usize::MAX)
    }

    pub(super) fn block_shape(&self, offset: &Poly) -> String {
        let used = self.stage.axes_of([offset]);
        let axes = self.tiling.rows.into_iter().chain([self.tiling.columns]);
        join(axes.map(|axis| if used.contains(&axis) { self.block(axis) } else { "1" }), ", ")
    }

    fn store(&mut self, stores: &[&Store]) {
        let values = Vec::from_iter(stores.iter().map(|store| self.stored_value(store)));
        for (store, value) in stores.iter().zip(values) {
            if let Some(node) = partials_of(store) {
                let (name, mask) = (self.running(store), self.mask(&store.access.offset, self.tile_axes()));
                self.gather(&name, self.program.combine(node), &value, mask);
            } else {
                let arguments = self.transfer(&store.access, self.tile_axes(), &format!(", {}", value.text.code));
                self.line(format!("tl.store({arguments})"));
            }
        }
    }

    fn stored_value(&mut self, store: &Store) -> Value {
        let (graph, terms) = (&self.program.spec.graph, &self.stage.terms);
        let dtype = dtype_of(&self.program.spec, store.access.buffer, self.types);
        let is = |term: usize, value| matches!(terms[term], Term::Scalar(node) if graph.literal(node) == Some(value));
        match (&terms[store.value], partials_of(store)) {
            (_, Some(node)) => self.value(store.value).to(self.summed_as(node)),
            // The graph holds a condition that is stored as a choice between 1 and 0.
            (Term::Apply(node, operands), _)
                if dtype == DType::Bool
                    && matches!(graph[*node].op, Op::Select(..))
                    && is(operands[1], 1.0)
                    && is(operands[2], 0.0) =>
            {
                self.value(operands[0]).stored_as(dtype)
            }
            _ => self.value(store.value).stored_as(dtype),
        }
    }
}

const INSIDE: &str = "inside = in_rows[:, None] & in_columns[None, :]";

fn partials_of(store: &Store) -> Option<NodeId> {
    if let Buffer::Partials(node) = store.access.buffer { Some(node) } else { None }
}
