//! What needs no simulator. `orchestrator/tests/graph` runs models, against onnxruntime and ONNX's own tests.

mod damage;
mod groups;
mod models;
mod numbers;
mod settings;
