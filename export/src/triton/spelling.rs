//! Sizes and shapes as the host's expressions.

use cannbot_base::text::join;

use super::host::{Host, Language};
use super::poly::{Poly, Symbol};
use super::sizes::{Extent, Run, Size, Whole};

/// An expression that is longer gets a variable.
const MAX_SIZE_LENGTH: usize = 32;

impl Host<'_> {
    pub(super) fn whole(&mut self, whole: Whole) -> String {
        if let (None, Whole::Joint(joint)) = (self.wholes.get(&whole), whole) {
            let parts = Vec::from_iter(self.program.shapes.joints[&joint].iter().map(|part| self.shape(part)));
            let value = parts.into_iter().reduce(|a, b| self.call("broadcast", &[&a, &b])).unwrap_or_default();
            let name = self.variable("Shape", "joint", &value);
            self.wholes.insert(whole, name);
        }
        self.wholes[&whole].clone()
    }

    pub(super) fn span(&self, shape: &str, lead: usize, tail: usize) -> String {
        if lead + tail == 0 {
            shape.to_owned()
        } else {
            self.call("span", &[shape, &lead.to_string(), &tail.to_string()])
        }
    }

    fn run(&mut self, Run { of, lead, tail }: Run) -> String {
        let whole = self.whole(of);
        self.span(&whole, lead, tail)
    }

    /// With the axes that were peeled off a run, and are still the same, back in it.
    fn rejoined(&self, shape: &[Extent]) -> Vec<Extent> {
        let is_axis = |size: &Poly, of, axis| self.program.shapes.sizes.alone(size) == Some(&Size::Of(of, axis));
        let mut joined: Vec<Extent> = Vec::new();
        for mut extent in shape.iter().cloned() {
            match (joined.last_mut(), &extent) {
                (Some(Extent::Run(run) | Extent::Ones(run)), Extent::Padded(_)) => run.tail -= 1,
                (Some(Extent::Run(run)), Extent::Axis(size))
                    if run.tail > 0 && is_axis(size, run.of, -run.tail.cast_signed()) =>
                {
                    run.tail -= 1;
                }
                _ => {
                    while let (Extent::Run(run), Some(Extent::Axis(size))) = (&mut extent, joined.last())
                        && run.lead > 0
                        && is_axis(size, run.of, run.lead.cast_signed() - 1)
                    {
                        run.lead -= 1;
                        joined.pop();
                    }
                    joined.push(extent);
                }
            }
        }
        joined
    }

    pub(super) fn shape(&mut self, shape: &[Extent]) -> String {
        let mut parts = Vec::new();
        for extents in self.rejoined(shape).chunk_by(|a, b| a.run().is_none() && b.run().is_none()) {
            let size = |extent: &Extent| match extent {
                Extent::Axis(size) | Extent::Padded(size) => self.size(size),
                Extent::Run(run) | Extent::Ones(run) => self.run(*run),
            };
            let sizes = join(extents.iter().map(size), ", ");
            parts.push(match (&extents[0], self.language) {
                (Extent::Run(_), _) => sizes,
                (Extent::Ones(_), _) => self.call("ones", &[&sizes]),
                (_, Language::Python) => format!("({sizes}{})", if extents.len() == 1 { "," } else { "" }),
                (_, Language::Cpp) => format!("Shape{{{sizes}}}"),
            });
        }
        match (parts.is_empty(), self.language) {
            (true, Language::Python) => "()".to_owned(),
            (true, Language::Cpp) => "Shape()".to_owned(),
            (false, _) => parts.join(" + "),
        }
    }

    pub(super) fn size(&mut self, size: &Poly) -> String {
        let mut text = String::new();
        let mut terms = Vec::from_iter(size.terms());
        terms.sort_by_key(|&(product, coefficient)| (coefficient < 0, product.is_empty()));
        for (product, coefficient) in terms {
            let number =
                (coefficient.unsigned_abs() != 1 || product.is_empty()).then(|| coefficient.unsigned_abs().to_string());
            let factors = Vec::from_iter(number.into_iter().chain(product.iter().map(|&symbol| self.symbol(symbol))));
            text += match (text.is_empty(), coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &factors.join(" * ");
        }
        if text.is_empty() { "0".to_owned() } else { text }
    }

    fn symbol(&mut self, symbol: Symbol) -> String {
        let Symbol::Size(index) = symbol else { unreachable!("the host knows no place inside a tensor") };
        if let Some(known) = self.sizes.get(&index) {
            return known.clone();
        }
        let (function, arguments) = match self.program.shapes.sizes.get(index) {
            Size::Named(dim) => return self.dims[*dim].clone(),
            Size::Of(whole, axis) => ("size_of", vec![self.whole(*whole), axis.to_string()]),
            Size::Count(run) => ("count", vec![self.run(*run)]),
            Size::Binary(function, a, b) => (function.name(), vec![self.size(a), self.size(b)]),
            Size::Broadcast(a, b) => ("broadcast_size", vec![self.size(a), self.size(b)]),
            Size::Step(size) => ("step", vec![self.size(size)]),
            Size::Steps(shape) => ("steps", vec![self.shape(shape)]),
            Size::Place { bound, length } => ("place", vec![self.size(bound), self.size(length)]),
        };
        let mut code = self.call(function, &Vec::from_iter(arguments.iter().map(String::as_str)));
        if code.len() > MAX_SIZE_LENGTH || function == "broadcast_size" {
            code = self.variable("Size", if function == "count" { "batch" } else { "length" }, &code);
        }
        self.sizes.insert(index, code.clone());
        code
    }
}
