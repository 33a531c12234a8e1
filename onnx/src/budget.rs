//! A walk over a file's wire format, before it is decoded: two bytes of it can stand for a message of hundreds.

use cannbot_base::{Error, Result, text};
use prost::encoding::{WireType, decode_key, decode_varint};

use crate::proto;

const MAX_NODES: usize = 100_000;
/// What the decoded messages may take, beside the tensors' elements.
const MAX_STRUCTURE_BYTES: usize = 256 << 20;
const MAX_NESTED_GRAPHS: usize = 16;
/// What a string, or a reference to bytes, takes in a list.
const ITEM_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
    ValueInfo,
    Type,
    TensorType,
    Shape,
}

impl Part {
    /// What a field holds, if that has lists of its own, and its decoded size.
    fn field(self, tag: u32) -> Option<(Self, usize)> {
        Some(match (self, tag) {
            (Self::Model, 7) | (Self::Attribute, 6 | 11) => (Self::Graph, size_of::<proto::Graph>()),
            (Self::Graph, 1) => (Self::Node, size_of::<proto::Node>()),
            (Self::Graph, 5) | (Self::Attribute, 5 | 10) => (Self::Tensor, size_of::<proto::Tensor>()),
            (Self::Graph, 11..=13) => (Self::ValueInfo, size_of::<proto::ValueInfo>()),
            (Self::Node, 5) => (Self::Attribute, size_of::<proto::Attribute>()),
            (Self::ValueInfo, 2) => (Self::Type, 0),
            (Self::Type, 1) => (Self::TensorType, 0),
            (Self::TensorType, 2) => (Self::Shape, 0),
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Spent {
    nodes: usize,
    bytes: usize,
}

pub(crate) fn check(file: &[u8]) -> Result<()> {
    Spent::default().walk(Part::Model, file, 0)
}

fn damaged() -> Error {
    Error::input("it is no ONNX model, or it is cut short or damaged")
}

impl Spent {
    fn walk(&mut self, part: Part, mut rest: &[u8], graphs: usize) -> Result<()> {
        let graphs = graphs + usize::from(part == Part::Graph);
        if graphs > MAX_NESTED_GRAPHS {
            return Err(Error::input(format!("its graphs nest deeper than the limit of {MAX_NESTED_GRAPHS}")));
        }
        while !rest.is_empty() {
            let (tag, wire_type) = decode_key(&mut rest).map_err(|_| damaged())?;
            let length = match wire_type {
                WireType::Varint => decode_varint(&mut rest).map(|_| 0).map_err(|_| damaged())?,
                WireType::SixtyFourBit => 8,
                WireType::ThirtyTwoBit => 4,
                WireType::LengthDelimited => decode_varint(&mut rest).map_err(|_| damaged())?,
                WireType::StartGroup | WireType::EndGroup => return Err(damaged()),
            };
            let (content, after) = rest.split_at_checked(length as usize).ok_or_else(damaged)?;
            rest = after;
            match part.field(tag).filter(|_| wire_type == WireType::LengthDelimited) {
                Some((inner, bytes)) => {
                    self.spend(usize::from(inner == Part::Node), bytes)?;
                    self.walk(inner, content, graphs)?;
                }
                // A list of sizes may be packed, at a byte for eight.
                None if matches!((part, tag), (Part::Tensor, 1) | (Part::Attribute, 8)) => {
                    self.spend(0, size_of::<i64>() * content.len().max(1))?;
                }
                None if wire_type == WireType::LengthDelimited => self.spend(0, ITEM_BYTES)?,
                None => {}
            }
        }
        Ok(())
    }

    fn spend(&mut self, nodes: usize, bytes: usize) -> Result<()> {
        (self.nodes, self.bytes) = (self.nodes + nodes, self.bytes + bytes);
        if self.nodes > MAX_NODES {
            Err(Error::input(format!("it has more nodes than the limit of {MAX_NODES}")))
        } else if self.bytes > MAX_STRUCTURE_BYTES {
            let limit = text::byte_size(MAX_STRUCTURE_BYTES as u64);
            Err(Error::input(format!("its graph, without the tensors' elements, is over the limit of {limit}")))
        } else {
            Ok(())
        }
    }
}
