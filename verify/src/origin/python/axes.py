"""Smaller sizes for a call with products or convolutions, axis by axis.

Its batch, channels and image are often of one size by chance, and must shrink by very different factors.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations

import sympy
from calls import Call
from graph import Graph
from sizes import Shape, Sizes, halves
from work import Work, measure

#: Axes that are summed over, and those of weights, are halved only once they are this many times as long as others.
DEPTH_PREFERENCE = 4
#: A batch is halved as if it were this many times as long.
BATCH_URGENCY = 8
#: A step must leave no more than this share of the excess, or it shrinks an axis for nothing.
WORTHWHILE = 0.95

Values = dict[sympy.Expr, int]
#: Sizes that can only change together, in proportion.
Group = frozenset[sympy.Expr]


class Axes:
    def __init__(self, call: Call, graph: Graph, full: Work) -> None:
        self.call, self.full, self.sizes = call, full, graph.input_sizes()
        self.shapes = {name: tuple(own.shape) for name, own in call.tensors().items()}
        places = [place for name, shape in self.shapes.items() for place in zip(self.sizes[name], shape)]
        alone = {size for size, _ in places if size.is_Symbol}
        #: The sizes that the others follow from.
        self.values: Values = {size: value for size, value in places if size in alone or size.free_symbols - alone}
        self.measured: dict[tuple[int, ...], Work | None] = {}
        self.groups = self.find_groups()

    def shapes_at(self, values: Values) -> dict[str, Shape]:
        known = {size: sympy.Integer(value) for size, value in values.items()}
        return {name: tuple(int(size.xreplace(known)) for size in sizes) for name, sizes in self.sizes.items()}

    def work_at(self, values: Values) -> Work | None:
        key = tuple(values.values())
        if key not in self.measured:
            try:
                self.measured[key] = measure(self.call, self.shapes_at(values))
            except Exception:  # noqa: BLE001 - whatever the code raises, it cannot take these sizes
                self.measured[key] = None
        return self.measured[key]

    def doubled(self, group: Iterable[sympy.Expr]) -> Work | None:
        return self.work_at({**self.values, **{size: 2 * self.values[size] for size in group}})

    def find_groups(self) -> list[Group]:
        """torch.export misses some ties between sizes. They show when the code refuses a size that changes alone."""
        bound, groups = [size for size in self.values if not self.doubled([size])], list[Group]()

        def like(size: sympy.Expr) -> Group:
            return frozenset(other for other in bound if self.values[other] == self.values[size])

        for size in self.values:
            if any(size in group for group in groups):
                continue
            options = (like(size), frozenset(bound)) if size in bound else ()
            group = next((option for option in options if self.doubled(option)), frozenset([size]))
            for part in [*map(like, bound), *(frozenset([other]) for other in bound)]:
                if size not in part and part & group and self.doubled(group - part):
                    group -= part
            bound = [other for other in bound if other not in group]
            groups.append(group)
        return groups

    def least(self, group: Group) -> sympy.Expr:
        return min(group, key=lambda size: (self.values[size], str(size)))

    def ties(self) -> dict[sympy.Expr, sympy.Expr]:
        """The sizes that are a multiple of another, or equal to it."""
        pairs = ((size, self.least(group)) for group in self.groups for size in group)
        ratios = ((size, base, *divmod(self.values[size], self.values[base])) for size, base in pairs)
        return {size: factor * base for size, base, factor, rest in ratios if size != base and not rest}

    def movable(self) -> list[Group]:
        """The generators are told apart only by the shapes that they ask for, so equal shapes stay equal."""
        groups = self.groups
        for a, b in combinations(self.shapes, 2):
            for pair in zip(self.sizes[a], self.sizes[b]) if self.shapes[a] == self.shapes[b] else ():
                joined = frozenset().union(*(group for group in groups if group.intersection(pair)))
                groups = [group for group in (joined, *(own for own in groups if not own & joined)) if group]
        return groups

    def preference(self, group: Group) -> float:
        doubled = self.doubled(group)
        is_summed = doubled is not None and doubled.depths != self.full.depths
        if is_summed or any(group.intersection(self.sizes.get(name, ())) for name in self.call.state):
            return DEPTH_PREFERENCE
        return 1 / BATCH_URGENCY if any(len(own) > 2 and own[0] in group for own in self.sizes.values()) else 1

    def halved(self, values: Values, group: Group) -> tuple[Values, Work] | None:
        """Sizes that differ from all others come first, since they show up axes that are mixed up."""
        now, distinct = values[self.least(group)], len(set(self.shapes.values()))
        for half in sorted(halves(now), key=lambda own: (3 * own < now, own in values.values())):
            if half >= now or any(values[size] * half % now for size in group):
                continue
            smaller = {**values, **{size: values[size] * half // now for size in group}}
            stay_equal = len(set(zip(self.shapes.values(), self.shapes_at(smaller).values()))) == distinct
            work = self.work_at(smaller) if stay_equal else None
            if work and work.degeneracy <= self.full.degeneracy:
                return smaller, work
        return None

    def reduce(self, limit: int) -> Sizes:
        values, excess = self.values, self.full.excess(limit)
        preferences = {group: self.preference(group) for group in self.movable()}
        while excess:
            urgent = sorted(preferences, key=lambda own: -max(values[size] for size in own) / preferences[own])
            steps = filter(None, (self.halved(values, group) for group in urgent))
            step = next((own for own in steps if own[1].excess(limit) <= WORTHWHILE * excess), None)
            if step is None:
                break
            values, excess = step[0], step[1].excess(limit)
        pairs = ((self.shapes[name], shape) for name, shape in self.shapes_at(values).items())
        return Sizes(shapes={full: small for full, small in pairs if full != small})
