"""The user's file, and the calls that it or its cases describe."""

from __future__ import annotations

import importlib.util
import inspect
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from calls import Call, Refusal, leaves, rebuilt
from sizes import Resizing, Sizes

CONVENTION = ("get_inputs", "get_init_inputs")
#: The share of a tensor that holds each infinity, if its range has one.
INFINITE_SHARE = 20


def load(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location("imported_model", path)
    if spec is None or spec.loader is None:
        raise Refusal("it is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def resized(value: Any, sizes: Sizes) -> Any:
    return rebuilt("", value, lambda _, leaf: sizes.argument(leaf))


def construct(kind: type, arguments: Any, sizes: Sizes) -> Any:
    """A default is resized like an argument that is given."""
    positional, named = ([], arguments) if isinstance(arguments, dict) else (list(arguments), {})
    left = list(inspect.signature(kind).parameters.values())[len(positional) :]
    defaults = {own.name: own.default for own in left if type(own.default) is int and own.default in sizes.arguments}
    return kind(*resized(positional, sizes), **resized({**defaults, **named}, sizes))


class ModelFile:
    """A module or a function, with `get_inputs`."""

    def __init__(self, module: Any, stem: str) -> None:
        self.module = module
        self.name, self.subject = self.find_subject(stem)
        if not callable(getattr(module, "get_inputs", None)):
            raise Refusal(f"it has no `get_inputs()`, which returns a list of example arguments for `{self.name}`")

    def find_subject(self, stem: str) -> tuple[str, Any]:
        names = vars(self.module)
        for name in ("Model", "model", stem):
            if callable(names.get(name)):
                return name, names[name]
        own = {name: value for name, value in names.items() if getattr(value, "__module__", "") == self.module.__name__}
        public = {name: value for name, value in own.items() if name not in CONVENTION and not name.startswith("_")}
        modules = [name for name, own in public.items() if inspect.isclass(own) and issubclass(own, torch.nn.Module)]
        found = modules or [name for name, value in public.items() if inspect.isfunction(value)]
        if len(found) == 1:
            return found[0], names[found[0]]
        if found:
            raise Refusal(f"it defines {', '.join(found)}: say which one is meant with `Model = {found[-1]}`")
        raise Refusal("it has no `Model`, and no other module or function to import")

    def call(self, sizes: Sizes, with_values: bool) -> Call:
        with Resizing(sizes, with_values):
            function = self.subject
            if inspect.isclass(function):
                function = construct(function, getattr(self.module, "get_init_inputs", list)(), sizes)
            inputs = resized(self.module.get_inputs(), sizes)
        if isinstance(inputs, dict):
            return Call(function, [], inputs)
        if not isinstance(inputs, (list, tuple, torch.Tensor)):
            raise Refusal(f"`get_inputs()` returns a {type(inputs).__name__}, not a list of arguments")
        return Call(function, [inputs] if isinstance(inputs, torch.Tensor) else list(inputs), {})


class TaskCase:
    """One case of a task: shapes, dtypes and ranges for the function of golden.py."""

    def __init__(self, module: Any, name: str, case: dict[str, Any]) -> None:
        self.name, self.case = name, case
        self.function = getattr(module, name, None)
        self.prepare: Callable[..., Any] | None = getattr(module, "get_input", None)
        if not callable(self.function):
            raise Refusal(f"it has no function `{name}`, which the schema in proto.yaml names")

    def call(self, sizes: Sizes, with_values: bool) -> Call:
        attrs = resized(self.case["attrs"], sizes)
        tensors: dict[str, Any] = {}
        for entry in self.case["inputs"]:
            drawn = [draw(entry, shape, sizes, with_values) for shape in entry["shapes"]]
            tensors[entry["name"]] = drawn if entry["is_list"] else next(iter(drawn), None)
        if self.prepare and with_values:
            tensors = dict(zip(tensors, self.prepare(**tensors, **attrs)))
        parameters = inspect.signature(self.function).parameters  # type: ignore[arg-type]
        if not tensors.keys() <= parameters.keys():
            tensors = dict(zip((name for name in parameters if name not in attrs), tensors.values()))
        if not any(isinstance(value, torch.Tensor) for _, value in leaves("", tensors)):
            raise Refusal("the case has no tensor")
        return Call(self.function, [], {**tensors, **{name: own for name, own in attrs.items() if name in parameters}})


def draw(entry: dict[str, Any], full_shape: list[int], sizes: Sizes, with_values: bool) -> Any:
    """Uniform over the range. One with NaNs means half NaNs, and one with an infinity means both at the ends."""
    shape, dtype = sizes.shape(full_shape), getattr(torch, entry["dtype"])
    low, high = entry["range"] or (0, 1 if dtype.is_floating_point else 100)
    if not with_values:
        return torch.empty(shape, dtype=dtype)
    if dtype == torch.bool:
        return torch.randint(int(low > 0), int(high > 0) + 1, shape).bool()
    if not dtype.is_floating_point:
        return torch.randint(int(low), sizes.bound(int(low), int(high) + 1, dtype), shape, dtype=dtype)
    share = torch.rand(shape, dtype=torch.float64)
    if math.isfinite(low) and math.isfinite(high):
        low, high = max(low, torch.finfo(dtype).min), min(high, torch.finfo(dtype).max)
        return (low + share * (high - low)).to(dtype)
    values = (2 * share - 1).to(dtype)
    if math.isnan(low) or math.isnan(high):
        return values.masked_fill(torch.rand(shape) < 0.5, math.nan)
    count = max(1, values.numel() // INFINITE_SHARE)
    values.view(-1)[:count], values.view(-1)[-count:] = -math.inf, math.inf
    return values
