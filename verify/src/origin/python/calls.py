"""One call of the user's code, with a name for each tensor and number that goes into it."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch


class Refusal(Exception):
    """What is wrong with the user's files, in words for the user."""


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (list, tuple, dict)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(f"{name}_{key}", item)
    else:
        yield name, value


def rebuilt(name: str, value: Any, change: Callable[[str, Any], Any]) -> Any:
    """The same lists and dictionaries around changed leaves."""
    if isinstance(value, dict):
        return {key: rebuilt(f"{name}_{key}", item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [rebuilt(f"{name}_{index}", item, change) for index, item in enumerate(value)]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return change(name, value)


def state_of(module: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """Where a module keeps its own tensors and numbers."""
    is_builtin = type(module).__module__.startswith("torch.")
    # In training a norm only writes its running statistics, and they are no part of the operator.
    keeps_statistics = is_builtin and module.training and getattr(module, "track_running_stats", False)
    for holder in (module._parameters, module._buffers, vars(module)):
        for key, value in holder.items():
            if isinstance(value, torch.Tensor):
                if not (keeps_statistics and holder is module._buffers):
                    yield holder, key
            elif key.startswith("_") or (is_builtin and key in ("p", "dropout")):
                continue
            elif type(value) is float or (type(value) is int and not is_builtin):
                yield holder, key


class Call:
    def __init__(self, function: Any, positional: list[Any], named: Mapping[str, Any]) -> None:
        self.function = function
        is_module = isinstance(function, torch.nn.Module)
        self.modules: dict[str, Any] = dict(function.named_modules()) if is_module else {}
        self.signature = inspect.signature(function.forward if is_module else function)
        try:
            bound = self.signature.bind(*positional, **named)
        except TypeError as misfit:
            raise Refusal(f"the inputs do not fit the signature {self.signature}: {misfit}") from None
        bound.apply_defaults()
        self.arguments = dict(bound.arguments)
        self.values = dict(leaf for name, value in self.arguments.items() for leaf in leaves(name, value))

        places = [(path, *place) for path, module in self.modules.items() for place in state_of(module)]
        uses = Counter([*self.values, *(key for _, _, key in places)])
        self.state = {
            key if uses[key] == 1 and key.isidentifier() else f"{path or 'self'}.{key}": (holder, key)
            for path, holder, key in places
        }
        self.values.update({name: holder[key] for name, (holder, key) in self.state.items()})

    def tensors(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if isinstance(value, torch.Tensor)}

    def numbers(self) -> dict[str, float]:
        return {name: value for name, value in self.values.items() if type(value) in (int, float)}

    def invoke(self, given: Mapping[str, Any]) -> list[Any]:
        """The tensors that the code returns when `given` replaces the values of the same names."""
        values = {**self.values, **given}
        arguments = {name: rebuilt(name, own, lambda leaf, _: values[leaf]) for name, own in self.arguments.items()}
        bound = inspect.BoundArguments(self.signature, arguments)
        before = [(own, dict(own)) for module in self.modules.values() for own in (module._buffers, vars(module))]
        try:
            for name, (holder, key) in self.state.items():
                holder[key] = values[name]
            for module in self.modules.values():
                self.detach_statistics(module, values)
            result = self.function(*bound.args, **bound.kwargs)
            for name, (holder, key) in self.state.items():
                # `self.average = ...` changes a buffer just as `self.average.copy_(...)` does.
                if isinstance(values[name], torch.Tensor) and holder[key] is not values[name]:
                    values[name].copy_(holder[key])
        finally:
            for holder, contents in before:
                holder.update(contents)
            for name, (holder, key) in self.state.items():
                holder[key] = self.values[name]
        returned = [value for _, value in leaves("", result) if value is not None]
        for value in returned:
            if not isinstance(value, torch.Tensor):
                raise Refusal(f"it returns a {type(value).__name__}, and an operator returns only tensors")
        return returned

    @staticmethod
    def detach_statistics(module: Any, values: Mapping[str, Any]) -> None:
        """Takes out the buffers that `state_of` leaves out, for the length of one call."""
        for key, buffer in module._buffers.items():
            if buffer is not None and not any(buffer is value for value in values.values()):
                module._buffers[key] = None
