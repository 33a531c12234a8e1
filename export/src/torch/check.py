"""Builds the schema and the Meta kernel of an extension in the current folder, and tries them on meta tensors."""

from __future__ import annotations

import importlib
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils import cpp_extension

OLDEST = (2, 4)
SHOWN_ERRORS = 5

Call = dict[str, Any]
Function = Callable[..., Any]


def build(order: dict[str, Any]) -> Any:
    folder, package = Path(order["folder"]), order["package"]
    includes = cpp_extension.include_paths()
    if torch.__version__ < OLDEST or not any(Path(path, "torch/library.h").exists() for path in includes):
        sys.exit("unfit: PyTorch 2.4 or later with its C++ headers")
    standard = 20 if "-std=c++20" in Path(cpp_extension.__file__).read_text(encoding="utf-8") else 17
    command = [*order["compiler"], f"-std=c++{standard}", "-O0", "-w", "-shared", "-fPIC"]
    if subprocess.run([*command, "-x", "c++", "-E", "/dev/null"], capture_output=True, check=False).returncode != 0:
        sys.exit(f"unfit: A compiler for C++{standard}, which this PyTorch needs,")
    shutil.copytree(folder / package, package, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}", str(folder / "csrc/ops.cpp")]
    # The system's own folders keep their place in the search.
    command += [word for path in includes for word in ("-idirafter", path)]
    command += [*(f"-L{path}" for path in cpp_extension.library_paths()), "-lc10", "-ltorch_cpu"]
    built = subprocess.run([*command, "-o", f"{package}/lib{package}.so"], capture_output=True, text=True, check=False)
    if built.returncode != 0:
        errors = [line for line in built.stderr.splitlines() if "error" in line][:SHOWN_ERRORS]
        sys.exit("\n".join(errors).replace(f"{folder}/", "") or built.stderr)
    sys.path.insert(0, "")
    return importlib.import_module(package)


def tensors_of(call: Call) -> list[Any]:
    def make(wanted: Any) -> Any:
        if isinstance(wanted, list):
            return None if None in wanted else [make(member) for member in wanted]
        return wanted and torch.empty(wanted["shape"], dtype=getattr(torch, wanted["dtype"]), device="meta")

    return [make(argument) for argument in call["arguments"]]


class Module(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Function, call: Call) -> None:
        super().__init__()
        self.function = function
        self.dtypes = {keyword: getattr(torch, dtype) for keyword, dtype in call["dtypes"].items()}

    def forward(self, arguments: list[Any]) -> Any:
        return self.function(*arguments, **self.dtypes)


def require(call: Call, results: Any, how: str) -> None:
    found = [{"shape": list(own.shape), "dtype": str(own.dtype).split(".")[1]} for own in pytree.tree_leaves(results)]
    if found != call["outputs"]:
        sys.exit(f"for {call['label']}, {how} gives {found}, and the reference {call['outputs']}")


def try_call(function: Function, call: Call) -> None:
    try:
        results = Module(function, call)(tensors_of(call))
    except RuntimeError as error:
        if call["outputs"] is not None:
            sys.exit(f"for {call['label']}, the Meta kernel fails: {error}")
    else:
        require(call, results, "the Meta kernel")


def trace(function: Function, call: Call) -> str:
    """Says how many of the inputs' sizes stay symbolic."""
    arguments = tensors_of(call)
    dynamic = None
    if hasattr(torch.export.Dim, "AUTO"):
        dynamic = pytree.tree_map_only(torch.Tensor, lambda own: [torch.export.Dim.AUTO] * own.dim(), arguments)
    program = torch.export.export(Module(function, call), (arguments,), dynamic_shapes=dynamic and (dynamic,))
    if not any(function.__module__ in str(node.target) for node in program.graph.nodes):
        sys.exit("the graph of torch.export does not hold the operator")
    require(call, program.module()(tensors_of(call)), "the program of torch.export")
    given = [node.meta.get("val") for node in program.graph.nodes if node.op == "placeholder"]
    sizes = [size for tensor in given if isinstance(tensor, torch.Tensor) for size in tensor.shape]
    return f"{sum(isinstance(size, torch.SymInt) and not size.node.expr.is_number for size in sizes)} of {len(sizes)}"


def differentiate(module: Function, call: Call) -> None:
    arguments = tensors_of(call)
    inputs: list[Any] = []
    for wanted, given in zip(call["arguments"], arguments):
        inputs += (given or wanted) if isinstance(wanted, list) else [given]
    pairs = zip(inputs, call["backward"]["differentiated"])
    leaves = [own.requires_grad_() for own, has in pairs if has and own is not None and own.is_floating_point()]
    if not leaves:
        return
    outputs = [output for output in pytree.tree_leaves(module(arguments)) if output.requires_grad]
    # This fails unless every leaf gets a gradient that fits its shape.
    torch.autograd.grad(outputs, leaves, [torch.empty_like(output) for output in outputs])


def main() -> None:
    order = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    extension = build(order)
    function, calls = getattr(extension, order["function"]), order["calls"]
    for call in calls:
        try_call(function, call)
    frozen = [call for call in calls if call["frozen"] and call["outputs"] is not None]
    print(
        f"passed: The schema and the Meta kernel load in PyTorch {torch.__version__}. They give the reference's shapes"
        f" and dtypes for {len(frozen)} cases, and take or refuse {len(calls) - len(frozen)} others as the spec does."
    )

    frozen.sort(key=lambda call: (not call["backward"], not call["requested"]))
    first = frozen[0]
    print(f"passed: torch.export traces the operator, with {trace(function, first)} sizes symbolic.")
    compiled = torch.compile(Module(function, first), backend="aot_eager", dynamic=True, fullgraph=True)
    if not first["backward"]:
        require(first, compiled(tensors_of(first)), "torch.compile")
        print("passed: torch.compile traces it in one graph.")
        return
    gradient = getattr(extension, order["gradient"])
    for call in filter(lambda call: call["backward"], frozen):
        try_call(gradient, call["backward"])
        differentiate(Module(function, call), call)
    print(f"passed: torch.export traces its gradient, with {trace(gradient, first['backward'])} sizes symbolic.")
    differentiate(compiled, first)
    print("passed: torch.compile traces it in one graph, and the backward too.")


if __name__ == "__main__":
    main()
