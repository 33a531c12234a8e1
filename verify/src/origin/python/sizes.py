"""Smaller sizes for a call that is too large to simulate. Sizes that are equal stay equal, and others stay apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Any

import torch
from calls import Refusal

#: No tensor with more elements is ever made.
MAX_ELEMENTS = 1 << 26
#: Large sizes keep their remainder by this, so that aligned stays aligned and ragged stays ragged.
ALIGNMENT = 64
#: Rows are halved only once they are this many times as long as the other axes.
ROW_PREFERENCE = 16
#: A tensor counts as large if so many of it would exceed the largest.
LARGE_SHARE = 4
#: All tensors together may hold this many times the limit for one.
TOTAL_OVER_LARGEST = 4

FILLERS = {"empty", "zeros", "ones", "rand", "randn", "randperm", "eye", "new_empty", "new_zeros", "new_ones"}
SIZED = FILLERS | {"arange", "view", "reshape", "expand"}
#: These take values too, so only a shape in brackets is one.
SHAPED = {"full", "new_full", "randint", "normal"}

Shape = tuple[int, ...]
Layout = list[tuple[Shape, int]]


@dataclass(frozen=True)
class Sizes:
    smaller: dict[int, int] = field(default_factory=dict)
    #: The sizes that are also replaced among the constructor's and the call's own numbers.
    arguments: frozenset[int] = frozenset()
    #: Whether indices stay below every size that they were below, and not only the one that they reached.
    tight_indices: bool = False
    #: In place of `smaller`: whole shapes that are replaced, in which equal sizes may part.
    shapes: dict[Shape, Shape] = field(default_factory=dict)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Sizes:
        shapes = {tuple(full): tuple(small) for full, small in saved.get("shapes", ())}
        return cls(dict(saved["smaller"]), frozenset(saved["arguments"]), saved["tight_indices"], shapes)

    def to_json(self) -> dict[str, Any]:
        smaller, arguments = sorted(self.smaller.items()), sorted(self.arguments)
        shapes = {"shapes": sorted(self.shapes.items())} if self.shapes else {}
        return {"smaller": smaller, "arguments": arguments, "tight_indices": self.tight_indices, **shapes}

    def changes(self) -> list[tuple[int, int]]:
        """Each size that is reduced somewhere, with what it becomes there."""
        pairs = (pair for full, small in self.shapes.items() for pair in zip(full, small) if pair[0] != pair[1])
        return [*self.smaller.items(), *pairs]

    def shape(self, full: Sequence[Any]) -> list[Any]:
        is_plain = all(type(size) is int for size in full)
        return list(self.shapes.get(tuple(full), ()) if is_plain else ()) or [self.of(size) for size in full]

    def of(self, size: Any) -> Any:
        return self.smaller.get(size, size) if type(size) is int else size

    def argument(self, value: Any) -> Any:
        return self.of(value) if type(value) is int and value in self.arguments else value

    def bound(self, low: int, high: int, dtype: Any) -> int:
        """The upper end for integers that may be indices."""
        if low < -1 or dtype not in (None, torch.int32, torch.int64):
            return high
        above = [small for size, small in self.changes() if size == high or (size > high and self.tight_indices)]
        return max(low + 1, min([high, *above]))


class Resizing(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Has the file's own generators make their tensors at the smaller sizes."""

    def __init__(self, sizes: Sizes, with_values: bool) -> None:
        super().__init__()
        self.sizes, self.with_values = sizes, with_values

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, args, kwargs = getattr(function, "__name__", ""), list(args), dict(kwargs or {})
        if name in SIZED or name in SHAPED:
            args = [self.shape(own) if isinstance(own, (list, tuple)) else own for own in args]
            loose = [at for at, own in enumerate(args) if type(own) is int and name in SIZED]
            for at, size in zip(loose, self.sizes.shape([args[at] for at in loose])):
                args[at] = size
            kwargs.update({key: self.shape(kwargs[key]) for key in ("size", "n", "end") if key in kwargs})
        if name in ("randint", "randint_like"):
            ends = [at for at, own in enumerate(args) if type(own) is int]
            holder, key = (kwargs, "high") if "high" in kwargs else (args, ends.pop())
            low = args[ends[0]] if ends else kwargs.get("low", 0)
            holder[key] = self.sizes.bound(low, holder[key], kwargs.get("dtype"))
        if self.with_values and (name in FILLERS or name in SHAPED):
            shapes = [own for own in (kwargs.get("size"), *args) if isinstance(own, (list, tuple))]
            shape = shapes[0] if shapes else [own for own in args if type(own) is int]
            if math.prod(shape) > MAX_ELEMENTS:
                raise Refusal(f"a tensor of shape {list(shape)} is over the limit, and cannot be made smaller")
        return function(*args, **kwargs)

    def shape(self, value: Any) -> Any:
        return tuple(self.sizes.shape(value)) if isinstance(value, (list, tuple)) else self.sizes.shape([value])[0]


