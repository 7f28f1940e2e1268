"""Each command's own time through the command line, the library and MCP, against mocks that answer at once."""

import asyncio
import os
import shutil
import time
from statistics import median

from mcp import ClientSession, StdioServerParameters, stdio_client
from rig import bench, measure, source, table, tree
from support.any_protocol import answer

import second_opinion as lib

SIZES = {"4 KB": (1, 4000), "100 KB": (20, 5000)}
REPEATS = 7
Q = "Is it sound?"

# The command line, the library call and the MCP tool call that do the same.
CALLS = {
    "ask": (
        ["ask", "--diff", Q],
        lambda: lib.ask(Q, diff=True),
        ("ask", {"question": Q, "diff": True}),
    ),
    "review --fresh": (
        ["review", "--fresh"],
        lambda: lib.review(fresh=True),
        ("review", {"fresh": True}),
    ),
    "review": (["review"], lambda: lib.review(), ("review", {})),  # with nothing new
    "recheck": (
        ["recheck", "last"],
        lambda: lib.recheck("last"),
        ("resume", {"run": "last", "action": "recheck"}),
    ),
    "cross": (
        ["cross", "last"],
        lambda: lib.cross("last"),
        ("resume", {"run": "last", "action": "cross"}),
    ),
    "followup": (
        ["followup", "last", Q],
        lambda: lib.followup("last", Q),
        ("resume", {"run": "last", "action": "followup", "text": Q}),
    ),
    "check": (["check", "-c", Q], lambda: lib.check([Q]), ("check", {"checks": [Q]})),
    "audit": (
        ["audit", Q, "--kind", "claim", "-f", "all.py"],
        lambda: lib.audit(Q, kind="claim", files=["all.py"]),
        ("audit", {"task": Q, "files": ["all.py"]}),
    ),
    "debate": (
        ["debate", Q, "-f", "all.py"],
        lambda: lib.debate(Q, files=["all.py"]),
        ("ask", {"question": Q, "debate": True, "files": ["all.py"]}),
    ),
    "route": (["route"], lambda: lib.route(), ("route", {})),
}


async def _through_each(so, made):
    async def timed(name, call):
        times = []
        for index in range(REPEATS + 1):
            if name in ("recheck", "cross", "followup"):
                lib.review(fresh=True)
                made.repo.write({"fix.py": f"mended_in_attempt = {time.time()} + {index}\n"})
            began = time.perf_counter()
            seconds = await call()
            times.append(seconds or time.perf_counter() - began)
        return round(1000 * median(times[1:]))

    server = StdioServerParameters(
        command=str(so), args=["mcp"], env=dict(os.environ), cwd=made.repo.root
    )
    rows = {}
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        await client.initialize()
        for name, (argv, function, tool) in CALLS.items():

            async def cli(argv=argv):
                done = measure(so, *argv)
                assert done.code in (0, 10, 12), done.err
                return done.seconds

            async def library(function=function):
                function()

            async def mcp(tool=tool):
                result = await client.call_tool(*tool)
                assert not result.is_error, result

            rows[name] = [await timed(name, call) for call in (cli, library, mcp)]
    return rows


def interfaces(so):
    columns = []
    for count, size in SIZES.values():
        with bench() as made:
            made.repo.commit({"all.py": source(count * size)})
            made.repo.write(tree(count, size))
            made.endpoint.script["a"] = lambda request: answer(
                request.text, objects='"reviewed"' in request.text
            )
            columns.append(asyncio.run(_through_each(so, made)))
    header = [f"{way}, {size}" for size in SIZES for way in ("CLI", "Library", "MCP")]
    table(
        ["Milliseconds", *header],
        [[f"`{name}`", *(ms for each in columns for ms in each[name])] for name in CALLS],
    )


def quick(so):
    def row(title, *args):
        times = [measure(so, *args) for _ in range(3 * REPEATS)]
        assert times[0].code in (0, 10), times[0].err
        return [title, f"{1000 * median(each.seconds for each in times):.0f} ms"]

    with bench() as made:
        made.repo.commit(tree(3500, 9000))
        made.repo.write(tree(3, 9200))
        rows = [
            row("`so --help`", "--help"),
            row("`so profiles`", "profiles"),
            row("`so route`, 3,500 files", "route"),
        ]
        first = made.so.state / "runs" / lib.ask(Q).run
        for index in range(9999):
            stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(time.time() - 30 * index))
            shutil.copytree(first, first.with_name(f"{stamp}-{index:08x}"), copy_function=os.link)
        rows += [row("`so runs`, 10,000 stored", "runs"), row("`so ask`, 10,000 stored", "ask", Q)]
    table(["Command", "Time"], rows)
