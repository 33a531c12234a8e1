//! Tensors whose elements lie in files beside the model.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use cannbot_base::{Error, Result};
use prost::bytes::Bytes;

use crate::file::map;
use crate::proto::{Entry, Tensor};

const EXTERNAL: i32 = 1;

/// The files of a model's folder, each opened once.
pub(crate) struct Folder {
    path: Option<PathBuf>,
    opened: HashMap<PathBuf, Bytes>,
}

impl Folder {
    /// With no path, there is no file to take elements from.
    pub(crate) fn new(path: Option<&Path>) -> Self {
        Self { path: path.and_then(|path| Path::new(".").join(path).canonicalize().ok()), opened: HashMap::new() }
    }

    /// Makes a tensor hold its elements.
    pub(crate) fn fill(&mut self, tensor: &mut Tensor) -> Result<()> {
        let entries = std::mem::take(&mut tensor.external_data);
        if std::mem::take(&mut tensor.data_location) != EXTERNAL {
            return Ok(());
        }
        let entry = |key: &str| entries.iter().rfind(|entry| entry.key == key).map(|entry| entry.value.trim());
        let number = |key: &str| {
            let parse = |text: &str| {
                text.parse::<usize>()
                    .map_err(|_| Error::input(format!("its {key} `{}` is no size", text.escape_debug())))
            };
            entry(key).map(parse).transpose()
        };
        let location = entry("location").ok_or_else(|| Error::input("its external data names no file"))?;
        let (file, offset) = (self.open(location)?, number("offset")?.unwrap_or(0));
        let end = number("length")?.map_or(file.len().max(offset), |length| offset.saturating_add(length));
        if end > file.len() {
            let (location, found) = (location.escape_debug(), file.len());
            return Err(Error::input(format!("{location} is cut short: {end} bytes are needed, and it has {found}")));
        }
        tensor.raw_data = Some(file.slice(offset..end));
        Ok(())
    }

    fn open(&mut self, location: &str) -> Result<Bytes> {
        let outside = || {
            Error::input(format!("its external data, `{}`, is outside the model's folder", location.escape_debug()))
                .with_help("put the file beside the model; a link to another place counts as outside")
        };
        // A model that was saved on Windows has its separators.
        let relative = PathBuf::from(location.replace('\\', "/"));
        let stays = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let folder = self.path.as_ref().filter(|_| stays).ok_or_else(outside)?;
        let path = folder.join(&relative).canonicalize().map_err(|cause| Error::unreadable(&relative, &cause))?;
        if !path.starts_with(folder) {
            return Err(outside());
        }
        if !self.opened.contains_key(&path) {
            self.opened.insert(path.clone(), map(&path)?);
        }
        Ok(self.opened[&path].clone())
    }
}

/// Takes a tensor's elements out, and points it at their place in a file.
pub(crate) fn move_out(tensor: &mut Tensor, location: &str, offset: usize) -> Bytes {
    let raw = tensor.raw_data.take().unwrap_or_default();
    let entries =
        [("location", location.to_owned()), ("offset", offset.to_string()), ("length", raw.len().to_string())];
    tensor.external_data = entries.map(|(key, value)| Entry { key: key.to_owned(), value }).into();
    tensor.data_location = EXTERNAL;
    raw
}
