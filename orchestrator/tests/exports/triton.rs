//! `cannbot export triton`.
