use std::path::Path;

use cannbot_base::{Error, Result};
use cannbot_compiler::Files;

use crate::{Check, Subject};

pub(crate) fn write(_: &Subject<'_>) -> Result<Files> {
    Err(Error::input("the export `onnx` is not built yet"))
}

pub(crate) fn check(_: &Subject<'_>, _: &Path) -> Result<Check> {
    Ok(Check::default())
}
mod proto;
pub(crate) fn write_binaries(_: &Subject<'_>) -> Result<std::collections::BTreeMap<String, Vec<u8>>> {
    Ok(Default::default())
}
