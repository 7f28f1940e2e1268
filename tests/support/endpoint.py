"""A scripted endpoint on loopback. It answers in the wire format that a request's path names."""

import json
import re
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.wires import writer_for


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    size: int

    @property
    def model(self):
        in_path = re.search("/models?/([^/:]+)", self.path)  # on Bedrock and Vertex
        return self.body.get("model", in_path[1] if in_path else "")

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])


@dataclass
class Answer:
    text: str
    finish: str = "stop"
    model: str = ""
    tools: list = field(default_factory=list)  # the name and the arguments of each call


@dataclass
class Status:
    code: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Takes over the connection: `write(handler)` sends whatever it likes."""

    write: object


HANG = Raw(lambda handler: handler.server.closing.wait())


class Endpoint(ThreadingHTTPServer):
    """`script[model]` is a step, or a list of steps whose last repeats; `script["*"]` serves other models.

    A step is a str, a dict (sent as JSON text), an Answer, a Status, a Raw, or a function from the Request to one.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = {"*": "A scripted answer."}
        self.requests = []
        self.arrived = threading.Condition()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *args):
        if not isinstance(sys.exception(), ConnectionError):  # hanging up is a client's right
            super().handle_error(*args)

    def to(self, model):
        return [request for request in self.requests if request.model == model]

    def wait_for(self, count):
        with self.arrived:
            assert self.arrived.wait_for(lambda: len(self.requests) >= count, 60)

    def step_for(self, request):
        with self.arrived:
            self.requests.append(request)
            self.arrived.notify_all()
            step = self.script.get(request.model, self.script.get("*"))
            if isinstance(step, list):
                step = step.pop(0) if len(step) > 1 else step[0]
        return step(request) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def send(self, code, text, kind="application/json", headers=None):
        data = text if isinstance(text, bytes) else text.encode()
        self.send_response(code)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(data),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.send(
            200,
            json.dumps({"data": [{"id": model} for model in self.server.script if model != "*"]}),
        )

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if len(raw) < int(self.headers["Content-Length"]):
            raise ConnectionAbortedError
        request = Request(self.path, dict(self.headers), json.loads(raw), len(raw))
        with suppress(ConnectionError):
            self.play(request, self.server.step_for(request))

    def play(self, request, step):
        if isinstance(step, Raw):
            self.close_connection = True
            return step.write(self)
        if isinstance(step, Status):
            return self.send(
                step.code, json.dumps({"error": {"message": step.message}}), headers=step.headers
            )
        if not isinstance(step, Answer):
            step = Answer(step if isinstance(step, str) else json.dumps(step))
        return self.send(200, *writer_for(request.path)(request, step))
