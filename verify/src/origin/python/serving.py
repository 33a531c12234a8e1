"""Answers a request from the user's file, or says why it cannot."""

from __future__ import annotations

import os
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from answers import answers
from calls import Refusal
from sizes import Sizes
from sources import ModelFile, TaskCase, load

QUOTED_LINES = 6


def explain(failure: BaseException, folders: list[Path]) -> str:
    """The cause, and the last line of the user's own code that led to it."""
    if isinstance(failure, Refusal):
        return str(failure)
    frames = traceback.extract_tb(failure.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent in folders]
    place = [f"  at {Path(frame.filename).name}:{frame.lineno}: {frame.line}" for frame in own[-1:]]
    if "DataDependent" in type(failure).__name__:
        return "\n".join(["its control flow depends on a tensor's values, which torch.export cannot follow", *place])
    cause = "".join(traceback.format_exception_only(type(failure), failure)).replace(f"{folders[0]}{os.sep}", "")
    return "\n".join([*cause.strip().splitlines()[:QUOTED_LINES], *place])


def neighbours(folder: Path) -> list[str]:
    """The modules that were imported from beside the file."""
    found = []
    for name, module in list(sys.modules.items()):
        file, own = vars(module).get("__file__") if module else None, Path(*name.split("."))
        found += [str(path) for path in (own.with_suffix(".py"), own / "__init__.py") if file == str(folder / path)]
    return sorted(found)


def serve(request: dict[str, Any], file: Path, examiner: Any, progress: list[str]) -> dict[str, Any]:
    """`progress` is kept at the case that is under way."""
    module, replies = load(file), []
    for asked in request["calls"]:
        case, reply = asked["case"], dict[str, Any]()
        source = TaskCase(module, request["function"], case) if case else ModelFile(module, file.stem)
        progress[:] = [f"case {case['id']}: "] if case else []
        if examiner:
            graph, sizes = examiner.examine(source)
            reply["graph"] = graph.to_json(sizes.smaller.keys())
        else:
            sizes = Sizes.from_json(asked["sizes"])
        options = [sizes, replace(sizes, tight_indices=True)] if sizes.changes() else [sizes]
        for option in options:
            torch.manual_seed(request["seed"])
            try:
                reply.update(answers=answers(source.call(option, with_values=True), not case), sizes=option.to_json())
                break
            except (IndexError, RuntimeError):
                if option is options[-1]:
                    raise
        replies.append(reply)
    return {"torch": str(torch.__version__), "name": source.name, "calls": replies}
