//! Reading a model's file, and writing one.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use cannbot_base::{Error, Result, fs, text};
use prost::Message;
use prost::bytes::Bytes;

use crate::external::{self, Folder};
use crate::proto::Model;
use crate::{budget, order};

/// Protocol Buffers allow no more.
const MAX_FILE_BYTES: usize = i32::MAX as usize;
/// A smaller tensor stays in the model's own file, where shape inference finds it.
const LEAST_EXTERNAL_BYTES: usize = 1024;

/// The file is mapped, so only what is used of it takes memory.
pub(crate) fn map(path: &Path) -> Result<Bytes> {
    let unreadable = |cause| Error::unreadable(path, &cause);
    // Opening a pipe would wait for ever.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(Error::input(format!("{} is not a file", path.display())));
    }
    // SAFETY: the map is only read, and cannbot replaces a file by renaming another, which leaves this one as it is.
    let map = unsafe { memmap2::Mmap::map(&File::open(path).map_err(unreadable)?) };
    Ok(Bytes::from_owner(map.map_err(unreadable)?))
}

/// The model has a graph, whose nodes stand after those that they read, and every tensor holds its elements.
pub fn read(path: &Path) -> Result<Model> {
    checked(map(path)?, path.parent()).map_err(|error| error.context(path.display()))
}

/// As [`read`], for a model with no folder.
pub fn decode(bytes: Vec<u8>) -> Result<Model> {
    checked(bytes.into(), None)
}

fn checked(bytes: Bytes, folder: Option<&Path>) -> Result<Model> {
    if bytes.len() > MAX_FILE_BYTES {
        let size = text::byte_size(bytes.len() as u64);
        return Err(Error::input(format!("it has {size}, and the limit is 2 GiB"))
            .with_help("save its tensors as external data"));
    } else if bytes.starts_with(b"version https://git-lfs") {
        return Err(Error::input("it is a pointer of Git LFS, and not the model").with_help("run `git lfs pull`"));
    }
    budget::check(&bytes)?;
    let mut model = Model::decode(bytes).map_err(|cause| Error::input(format!("it is no ONNX model: {cause}")))?;
    let graph = model.graph.as_mut().filter(|graph| !graph.output.is_empty());
    let graph = graph.ok_or_else(|| Error::input("it is no ONNX model, or it is cut short: no graph has an output"))?;
    if !graph.sparse_initializer.is_empty() {
        return Err(Error::input("sparse initializers are not supported").with_help("save them as dense ones"));
    }
    let mut folder = Folder::new(folder);
    graph.for_each_tensor(&mut |tensor| {
        let filled = folder.fill(tensor).and_then(|()| tensor.normalise());
        filled.map_err(|error| error.context(format!("the tensor `{}`", tensor.name.escape_debug())))
    })?;
    order::sort(graph)?;
    Ok(model)
}

/// A model too large for one file gets its tensors in a second, with `.data` after its name.
pub fn write(path: &Path, mut model: Model) -> Result<()> {
    if model.encoded_len() > MAX_FILE_BYTES {
        let location = format!("{}.data", path.file_name().unwrap_or_default().display());
        fs::write_with(&path.with_file_name(&location), |file| {
            let mut offset = 0;
            let tensors = model.graph.iter_mut().flat_map(|graph| &mut graph.initializer);
            for tensor in
                tensors.filter(|own| own.raw_data.as_ref().is_some_and(|raw| raw.len() >= LEAST_EXTERNAL_BYTES))
            {
                let raw = external::move_out(tensor, &location, offset);
                offset += raw.len();
                file.write_all(&raw)?;
            }
            Ok(())
        })?;
    }
    fs::write(path, model.encode_to_vec())
}
