//! `cannbot export tensorflow`.