def halves(size: int) -> Iterator[int]:
    """The sizes that could stand for this one, from about half of it down."""
    for step in (ALIGNMENT, 2) if size >= 2 * ALIGNMENT else (2,):
        found = range(size // 2 + (size - size // 2) % step, max(1, size // 8), -step)[:32]
        # The roundest comes first, since sizes are so often split into groups.
        yield from sorted(found, key=lambda own: -math.gcd(own, size, ALIGNMENT))


def elements(layout: Layout) -> list[int]:
    return [math.prod(shape) for shape, _ in layout]


class Reducer:
    """Halves one size at a time, and keeps each step after which the code still runs."""

    def __init__(self, measure: Callable[[Sizes], Layout], limit: int, buffer_bytes: int) -> None:
        """`measure` gives the shape and the element size of each input and output, or raises."""
        self.measure, self.limit = measure, limit
        self.full = measure(Sizes())
        self.all_sizes = {size for shape, _ in self.full for size in shape}
        largest = max(elements(self.full))
        rows = [(shape[-1], width) for shape, width in self.full if shape and LARGE_SHARE * math.prod(shape) > largest]
        self.rows = {size for size, _ in rows}
        self.least = {size: buffer_bytes // width + 1 for size, width in rows if size * width > buffer_bytes}
        alike = [(a, b) for (a, _), (b, _) in combinations(self.full, 2) if len(a) == len(b)]
        self.ordered = {(min(pair), max(pair)) for a, b in alike for pair in zip(a, b) if pair[0] != pair[1]}

    def reduce(self, kept: frozenset[int] = frozenset(), may_change_arguments: bool = True) -> Sizes:
        sizes, layout = Sizes(), self.full
        while max(elements(layout)) > self.limit or sum(elements(layout)) > TOTAL_OVER_LARGEST * self.limit:
            step = next(self.steps(sizes, layout, kept, may_change_arguments), None)
            if step is None:
                break
            sizes, layout = step
        if max(elements(layout)) > MAX_ELEMENTS:
            shape = list(max(layout, key=lambda own: math.prod(own[0]))[0])
            raise Refusal(f"the code fixes a shape of {shape}, and the limit is {MAX_ELEMENTS} elements a tensor")
        return sizes

    def steps(
        self, sizes: Sizes, layout: Layout, kept: frozenset[int], may_change_arguments: bool
    ) -> Iterator[tuple[Sizes, Layout]]:
        counts = elements(layout)
        shapes = [shape for (shape, _), count in zip(self.full, counts) if LARGE_SHARE * count > max(counts)]
        large = {size for shape in shapes for size in shape}

        def urgency(size: int) -> tuple[float, int]:
            return sizes.of(size) / (ROW_PREFERENCE if size in self.rows else 1), size

        # An index tensor should stay the shorter one, but most sizes on like axes have nothing to do with each other.
        for ordered, size in product((self.ordered, set()), sorted(large - kept, key=urgency, reverse=True)):
            smaller = self.halved(sizes, size, ordered)
            options = [smaller, replace(smaller, arguments=sizes.arguments | {size})] if smaller else []
            for option in options[: 1 + may_change_arguments]:
                try:
                    measured = self.measure(option)
                except Exception:  # noqa: BLE001 - whatever the code raises, it cannot take these sizes
                    continue
                if len(measured) == len(layout) and sum(elements(measured)) < sum(counts):
                    yield option, measured

    def halved(self, sizes: Sizes, size: int, ordered: set[tuple[int, int]]) -> Sizes | None:
        # A new size is none of the old ones, so that one read from a tensor's shape is not reduced twice.
        taken = self.all_sizes | set(sizes.smaller.values())
        now, least = sizes.of(size), self.least.get(size, 2)
        just_long_enough = least + (now - least) % ALIGNMENT
        for half in (*halves(now), just_long_enough) if size in self.least else halves(now):
            smaller = replace(sizes, smaller={**sizes.smaller, size: half})
            in_order = all(smaller.of(low) < smaller.of(high) for low, high in ordered if high == size)
            if least <= half < now and half not in taken and in_order:
                return smaller
        return None
