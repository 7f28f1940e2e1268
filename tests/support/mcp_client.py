"""Drives the real `so mcp`, with the official client or line by line."""

import asyncio
import json
import os
import subprocess
import threading

from mcp import Client, StdioServerParameters
from support.so import SO


def session(script, *args, **options):
    async def run():
        server = StdioServerParameters(
            command=SO[0], args=[*SO[1:], "mcp", *args], env=dict(os.environ)
        )
        async with asyncio.timeout(90), Client(server, **options) as client:
            return await script(client)

    return asyncio.run(run())


def calls(*requests, args=()):
    async def script(client):
        return [await client.call_tool(name, arguments) for name, arguments in requests]

    return session(script, *args)


class Wire:
    """For what a well-behaved client would not do. It leads a process group, as a host's servers do."""

    def __init__(self, *args):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([*SO, "mcp", *args], **pipes, start_new_session=True)
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "0"},
        }
        self.send("initialize", hello, id=0)
        self.receive()
        self.send("notifications/initialized", {})

    def send(self, method, params, **more):
        self.process.stdin.write(
            json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        )
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())


class Held:
    """An endpoint step that answers once it is released."""

    def __init__(self, reply):
        self.reply, self.released = reply, threading.Event()

    def __call__(self, _):
        self.released.wait(60)
        return self.reply
