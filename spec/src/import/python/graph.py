"""Exports one call with torch.export, and dumps its graph as it is. spec/src/import gives it a meaning."""

from __future__ import annotations

import contextlib
import json
import operator
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import sympy
import torch
from calls import Call
from scalars import Followed, Ledger, Whole
from torch.fx.experimental import proxy_tensor
from unfixing import example, unfixed

MAX_CONSTANT_ELEMENTS = 16
NOT_THE_USERS = {"torch", "sympy", "calls", "graph", "scalars", "unfixing", "contextlib", "unittest"}


def name_locals(frame: Any, event: str, _: Any) -> Any:
    """A trace function, which marks each node with the variable that holds it when a function of the user's returns."""
    if frame.f_globals.get("__name__", "torch").partition(".")[0] in NOT_THE_USERS:
        return None
    for name, value in list(frame.f_locals.items()) if event == "return" else ():
        if isinstance(value, torch.Tensor):
            # Names are a courtesy, and this is not a public interface.
            with contextlib.suppress(Exception):
                node = proxy_tensor.get_proxy_slot(value, proxy_tensor.get_proxy_mode().tracer).proxy.node
                node.meta["custom"] = {"variable": name, **node.meta.get("custom", {})}
    return name_locals


def export(call: Call, followed: Collection[str], fakes: Any, earlier: Graph | None = None) -> Graph:
    """After an `earlier` export the numbers get other values, which shows whether any was written into the graph."""
    ledger, numbers = Ledger(salt=earlier is not None), dict[str, Any]()
    for name, value in call.numbers().items():
        if name in followed and isinstance(value, float):
            numbers[name] = ledger.follow(value, name)
        elif name in followed:
            numbers[name] = whole = Whole(value + (earlier is not None and name in earlier.ledger.absorbed))
            whole.exact, whole.text = int(value), name
    with fakes:
        inputs = {name: torch.empty(own.shape, dtype=own.dtype) for name, own in call.tensors().items()}

    class Exported(torch.nn.Module):  # type: ignore[misc]
        def forward(self, tensors: list[Any]) -> list[Any]:
            sys.settrace(name_locals)
            try:
                with unfixed():
                    return call.invoke({**dict(zip(inputs, tensors)), **numbers})
            finally:
                sys.settrace(None)

    free = [dict.fromkeys(range(own.dim()), torch.export.Dim.AUTO) for own in inputs.values()]
    program = torch.export.export(Exported(), (list(inputs.values()),), dynamic_shapes=(free,), strict=False)
    schemas = [getattr(node.target, "_schema", None) for node in program.graph.nodes]
    if any(schema and schema.is_mutable and schema.name != "aten::detach_" for schema in schemas):
        program = program.run_decompositions({})
    return Graph(program, list(inputs), ledger, call.numbers())


