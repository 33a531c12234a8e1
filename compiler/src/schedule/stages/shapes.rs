//! Host code that works out every shape of a call, and checks that they fit: `Graph::resolve` in C++.

use std::collections::BTreeMap;

use cannbot_base::text::join;
use cannbot_spec::ir::{Axes, Axis, Combine, Extent, NodeId, Op, Stepping, View};
use cannbot_spec::{Dim, Spec};

use crate::emit::expression::Printer;
use crate::emit::names::{Signature, Stems};
use crate::emit::project::dim_expression;
use crate::emit::text::atom;
use crate::partition::{Access, Facts, Step};

pub(super) struct HostShapes<'a> {
    facts: &'a Facts,
    pub(super) printer: Printer,
    /// The variable that holds each node's shape.
    names: Vec<String>,
    /// The variable that plans each convolution.
    convolvers: BTreeMap<NodeId, String>,
}

fn listed(axes: &[Axis]) -> String {
    format!("{{{}, {{{}}}}}", axes.len(), join(axes, ", "))
}

/// The conditions under which the inputs have too few or too many dimensions for anything else to be read of them.
pub(super) fn wrong_ranks(spec: &Spec, signature: &Signature) -> Vec<String> {
    let tests =
        spec.inputs.iter().zip(&signature.inputs).filter_map(|(input, name)| match input.pattern.as_ref()?.rank() {
            (0, true) => None,
            (rank, is_open) => {
                Some(format!("problem.{}Shape.rank {} {rank}", name.stem, if is_open { "<" } else { "!=" }))
            }
        });
    tests.collect()
}

impl<'a> HostShapes<'a> {
    pub(super) fn new(spec: &Spec, signature: &Signature, facts: &'a Facts) -> Self {
        let mut graph = facts.graph.clone();
        let patterns = spec.inputs.iter().flat_map(|input| &input.pattern).flat_map(|pattern| &pattern.0);
        let sizes: Vec<Option<NodeId>> = patterns.map(|dim| spec.dimension(&mut graph, dim)).collect();
        graph.outputs.extend(sizes.iter().flatten());
        let (printer, names) = (Printer::new("term", graph.use_counts()), vec![String::new(); graph.len()]);
        let mut host = Self { facts, printer, names, convolvers: BTreeMap::new() };
        let mut stems = signature.stems.clone();
        for input in &signature.inputs {
            host.printer.lines.push(format!("const Layout {0}Shape = Dense(problem.{0}Shape);", input.stem));
        }
        for (id, node) in graph.live_nodes() {
            let spelled = match node.op {
                Op::Attr(index) => Some(format!("problem.{}Attr", signature.attrs[index].stem)),
                Op::Dim(index) => Some(dim_expression(spec, signature, index)),
                Op::Size(axes, a) => Some(format!("shapes.Size({}, {})", host.name(a), host.axes(axes, host.name(a)))),
                _ => None,
            };
            match node.op {
                op if node.uniform => {
                    host.printer.add(id, op, spelled.map(atom));
                    host.names[id.index()] = "Layout()".to_owned();
                }
                Op::Input(index) => host.names[id.index()] = format!("{}Shape", signature.inputs[index].stem),
                op => host.define(id, op, &mut stems),
            }
            // The reshape through which such an input is read would let any shape of as many elements pass.
            if let Op::View(_, given) = node.op
                && matches!(graph[given].op, Op::Input(index) if spec.inputs[index].like.is_some())
            {
                host.printer.lines.push(format!("shapes.RequireSame({}, {});", host.name(given), host.name(id)));
            }
        }
        host.check_patterns(spec, signature, &sizes);
        for (output, &node) in signature.outputs.iter().zip(&facts.graph.outputs) {
            host.printer.lines.push(format!(
                "shapes.RequireSame(Dense(problem.{}Shape), {});",
                output.stem,
                host.name(node)
            ));
        }
        host
    }

    pub(super) fn name(&self, id: NodeId) -> &str {
        &self.names[id.index()]
    }

    /// Some axes of the shape that `of` holds.
    pub(super) fn axes(&self, axes: Axes, of: &str) -> String {
        match axes {
            Axes::All => "ALL_AXES".to_owned(),
            Axes::Listed(axes) => listed(&axes),
            Axes::Stretched(like) => format!("shapes.StretchedAxes({of}, {})", self.name(like)),
        }
    }

