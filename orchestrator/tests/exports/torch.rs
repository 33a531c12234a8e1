//! `cannbot export torch`.
