"""What a call costs to simulate, found by running it on tensors without elements."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from calls import Call, Refusal, leaves
from sizes import Layout, Shape, elements
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

#: Far more than a spec can hold. Exporting so many would take minutes.
MAX_OPERATIONS = 10_000
#: The inputs and all intermediate tensors together may hold this many times the limit for one.
TOTAL_OVER_LARGEST = 6
#: So many multiply-accumulates are allowed for each element of that limit.
PRODUCTS_PER_ELEMENT = 128
#: A norm over fewer elements magnifies rounding errors.
LEAST_GROUP = 4

#: Each with the place of its left factor among its arguments.
PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "_int_mm": 0, "addmm": 1, "baddbmm": 1, "addbmm": 1, "addmv": 1}
#: The place of that flag among a convolution's arguments.
IS_TRANSPOSED = 6


def described(tensors: list[Any]) -> Layout:
    """A size that depends on the data counts as 1."""
    return [(tuple(size if type(size) is int else 1 for size in own.shape), own.element_size()) for own in tensors]


@dataclass
class Work:
    inputs: Layout
    outputs: Layout = field(default_factory=list)
    #: Every tensor that is computed, and is not only a view.
    computed: Layout = field(default_factory=list)
    #: The length of each product's and each convolution's sums.
    depths: list[int] = field(default_factory=list)
    multiplications: int = 0
    kernel_sizes: set[int] = field(default_factory=set)
    #: How many axes of size 1 and how many tiny groups there are. A computation with more has lost something.
    degeneracy: int = 0

    def structural_sizes(self) -> set[int]:
        """Those of kernels, and those that no input has, such as a count of heads."""
        given, computed = ({size for shape, _ in layout for size in shape} for layout in (self.inputs, self.computed))
        return self.kernel_sizes | (computed - given)

    def excess(self, limit: int) -> float:
        """0 if it is small enough."""
        counts = elements(self.inputs + self.computed)
        shares = [*counts, sum(counts) / TOTAL_OVER_LARGEST, self.multiplications / PRODUCTS_PER_ELEMENT]
        return sum(max(0.0, share / limit - 1) for share in shares)


class Meter(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, work: Work) -> None:
        super().__init__()
        self.work, self.operations = work, 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, work, name = function(*args, **(kwargs or {})), self.work, function.__name__.partition(".")[0]
        made = described([own for _, own in leaves("", result) if isinstance(own, torch.Tensor)])
        self.operations += bool(made)
        if self.operations > MAX_OPERATIONS:
            raise Refusal(f"it runs over {MAX_OPERATIONS} operations, which no spec holds: write its loops as tensors")
        if not made or getattr(function, "is_view", False) or name == "_unsafe_view":
            return result
        work.computed.append(made[0])
        work.degeneracy += made[0][0].count(1)
        if name in PRODUCTS:
            self.note_sums(made[0][0], described([args[PRODUCTS[name]]])[0][0][-1])
        elif name == "convolution":
            (narrow, _), (kernels, _) = described([args[0] if args[IS_TRANSPOSED] else result, args[1]])
            self.note_sums(narrow, math.prod(kernels[1:]))
            work.kernel_sizes.update(kernels[2:])
        elif name == "native_group_norm":
            _, channels, places, groups, _ = args[3:]
            work.degeneracy += channels // groups * places < LEAST_GROUP
        elif name.startswith("_adaptive_avg_pool"):
            if any(size % count for size, count in zip(args[0].shape[::-1], args[1][::-1])):
                raise Refusal(f"adaptive pooling to {args[1]} needs sizes that are multiples of that")
        return result

    def note_sums(self, shape: Shape, depth: int) -> None:
        self.work.depths.append(depth)
        self.work.multiplications += math.prod(shape) * depth


def measure(call: Call, shapes: Mapping[str, Shape] | None = None) -> Work:
    """`shapes` replace those of the call's tensors. It raises whatever the code raises."""
    # The plain form of attention shows its products and its scores.
    with FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv()), sdpa_kernel(SDPBackend.MATH):
        tensors = call.tensors().items()
        inputs = {name: torch.empty(shapes[name] if shapes else own.shape, dtype=own.dtype) for name, own in tensors}
        work = Work(described(list(inputs.values())))
        with Meter(work):
            work.outputs = described(call.invoke(inputs))
    return work
