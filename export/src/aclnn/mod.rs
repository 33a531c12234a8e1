use std::path::Path;

use cannbot_base::{Error, Result};
use cannbot_compiler::Files;

use crate::{Check, Subject};

pub(crate) fn write(_: &Subject<'_>) -> Result<Files> {
    Err(Error::input("the export `aclnn` is not built yet"))
}

pub(crate) fn check(_: &Subject<'_>, _: &Path) -> Result<Check> {
    Ok(Check::default())
}
