"""Exports a call at its own sizes, and finds smaller ones at which it is still the same computation."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from axes import Axes
from calls import Call, Refusal
from graph import Graph, export
from sizes import MAX_ELEMENTS, Layout, Reducer, Sizes, elements
from sources import ModelFile, TaskCase
from torch._subclasses.fake_tensor import FakeTensorMode
from work import Work, measure

Source = ModelFile | TaskCase


class Examiner:
    def __init__(self, limit: int, buffer_bytes: int) -> None:
        self.limit, self.buffer_bytes = limit, buffer_bytes
        self.fakes = FakeTensorMode(allow_non_fake_inputs=True)
        #: Graphs that are known not to depend on their numbers' values.
        self.settled: set[str] = set()

    def hollow(self, source: Source, sizes: Sizes) -> Call:
        """The call with tensors that have no elements, unless its generators need to read some."""
        with contextlib.suppress(Exception), self.fakes:
            return source.call(sizes, with_values=False)
        return source.call(sizes, with_values=True)

    def examine(self, source: Source) -> tuple[Graph, Sizes]:
        full = self.hollow(source, Sizes())
        if not full.tensors():
            raise Refusal("none of its inputs is a tensor")
        work = self.try_measure(full)
        numbers = full.numbers()
        followed = set(numbers) if float in map(type, numbers.values()) else set()
        graph = self.try_export(full, followed) if followed else None
        if graph is None:
            followed = self.followable(full)
            graph = export(full, followed, self.fakes)

        axes = Axes(full, graph, work) if work and work.depths else None
        plans = self.plans_by_axis(source, graph, axes) if axes else self.plans_by_size(source, graph, False)
        sizes = next(plans)
        is_plain = not sizes.arguments and not graph.fixed_sizes() & sizes.smaller.keys()
        is_known = is_plain and (graph.structure() in self.settled or not (followed or sizes.changes()))
        if not is_known and not self.agrees(graph, self.hollow(source, sizes), followed):
            if followed and not self.agrees(graph, full, followed):
                followed = self.followable(full)
                graph, plans = export(full, followed, self.fakes), chain([sizes], plans)
            sizes = next(
                own for own in plans if own == Sizes() or self.agrees(graph, self.hollow(source, own), followed)
            )
        self.settled.add(graph.structure())
        graph.tie(axes.ties() if axes else {})
        return graph, sizes

    def plans_by_size(self, source: Source, graph: Graph, with_computed: bool) -> Iterator[Sizes]:
        """Each is more cautious: the second leaves alone the sizes that the code has built in, and the last all."""
        kept = set[int]()

        def layout(sizes: Sizes) -> Layout:
            work = measure(self.hollow(source, sizes))
            if with_computed and sizes == Sizes():
                kept.update(work.structural_sizes())
            return work.inputs + (work.computed if with_computed else work.outputs)

        reducer = Reducer(layout, self.limit, self.buffer_bytes)
        yield reducer.reduce(frozenset(kept))
        yield reducer.reduce(graph.fixed_sizes() | kept, may_change_arguments=False)
        yield reducer.reduce(frozenset(reducer.all_sizes))

    def plans_by_axis(self, source: Source, graph: Graph, axes: Axes) -> Iterator[Sizes]:
        """Going by size changes the constructor's arguments too, and so gets further with some modules."""
        by_axis, by_size = axes.reduce(self.limit), self.plans_by_size(source, graph, True)
        excess = self.excess(source, by_axis)
        if excess == math.inf:
            yield from by_size
            return
        with contextlib.suppress(Refusal):
            if excess and self.excess(source, first := next(by_size)) < excess:
                yield first
        yield by_axis
        yield from self.plans_by_size(source, graph, True)

    def excess(self, source: Source, sizes: Sizes) -> float:
        """Infinite if the code cannot be run at these sizes."""
        with contextlib.suppress(Exception):
            work = measure(self.hollow(source, sizes))
            if max(elements(work.inputs + work.computed)) <= MAX_ELEMENTS:
                return work.excess(self.limit)
        return math.inf

    @staticmethod
    def try_measure(call: Call) -> Work | None:
        """The export explains a failure better, but for a refusal, which it would be slow to reach."""
        try:
            return measure(call)
        except Refusal:
            raise
        except Exception:  # noqa: BLE001
            return None

    def followable(self, call: Call) -> set[str]:
        """The floats that reach the graph only through arithmetic, and not through `math.sqrt` or the like."""
        floats = [name for name, value in call.numbers().items() if type(value) is float]
        graphs = {name: self.try_export(call, {name}) for name in floats}
        return {name for name, graph in graphs.items() if graph and self.agrees(graph, call, {name})}

    def agrees(self, graph: Graph, call: Call, followed: set[str]) -> bool:
        again = self.try_export(call, followed, graph)
        return again is not None and again.structure() == graph.structure()

    def try_export(self, call: Call, followed: set[str], earlier: Any = None) -> Graph | None:
        with contextlib.suppress(Exception):
            return export(call, followed, self.fakes, earlier)
        return None
