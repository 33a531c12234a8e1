"""Works with `cannbot mcp` as a host's model would, through the official client: mcp_client.py CANNBOT FAULTS."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client

SPEC = """
name: gate
dtypes: [float16]
inputs: {x: "T[...]"}
outputs: {y: T}
compute: y = x * sigmoid(x)
cases: [{x: [4, 256]}]
"""
ENDLESS = """#include <cstdio>
int main() { std::fclose(std::fopen("started", "w")); for (volatile int i = 0;; i = 0) {} }
"""


def text_of(result):
    return "\n".join(block.text for block in result.content)


async def until(holds):
    while not holds():
        await asyncio.sleep(0.05)


def is_simulating():
    """Whether a simulated program is at work in this folder."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if b"program.so" in (process / "cmdline").read_bytes() and (process / "cwd").resolve() == Path.cwd():
                return True
        except OSError:
            continue
    return False


async def a_spec_passes_with_progress(session):
    news = []

    async def on_progress(progress, total, message):
        news.append((progress, message))

    result = await session.call_tool("run", {"spec": SPEC}, progress_callback=on_progress)
    assert not result.is_error and result.structured_content["verdict"] == "PASS", text_of(result)
    assert result.structured_content["dir"] == "ops/gate" and "PASS  gate:" in text_of(result)
    assert "Verify" in [message for _, message in news] and news == sorted(news), news


async def an_export_is_written_and_not_run(session):
    result = await session.call_tool("export", {"kind": "torch", "dir": "ops/gate"})
    assert [result.structured_content[key] for key in ("checked", "missing")] == ["written", []], text_of(result)
    assert Path("ops/gate/export/torch/setup.py").exists()


async def an_edit_is_judged_as_a_models(session):
    edit = {"path": "ops/gate/gate_kernel.asc", "old": "TPipe pipe;", "new": 'TPipe pipe;\n    asm("");'}
    assert not (await session.call_tool("edit_file", edit)).is_error
    result = await session.call_tool("verify", {"dir": "ops/gate"})
    assert [finding["rule"] for finding in result.structured_content["findings"]] == ["forbidden-code"], text_of(result)


async def no_other_file_carries_a_models_code(session):
    await session.call_tool("run", {"spec": SPEC, "force": True})
    table = Path("ops/gate/gate_tuning.h").read_text()
    for path, content, tool, rule in [
        ("gate_tuning.h", table + "#define Save(path) Save(path)\n", "tune", "frozen-file-changed"),
        ("gate_tuning.h", table, "resume", None),
        ("kernel_operator.h", "#include_next <kernel_operator.h>\n", "verify", "forbidden-include"),
    ]:
        await session.call_tool("write_file", {"path": f"ops/gate/{path}", "content": content})
        result = await session.call_tool(tool, {"dir": "ops/gate"})
        assert [own["rule"] for own in result.structured_content["findings"]] == [rule] * bool(rule), text_of(result)
    loose = await session.call_tool("run", {"spec": SPEC.replace("gate", "loose") + "tolerance: 0.9"})
    assert loose.structured_content["verdict"] == "PASS_WITH_NOTES", text_of(loose)
    python = SPEC.replace("compute: y = x * sigmoid(x)", 'reference: "import os\\ndef reference(x): return x"')
    assert "`os` is not allowed" in text_of(await session.call_tool("run", {"spec": python, "skeleton": True}))


async def a_faulty_kernel_gets_its_finding(session):
    shutil.copytree(sys.argv[2], "faults")
    result = await session.call_tool("sim", {"path": "faults/compute_before_copy_lands.asc"})
    finding = result.structured_content["findings"][0]
    assert not result.is_error and (finding["rule"], finding["line"]) == ("pipe-race", 22), text_of(result)
    assert "22 |" in text_of(result) and "FAIL" in text_of(result), text_of(result)


async def nothing_leaves_the_project(session):
    os.symlink("../outside", "link")
    for tool, arguments, says in [
        ("review", {"path": "../outside/k.asc"}, "outside"),
        ("read_file", {"path": "link/k.asc"}, "outside"),
        ("run", {"path": str(Path("../outside/spec.yaml").resolve())}, "outside"),
        ("perf", {"profile": "link"}, "outside"),
        ("read_file", {"path": "cannbot.yaml"}, "not open"),
        ("write_file", {"path": "ops/gate/.cannbot/state.json", "content": ""}, "not open"),
        ("write_file", {"path": "ops/gate/build.sh", "content": ""}, "read-only"),
        ("verify", {"dir": "--help"}, "not a folder"),
        ("run", {"request": "--force"}, "ERROR"),
        ("run", {"request": "abs", "spec": SPEC}, "exactly one"),
        ("verify", {"folder": "ops/gate"}, "unknown field"),
    ]:
        result = await session.call_tool(tool, arguments)
        assert result.is_error and says in text_of(result), (tool, text_of(result))
    await session.call_tool("write_file", {"path": "peek.cpp", "content": '#include "../outside/k.asc"\nint main() {}'})
    result = await session.call_tool("sim", {"path": "peek.cpp"})
    assert "withheld" in text_of(result) and "a_secret" not in repr(result), text_of(result)


async def a_cancelled_call_stops_its_work(session):
    await session.call_tool("write_file", {"path": "endless.cpp", "content": ENDLESS})
    call = asyncio.create_task(session.call_tool("sim", {"path": "endless.cpp"}))
    await until(lambda: Path("started").exists() or call.done())
    assert is_simulating()
    assert "Unified Buffer" in text_of(await session.call_tool("explain", {"code": "ub-overflow"}))
    call.cancel()
    # Left alone, the program would run for a minute.
    await asyncio.wait_for(until(lambda: not is_simulating()), 45)


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = {tool.name: tool for tool in (await session.list_tools()).tools}
        assert len(tools) == 17 and "spec" in tools["run"].input_schema["properties"], list(tools)
        for tool, arguments, says in [
            ("doctor", {}, "kernels will run"),
            ("list_operators", {"name": "softmax"}, "compute:"),
            ("search_docs", {"query": "双缓冲"}, "buffer"),
            ("load_skill", {"name": "ascendc-npu-arch"}, "Ascend910B2"),
        ]:
            assert says in text_of(await session.call_tool(tool, arguments)), tool
        await a_spec_passes_with_progress(session)
        await an_export_is_written_and_not_run(session)
        await an_edit_is_judged_as_a_models(session)
        await no_other_file_carries_a_models_code(session)
        await a_faulty_kernel_gets_its_finding(session)
        await nothing_leaves_the_project(session)
        await a_cancelled_call_stops_its_work(session)


asyncio.run(main())