    pub(super) fn convolver(&self, id: NodeId) -> Option<&str> {
        self.convolvers.get(&id).map(String::as_str)
    }

    /// `sizes` are the entries of the inputs' patterns, one after the other.
    fn check_patterns(&mut self, spec: &Spec, signature: &Signature, sizes: &[Option<NodeId>]) {
        let mut sizes = sizes.iter();
        let (mut named, mut rest) = (Vec::new(), None);
        for (input, name) in spec.inputs.iter().zip(&signature.inputs) {
            let Some(pattern) = &input.pattern else { continue };
            for ((index, dim), size) in pattern.0.iter().enumerate().zip(&mut sizes) {
                let check = match (dim, size) {
                    (Dim::Name(name), _) if !named.contains(&name) => {
                        named.push(name);
                        continue;
                    }
                    (_, &Some(size)) => {
                        format!(
                            "shapes.Require(shapes.Size({}Shape, {}) == {});",
                            name.stem,
                            listed(&[pattern.axis(index) as Axis]),
                            self.printer.text(size).code
                        )
                    }
                    _ => {
                        let after = pattern.0.len() - index - 1;
                        let end = if after == 0 { "MAX_RANK".to_owned() } else { format!("-{after}") };
                        let own = format!("shapes.ThenSpan({{}}, {}Shape, {index}, {end})", name.stem);
                        match rest.get_or_insert_with(|| own.clone()) {
                            first if *first == own => continue,
                            first => format!("shapes.RequireSame({own}, {first});"),
                        }
                    }
                };
                self.printer.lines.push(check);
            }
        }
    }

    fn define(&mut self, id: NodeId, op: Op, stems: &mut Stems) {
        let facts = self.facts;
        let sources = op.sources();
        let widest = sources.iter().find(|&&a| sources.iter().all(|&other| facts.broadcasts_to(other, a)));
        if let Some(&widest) = widest.filter(|_| op.is_element_wise()) {
            self.names[id.index()] = self.name(widest).to_owned();
            return;
        }
        let assigned = facts.graph.assignments.iter().find(|assignment| assignment.value == id);
        let statement = &facts.graph.assignments[facts.graph[id].origin.statement];
        let stem = stems
            .take(&assigned.map_or_else(|| format!("{}_part", statement.name), |own| format!("{}_result", own.name)));
        let code = match op {
            Op::Conv { conv, x, weight, groups } => {
                let step = |own: &Stepping| {
                    format!("{{{}}}", join([own.stride, own.dilation, own.padding, own.output_padding], ", "))
                };
                let steps = format!("{{{}, {{{}}}}}", conv.steps.len(), join(conv.steps.iter().map(step), ", "));
                let (x, weight, groups) = (self.name(x), self.name(weight), self.whole(groups));
                let arguments = format!("shapes, {x}, {weight}, {groups}, {steps}, {}", conv.transposed);
                self.printer.lines.push(format!("const Convolver {stem}Convolver({arguments});"));
                self.convolvers.insert(id, format!("{stem}Convolver"));
                format!("{stem}Convolver.results")
            }
            _ => self.shape(op),
        };
        self.printer.lines.push(format!("[[maybe_unused]] const Layout {stem}Shape = {code};"));
        self.names[id.index()] = format!("{stem}Shape");
    }

    fn shape(&self, op: Op) -> String {
        match op {
            Op::Arange(count) => format!("shapes.Counting({})", self.whole(count)),
            Op::View(view, a) => self.viewed(view, self.name(a)),
            Op::Concat(axis, a, b) => format!("shapes.Concatenated({}, {}, {axis})", self.name(a), self.name(b)),
            Op::Reduce(combine, axes, a) => {
                format!(
                    "shapes.Reduced({}, {}, {})",
                    self.name(a),
                    self.axes(axes, self.name(a)),
                    matches!(combine, Combine::Max | Combine::Min)
                )
            }
            Op::Scan(_, axis, a) => format!("shapes.Scanned({}, {axis})", self.name(a)),
            Op::Gather { axis, source, index } => {
                format!("shapes.Gathered({}, {}, {axis})", self.name(source), self.name(index))
            }
            Op::Scatter { axis, target, index, updates, .. } => {
                format!("shapes.Scattered({}, {}, {}, {axis})", self.name(target), self.name(index), self.name(updates))
            }
            Op::Matmul(a, b) => format!("shapes.Multiplied({}, {})", self.name(a), self.name(b)),
            Op::Window(window, a) => {
                window.slides.iter().rev().zip(1..).fold(self.name(a).to_owned(), |shape, (slide, back)| {
                    format!(
                        "shapes.Pooled({shape}, -{back}, {}, {}, {}, {})",
                        slide.reach(),
                        slide.stride,
                        slide.padding,
                        window.ceil_mode
                    )
                })
            }
            _ => {
                let tensors = op
                    .operands()
                    .into_iter()
                    .filter(|&a| !self.facts.graph[a].uniform)
                    .map(|a| self.name(a).to_owned());
                tensors.reduce(|a, b| format!("shapes.Joined({a}, {b})")).unwrap_or_default()
            }
        }
    }