class Graph:
    def __init__(self, program: Any, inputs: list[str], ledger: Ledger, numbers: dict[str, float]) -> None:
        self.ledger, self.numbers = ledger, numbers
        self.nodes: list[dict[str, Any]] = []
        self.indices: dict[Any, int] = {}
        signature = program.graph_signature
        self.inputs = dict(zip(signature.user_inputs, inputs))
        self.constants = {own.arg.name: program.constants.get(own.target) for own in signature.input_specs}
        *nodes, last = program.graph.nodes
        live = set(last.all_input_nodes)
        for node in reversed(nodes):
            live.update(node.all_input_nodes if node in live else ())
        for node in nodes:
            if node in live or node.name in self.inputs:
                self.indices[node] = self.add({**self.operation(node), **self.facts(node)})
        results = [(own.target, self.indices[node]) for own, node in zip(signature.output_specs, last.args[0])]
        self.returned = [index for target, index in results if target is None]
        self.changed = {self.inputs.get(target, target): index for target, index in results if target is not None}

    def add(self, node: dict[str, Any]) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def operation(self, node: Any) -> dict[str, Any]:
        if node.name in self.inputs:
            return {"op": "input", "args": {"name": self.inputs[node.name]}}
        if node.op == "placeholder":
            tensor = self.constants[node.name]
            is_small = isinstance(tensor, torch.Tensor) and tensor.numel() <= MAX_CONSTANT_ELEMENTS
            return {"op": "constant", "args": {"values": self.value(tensor.flatten().tolist() if is_small else None)}}
        schema = getattr(node.target, "_schema", None)
        if schema is None:
            name, given = getattr(node.target, "__name__", str(node.target)), dict(zip(("self", "other"), node.args))
            name = name if node.target is operator.getitem else f"python.{name}"
        else:
            name = schema.name.removeprefix("aten::")
            given = {own.name: own.default_value for own in schema.arguments}
            given.update(zip(given, node.args), **node.kwargs)
        return {"op": name, "args": {key: self.value(value) for key, value in given.items()}}

    @staticmethod
    def facts(node: Any) -> dict[str, Any]:
        facts, value = {"variable": node.meta.get("custom", {}).get("variable")}, node.meta.get("val")
        if isinstance(value, torch.Tensor):
            shape = [example(size) for size in value.shape]
            labels = [sympy.Integer(size) if isinstance(size, int) else size.node.expr for size in value.shape]
            facts["tensor"] = {"dtype": str(value.dtype).removeprefix("torch."), "shape": shape, "labels": labels}
        facts["is_list"] = isinstance(value, (list, tuple))
        return facts

    def value(self, value: Any) -> Any:
        if isinstance(value, torch.fx.Node):
            return {"node": self.indices[value]}
        if isinstance(value, (list, tuple)):
            return [self.value(item) for item in value]
        if isinstance(value, float):
            value = self.ledger.marked.get(float(value), value)
        if isinstance(value, (Followed, Whole)):
            return {"node": self.number(value)}
        if isinstance(value, float):
            return {"real": repr(value)}
        return value if value is None or isinstance(value, (int, str)) else str(value).removeprefix("torch.")

    def number(self, number: Followed | Whole) -> int:
        if number.text not in self.indices:
            node: dict[str, Any] = {"op": "number", "args": {"name": number.text}}
            if isinstance(number, Followed) and number.operation:
                operands = [self.value(operand) for operand in number.operands]
                node = {"op": f"python.{number.operation}", "args": dict(zip(("self", "other"), operands))}
            self.indices[number.text] = self.add({**node, "value": {"real": repr(float(number.exact))}})
        return self.indices[number.text]

    def structure(self) -> str:
        """What is computed, whatever the sizes and the numbers' values."""
        return json.dumps([[(node["op"], node["args"]) for node in self.nodes], self.returned, self.changed])

    def input_sizes(self) -> dict[str, list[sympy.Expr]]:
        return {node["args"]["name"]: node["tensor"]["labels"] for node in self.nodes if node["op"] == "input"}

    def tensors(self) -> Iterator[dict[str, Any]]:
        return (node["tensor"] for node in self.nodes if "tensor" in node)

    def fixed_sizes(self) -> frozenset[int]:
        return frozenset(int(size) for sizes in self.input_sizes().values() for size in sizes if size.is_Integer)

    def tie(self, ties: Mapping[sympy.Expr, sympy.Expr]) -> None:
        for tensor in self.tensors():
            tensor["labels"] = [size.xreplace(ties) for size in tensor["labels"]]

    def to_json(self, reduced: Collection[int]) -> dict[str, Any]:
        """A size that could be reduced with no change to the graph is not fixed after all."""
        for tensor in self.tensors():
            sizes = tensor["labels"]
            tensor["labels"] = [f"n{own}" if own.is_Integer and int(own) in reduced else str(own) for own in sizes]
        conditions = self.ledger.conditions
        return {"nodes": self.nodes, "returned": self.returned, "changed": self.changed, "conditions": conditions}
