//! What an operator means: its spec, the language of `compute`, the IR, the reference evaluator and the catalogue.

mod case;
pub mod catalog;
pub mod evaluate;
pub mod file;
pub mod gradient;
pub mod import;
pub mod ir;
pub mod lower;
pub mod request;
mod signature;
mod spec;
pub mod syntax;

pub use case::{Binding, Shapes, Sizes};
pub use catalog::Catalog;
pub use file::{Param, SpecFile, Tolerance};
pub use signature::{Dim, Element, Pattern, TensorDecl, Types};
pub use spec::{MAX_CASES, MAX_TENSORS, Requested, Spec, check_name};
