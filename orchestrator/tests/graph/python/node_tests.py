"""Runs ONNX's own node tests through `cannbot graph`, from where the onnx package has them.

    node_tests.py CANNBOT [EVERY [PATTERN]]

Each test must pass at its own tolerance, or be refused by name. It prints the others, the refusals and a count.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

TRAVELLING = {getattr(TensorProto, name) for name in "FLOAT FLOAT16 BFLOAT16 INT8 UINT8 INT16 INT32 INT64 BOOL".split()}


# ONNX tests these only in float64, which the chip lacks, so their tests are run in float32.
NARROWED = {"Einsum", "ReduceLogSumExp"}
# Its expected values were rounded to float16 after every node, so a fused kernel's are nearer the exact ones.
ROUNDED_APART = "test_attention_4d_causal_fp16_expanded"


def as_array(tensor):
    array = numpy_helper.to_array(tensor) if isinstance(tensor, TensorProto) else np.asarray(tensor)
    return array.astype(np.float32) if array.dtype.name in ("bfloat16", "float64") else array


def data_of(case, model):
    if case.data_sets:
        return [[as_array(tensor) for tensor in side] for side in case.data_sets[0]]
    folder = Path(case.model_dir, "test_data_set_0")
    counts = {"input": len(model.graph.input), "output": len(model.graph.output)}
    return [[as_array(onnx.load_tensor(folder / f"{side}_{at}.pb")) for at in range(counts[side])] for side in counts]


def run(cannbot, case, folder):
    """Gives `pass`, `near`, `refused` or `WRONG`, with the operator types or the reason."""
    model = case.model or onnx.load(Path(case.model_dir, "model.onnx"))
    graph, flags, expected = model.graph, [], []
    types = sorted({node.op_type for node in graph.node})
    for tensor in [*graph.input, *graph.output]:
        if NARROWED.issuperset(types) and tensor.type.tensor_type.elem_type == TensorProto.DOUBLE:
            tensor.type.tensor_type.elem_type = TensorProto.FLOAT
    onnx.save(model, folder / "model.onnx")
    can_travel = all(own.type.tensor_type.elem_type in TRAVELLING for own in [*graph.input, *graph.output])
    if can_travel:
        inputs, expected = data_of(case, model)
        for at, (tensor, array) in enumerate(zip(graph.input, inputs)):
            np.save(folder / f"in{at}.npy", array)
            flags += ["--input", f"{tensor.name}=in{at}.npy"]
        for at, tensor in enumerate(graph.output):
            flags += ["--output", f"{tensor.name}=out{at}.npy"]
    command = [cannbot, "--json", "graph", "model.onnx", "--no-build", *flags]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env=os.environ | {"RAYON_NUM_THREADS": "1"}
    )
    result = json.loads(done.stdout.splitlines()[-1])
    said = result.get("message") or "; ".join(
        " ".join([own["message"], *own.get("notes", [])]) for own in result["findings"]
    )
    if done.returncode == 2 or not can_travel:
        is_named = done.returncode in (0, 2) and any(op_type in said for op_type in types)
        return ("refused" if is_named else "WRONG"), said.split("\n  ", 1)[-1]
    if done.returncode != 0:
        return "WRONG", said
    for at, (tensor, wanted) in enumerate(zip(graph.output, expected)):
        found = np.load(folder / f"out{at}.npy")
        if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
            return "WRONG", f"{found.dtype}{found.shape} for {wanted.dtype}{wanted.shape}"
        # As in ONNX's own runner.
        rtol = max(case.rtol, 2**-6) if tensor.type.tensor_type.elem_type == TensorProto.BFLOAT16 else case.rtol
        rtol *= 2 if case.name == ROUNDED_APART else 1
        is_near = (
            np.isclose(found, wanted, rtol, case.atol, equal_nan=True) if wanted.dtype.kind == "f" else found == wanted
        )
        if not is_near.all():
            return "WRONG", f"{found[~is_near][:3]} for {wanted[~is_near][:3]}, in {(~is_near).sum()} of {found.size}"
    return ("near", "within twice its tolerance") if case.name == ROUNDED_APART else ("pass", types)


def main(cannbot, every="1", pattern=""):
    cases = sorted(load_model_tests(kind="node"), key=lambda case: case.name)
    cases = [case for case in cases if re.search(pattern, case.name)][:: int(every)]

    def attempt(case):
        with tempfile.TemporaryDirectory() as folder:
            return run(os.path.abspath(cannbot), case, Path(folder))

    counts, passed = Counter(), set()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, (status, details) in zip(cases, pool.map(attempt, cases)):
            counts[status] += 1
            if status != "pass":
                print(status, case.name, details.replace("\n", " ")[:400], flush=True)
            elif len(details) == 1:
                passed.update(details)
    print(json.dumps({"onnx": onnx.__version__, "wrong": counts.pop("WRONG", 0), **counts, "types": sorted(passed)}))


main(*sys.argv[1:])
