//! What one node computes, as statements of the spec language whose names are yet to be chosen.

use std::fmt::Display;

use cannbot_base::text;

/// `$0` is the first operand, `$y` the first result and `$y1` the second. Any other `$name` is a value on the way.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Formula {
    statements: String,
    /// The places, among the ONNX node's outputs, of those that are wanted.
    pub(crate) results: Vec<usize>,
}

pub(crate) enum Name<'a> {
    Operand(usize),
    /// By its place among those that are wanted.
    Result(usize),
    Local(&'a str),
}

/// How a formula spells an output of the ONNX node.
pub(crate) fn result(place: usize) -> String {
    if place == 0 { "$y".to_owned() } else { format!("$y{place}") }
}

impl Formula {
    /// A line that assigns nothing gives the first result.
    pub(crate) fn new(lines: &str, results: Vec<usize>) -> Self {
        let statement = |line: &str| match line.split_once(" = ") {
            Some((target, _)) if !target.contains([' ', '(']) => format!("{line}\n"),
            _ => format!("$y = {line}\n"),
        };
        Self { statements: lines.lines().map(str::trim).map(statement).collect(), results }
    }

    pub(crate) fn of_one(lines: &str) -> Self {
        Self::new(lines, vec![0])
    }

    pub(crate) fn assigns(&self, place: usize) -> bool {
        let start = format!("{} = ", result(place));
        self.statements.lines().any(|line| line.starts_with(&start))
    }

    pub(crate) fn spelled(&self, mut spell: impl FnMut(Name<'_>) -> String) -> String {
        let mut pieces = self.statements.split('$');
        let mut spelled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
            let word = &piece[..end];
            let wanted = self.results.iter().position(|&place| result(place)[1..] == *word);
            let name = word.parse().map(Name::Operand).ok().or(wanted.map(Name::Result));
            spelled += &spell(name.unwrap_or(Name::Local(word)));
            spelled += &piece[end..];
        }
        spelled
    }

    /// Whether it holds a finite number that is larger than this.
    pub(crate) fn has_number_over(&self, limit: f64) -> bool {
        let words = self.statements.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
        let mut reals = words.filter(|word| word.contains(['.', 'e'])).filter_map(|word| word.parse::<f64>().ok());
        reals.any(|number| number.is_finite() && number > limit)
    }

    /// A size that stays where it is, counted from either end, is not spelled out. So the text suits other gears.
    pub(crate) fn view(from: &[u64], to: &[u64]) -> Self {
        if from == to {
            return Self::of_one("$0");
        }
        let mut sizes = Vec::from_iter(to.iter().map(u64::to_string));
        if !to.contains(&0) {
            let leading = from.iter().zip(to).take_while(|(a, b)| a == b).count();
            let trailing =
                from[leading..].iter().rev().zip(to[leading..].iter().rev()).take_while(|(a, b)| a == b).count();
            (0..leading).for_each(|axis| sizes[axis] = format!("$0.shape[{axis}]"));
            (1..=trailing).for_each(|back| sizes[to.len() - back] = format!("$0.shape[-{back}]"));
            if let Some(axis) = (leading..to.len() - trailing).find(|&axis| to[axis] > 1) {
                sizes[axis] = "-1".to_owned();
            }
        }
        Self::of_one(&format!("reshape($0, {})", list(sizes)))
    }

    pub(crate) fn transpose(order: &[usize]) -> Self {
        Self::of_one(&format!("transpose($0, {})", list(order)))
    }
}

pub(crate) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", text::join(items, ", "))
}

/// A vector, lined up with the axis that so many follow.
pub(crate) fn along(vector: &str, trailing: usize) -> String {
    if trailing == 0 { vector.to_owned() } else { format!("{vector}[:{}]", ", None".repeat(trailing)) }
}

/// The shortest text that float32 reads as this number.
pub(crate) fn real(value: f64) -> String {
    literal(format!("{:?}", value as f32))
}

/// Fit to be an operand.
pub(crate) fn literal(number: String) -> String {
    if number.starts_with('-') { format!("({number})") } else { number.replace("NaN", "nan") }
}
