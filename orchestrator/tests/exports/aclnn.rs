//! `cannbot export aclnn`.
