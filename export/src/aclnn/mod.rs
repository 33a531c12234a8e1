//! Registry-invoke operators: the project that CANN builds into a `custom_opp` package, the msopgen prototype that can
//! stand at its start, and the way back to a direct-invoke project.

mod caller;
mod check;
mod convert;
mod cores;
mod cpp;
mod interface;
mod kernel;
mod names;
mod project;
mod prototype;

pub(crate) use self::check::check;
pub use self::convert::{Conversion, Wishes};
pub(crate) use self::interface::{Attr, AttrKind, Interface, Meaning, ParamType, Port};
pub(crate) use self::project::write;
pub use self::prototype::{Fitted, Prototype};