    fn whole(&self, id: NodeId) -> String {
        match self.facts.graph[id].op {
            Op::Integer(value) => value.to_string(),
            _ => format!("shapes.Whole({})", self.printer.text(id).code),
        }
    }

    fn spelled(&self, extents: &[Extent]) -> String {
        extents.iter().fold("{}".to_owned(), |shape, &extent| match extent {
            Extent::Inferred => format!("shapes.Then({shape}, OPEN)"),
            Extent::Size(size) => format!("shapes.Then({shape}, {})", self.whole(size)),
            Extent::Span { of, from: 0, to: None } if shape == "{}" => self.name(of).to_owned(),
            Extent::Span { of, from, to } => {
                format!(
                    "shapes.ThenSpan({shape}, {}, {from}, {})",
                    self.name(of),
                    to.map_or("MAX_RANK".to_owned(), |to| to.to_string())
                )
            }
        })
    }

    fn viewed(&self, view: View, layout: &str) -> String {
        match view {
            View::Reshape(extents) => format!("shapes.Reshaped({layout}, {})", self.spelled(&extents)),
            View::Broadcast(extents) => format!("shapes.Broadcast({layout}, {})", self.spelled(&extents)),
            View::Permute(axes) => format!("shapes.Permuted({layout}, {})", listed(&axes)),
            View::Move { from, to } => format!("shapes.Moved({layout}, {from}, {to})"),
            View::Insert(axis) => format!("shapes.Inserted({layout}, {axis})"),
            View::Squeeze(axes) => format!("shapes.Squeezed({layout}, {})", self.axes(axes, layout)),
            View::Slice { axis, start, stop, step } => {
                let [start, stop] =
                    [start, stop].map(|bound| bound.map_or("OPEN".to_owned(), |bound| self.whole(bound)));
                format!("shapes.Sliced({layout}, {axis}, {start}, {stop}, {step})")
            }
            View::Along { like, axis } => format!("shapes.Along({layout}, {}, {axis})", self.name(like)),
        }
    }

    /// The layout of an access in its stage's space. `offset` is the variable that has its place in the workspace.
    pub(super) fn layout(&self, access: &Access, offset: Option<&str>) -> String {
        let dense = format!(
            "Dense({}{})",
            self.name(access.node),
            offset.map(|offset| format!(", {offset}")).unwrap_or_default()
        );
        let op = |id: NodeId| self.facts.graph[id].op;
        access.steps.iter().fold(dense, |layout, &step| match step {
            Step::Stretch(to) => format!("Stretched({layout}, {})", self.name(to)),
            Step::View(id) | Step::Unsqueeze(id) | Step::Part { of: id, .. } => match (op(id), step) {
                (Op::View(view, _), _) => self.viewed(view, &layout),
                (Op::Reduce(_, axes, a), _) => {
                    format!("shapes.Unsqueezed({layout}, {}, {})", self.name(id), self.axes(axes, self.name(a)))
                }
                (Op::Concat(axis, first, _), Step::Part { is_second, .. }) => {
                    let seam = format!("shapes.Whole(shapes.Size({}, {}))", self.name(first), listed(&[axis]));
                    let (start, stop) = if is_second { (&*seam, "OPEN") } else { ("0", &*seam) };
                    format!("shapes.Sliced({layout}, {axis}, {start}, {stop}, 1)")
                }
                (op, _) => unreachable!("{op:?} is no {step:?}"),
            },
        })
    }
}
