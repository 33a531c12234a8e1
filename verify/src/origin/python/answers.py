"""What the user's own code gives. Nothing here looks at the exported graph."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import torch
from calls import Call

Tensors = dict[str, Any]
FILE_NUMBERS = count()


def run(call: Call, inputs: Tensors, precision: Any = None) -> tuple[list[Any], Tensors]:
    """The returned tensors, and the inputs as the call leaves them."""
    copies = {
        name: own.to(precision if precision and own.is_floating_point() else own.dtype, copy=True)
        for name, own in inputs.items()
    }
    torch.set_default_dtype(precision or torch.float32)
    try:
        return call.invoke(copies), copies
    finally:
        torch.set_default_dtype(torch.float32)


def attempt(call: Call, inputs: Tensors, precision: Any) -> tuple[list[Any], Tensors] | None:
    try:
        return run(call, inputs, precision)
    except Exception:  # noqa: BLE001 - code may insist on its own dtypes or values
        return None


def redrawn(tensor: Any) -> Iterator[Any]:
    """Sizes lie evenly about 1, so that a long product neither vanishes nor overflows.

    Small weights of both signs keep their scale, or else a layer's sums would saturate whatever follows them.
    """
    scale = min(1.0, float(tensor.float().abs().mean())) if bool((tensor < 0).any()) else 1.0
    logarithm, sign = torch.randn(tensor.shape), torch.randint(0, 2, tensor.shape) * 2 - 1
    for values in (sign * logarithm.exp(), sign * (logarithm / 32).exp(), logarithm.exp(), torch.rand(tensor.shape)):
        yield (scale * values).to(tensor.dtype)


def signed(call: Call, own: Tensors) -> Tensors:
    """New values for each float tensor, parameters too. One stays positive if signs would only give NaNs."""

    def non_finite(inputs: Tensors) -> float:
        result = attempt(call, inputs, None)
        outputs = [*result[0], *result[1].values()] if result else None
        return float("inf") if outputs is None else sum(int((~output.isfinite()).sum()) for output in outputs)

    inputs, allowed = dict(own), non_finite(own)
    for name in [name for name, tensor in own.items() if tensor.is_floating_point()]:
        options = ({**inputs, name: values} for values in redrawn(own[name]))
        inputs = next((option for option in options if non_finite(option) <= allowed), inputs)
    return inputs


def saved(tensor: Any, dtype: Any = None) -> dict[str, Any]:
    tensor, file = tensor.detach().to(dtype or tensor.dtype).contiguous(), f"tensor{next(FILE_NUMBERS)}.bin"
    Path(file).write_bytes(ctypes.string_at(tensor.data_ptr(), tensor.numel() * tensor.element_size()))
    return {"file": file, "dtype": str(tensor.dtype).removeprefix("torch."), "shape": list(tensor.shape)}


def answer(call: Call, inputs: Tensors, is_signed: bool) -> dict[str, Any]:
    native = run(call, inputs)
    is_narrow = any(own.is_floating_point() and own.element_size() < 4 for own in inputs.values())
    working = (is_narrow and attempt(call, inputs, torch.float32)) or native
    exact = attempt(call, inputs, torch.float64)

    def result(part: int, key: Any) -> dict[str, Any]:
        own, baseline, expected = (outcome[part][key] for outcome in (native, working, exact or working))
        return {"expected": saved(expected, own.dtype), "baseline": saved(baseline, own.dtype)}

    def is_changed(name: str) -> bool:
        before, after = inputs[name], native[1][name]
        return not bool(((before == after) | ((before != before) & (after != after))).all())

    return {
        "is_signed": is_signed,
        "in_float64": exact is not None,
        "inputs": {name: saved(tensor) for name, tensor in inputs.items()},
        "numbers": {name: repr(float(value)) for name, value in call.numbers().items()},
        "returned": [result(0, index) for index in range(len(native[0]))],
        "changed": {name: result(1, name) for name in inputs if is_changed(name)},
    }


def answers(call: Call, always_signed: bool) -> list[dict[str, Any]]:
    own = {name: tensor.detach() for name, tensor in call.tensors().items()}
    floats = [tensor for tensor in own.values() if tensor.is_floating_point()]
    found = [answer(call, own, False)]
    if floats and (always_signed or not any(bool((tensor < 0).any()) for tensor in floats)):
        found.append(answer(call, signed(call, own), True))
    return found
