//! `cannbot export pypto`.
