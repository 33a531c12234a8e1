//! Convolutions, plain and transposed.

use super::result;
use crate::import::graph::{Argument, Node};
use crate::import::translate::{Translated, Translator};

pub(super) const OPERATORS: [&str; 7] =
    ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "convolution"];

impl Translator<'_> {
    pub(super) fn convolution(&mut self, node: &Node) -> Translated {
        let rank = self.tensor(node, "weight")?.rank().saturating_sub(2);
        let image = *["L", "HW", "DHW"].get(rank.wrapping_sub(1)).ok_or("it has over three dimensions")?;
        let is_transposed = node.op.contains("transpose") || *node.arg("transposed") == Argument::Flag(true);
        self.reach.note(0);
        self.suggest(self.facts(node.arg("input")), &format!("NC{image}"));
        self.suggest(result(node).ok(), &format!("K{}", "_".repeat(rank)));

        let mut node = node.clone();
        for setting in ["stride", "padding", "output_padding", "dilation"] {
            // One number serves for all axes.
            if let Some(Argument::List(items)) = node.args.get_mut(setting) {
                items.truncate(if items.iter().all(|item| *item == items[0]) { 1 } else { rank });
            }
        }
        let (kind, extra) = if is_transposed { ("_transpose", "{,output_padding=0}") } else { ("", "") };
        let bias = if *node.arg("bias") == Argument::None { "" } else { ", {bias}" };
        let settings = ["{,stride=1}{,padding=0}", extra, "{,dilation=1}{,groups=1}"].concat();
        self.expand(&node, &format!("conv{kind}{rank}d({{input}}, {{weight}}{bias}{settings})"), &[])
    }
}
