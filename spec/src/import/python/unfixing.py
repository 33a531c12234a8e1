"""Stand-ins during an export, for code that would fix a size or a number although nothing depends on its value."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import attention
import torch
from scalars import Followed

PLAIN = ("input", "weight", "bias", "stride", "padding", "dilation", "groups")
TRANSPOSED = ("input", "weight", "bias", "stride", "padding", "output_padding", "groups", "dilation")
#: With the names of their arguments.
CONVOLUTIONS = {
    f"{kind}{rank}d": names for kind, names in (("conv", PLAIN), ("conv_transpose", TRANSPOSED)) for rank in (1, 2, 3)
}


def example(size: Any) -> int:
    """-1 for a size that depends on the data."""
    return size if isinstance(size, int) else -1 if size.node.hint is None else int(size.node.hint)


def convolution(arguments: dict[str, Any], is_transposed: bool) -> dict[str, Any]:
    """Fixes the kernel's size, which a model never varies, and frees the channels of a depthwise convolution."""
    weight = arguments["weight"]
    for size in weight.shape[2:]:
        torch._check(size == example(size))
    channels = arguments["input"].shape[1 - weight.dim()]
    if not 1 < example(arguments.get("groups", 1)) == example(channels):
        return arguments
    multiplier = 1 if is_transposed else example(weight.shape[0]) // example(channels)
    torch._check(weight.shape[1] == example(weight.shape[1]))
    torch._check(weight.shape[0] == multiplier * channels)
    return {**arguments, "groups": channels}


class Unfixing(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name in ("layer_norm", "rms_norm") and len(args) > 1:
            args = (args[0], args[0].shape[-len(args[1]) :], *args[2:])
        elif name in ("tensor", "as_tensor") and args and isinstance(args[0], Followed):
            return torch.scalar_tensor(args[0], dtype=kwargs.get("dtype"))
        elif name == "max_pool1d":
            options = {key: value for key, value in kwargs.items() if key != "return_indices"}
            return torch.nn.functional.max_pool1d_with_indices(*args, **options)[0]
        elif name in CONVOLUTIONS:
            args, kwargs = (), convolution({**dict(zip(CONVOLUTIONS[name], args)), **kwargs}, "transpose" in name)
        return function(*args, **kwargs)


@contextlib.contextmanager
def unfixed() -> Iterator[None]:
    plain_sqrt = math.sqrt

    def sqrt(number: Any) -> Any:
        return torch.sym_sqrt(number) if isinstance(number, (torch.SymInt, torch.SymFloat)) else plain_sqrt(number)

    heads = mock.patch.object(torch.nn.MultiheadAttention, "forward", attention.forward)
    with mock.patch.object(math, "sqrt", sqrt), heads, Unfixing():
        yield
