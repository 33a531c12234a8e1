//! A kernel that a person wrote, in a project's `mine/`.

use crate::support::{Project, Reply};

pub(crate) const KERNEL: &str = include_str!("../operators/fixtures/by_hand/scale.asc");
pub(crate) const SPEC: &str = include_str!("../operators/fixtures/by_hand/scale.yaml");
pub(crate) const LARGE: &str = "  - {x: [512, 4096]}\n";

/// With one piece replaced.
pub(crate) fn kernel_with(old: &str, new: &str) -> String {
    assert!(KERNEL.contains(old), "{old}");
    KERNEL.replace(old, new)
}

pub(crate) fn adopt(project: &Project, kernel: impl AsRef<[u8]>, spec: &str) -> Reply {
    project.write("mine/scale.asc", kernel);
    project.write("mine/scale_tiling.h", include_str!("../operators/fixtures/by_hand/scale_tiling.h"));
    project.write("scale.yaml", spec);
    project.run(&["adopt", "mine/scale.asc", "--spec", "scale.yaml"])
}
