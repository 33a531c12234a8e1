//! `cannbot export onnx`.
