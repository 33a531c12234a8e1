"""onnxruntime as the judge of a run, and of the model that cannbot wrote. Each prints a cosine.

judge.py output MODEL OUTPUT.npy NAME=FILE...   a result against onnxruntime's
judge.py written MODEL FOLDER CANNBOT NAME=FILE...   the written model, with `cannbot exec` for its custom nodes
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


def custom(folder, cannbot):
    """An operator's export says which node it is, and what its tensors are called."""
    node = onnx.load(folder / "export/onnx" / f"{folder.name}.onnx").graph.node[0]

    def run(self, *arrays):
        with tempfile.TemporaryDirectory() as scratch:
            for name, array in zip(node.input, arrays, strict=True):
                np.save(f"{scratch}/{name}.npy", array)
            flags = [
                f"--{side}={name}={scratch}/{name}.npy" for side in ("input", "output") for name in getattr(node, side)
            ]
            subprocess.run([cannbot, "exec", folder, *flags], check=True, stdout=sys.stderr)
            return tuple(np.load(f"{scratch}/{name}.npy") for name in node.output)

    return type(node.op_type, (OpRun,), {"op_domain": node.domain, "_run": run})


def main(what, model, *rest):
    inputs = {name: np.load(file) for name, file in (word.split("=") for word in rest if "=" in word)}
    wanted = onnxruntime.InferenceSession(model).run(None, inputs)[0]
    if what == "output":
        found = np.load(rest[0])
    else:
        written = onnx.load(Path(rest[0], Path(model).name))
        onnx.checker.check_model(written, full_check=True)
        customs = [custom(folder, rest[1]) for folder in Path(rest[0], "ops").iterdir()]
        found = ReferenceEvaluator(written, new_ops=customs).run(None, inputs)[0]
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype), (found.shape, found.dtype)
    found, wanted = (own.astype(np.float64).ravel() for own in (found, wanted))
    assert np.linalg.norm(found - wanted) < 0.3 * np.linalg.norm(wanted)
    print(found @ wanted / np.linalg.norm(found) / np.linalg.norm(wanted))


main(*sys.argv[1:])
