"""A scripted OpenAI-compatible server on the loopback interface.

    with ModelServer("first reply", call("search", query="x"), error(500)) as server:
        ChatClient(server.spec()).complete(...)
        assert server.requests[0]["messages"] == ...

Scripted answers are given in order. After them, `then` answers every request: it is an answer, or a
function from the request's body to one.
"""

import itertools
import json
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from memory.llm.client import ModelSpec, prompt_tokens
from memory.text.tokens import estimate_tokens

HOLD_SECONDS = 120
_call_numbers = itertools.count(1)


@dataclass
class Answer:
    content: str | None = None
    tool_calls: list = field(default_factory=list)
    finish_reason: str | None = None
    extra: dict = field(default_factory=dict)
    """More fields for the message, such as `reasoning`."""
    usage: dict | None = None
    """Counted from the request and the reply unless given."""
    status: int = 200
    body: dict | bytes | None = None
    """Sent as it is, in place of a completion."""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    hang_up: bool = False
    """Close the connection: at once, or for a stream after its first pieces."""
    hold: threading.Event | None = None
    """Wait for this: before answering, or for a stream after its first pieces."""


def tool_call(name, arguments):
    """`arguments` is an object, or text to be sent as it is."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    function = {"name": name, "arguments": text}
    return {"id": f"call_{next(_call_numbers)}", "type": "function", "function": function}


def call(tool, /, **arguments):
    return Answer(tool_calls=[tool_call(tool, arguments)])


def error(status, message="scripted error", headers=None, **fields):
    headers = {"retry-after-ms": "1"} if headers is None else headers
    return Answer(status=status, body={"error": {"message": message, **fields}}, headers=headers)


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, *answers, then=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers = deque(answers)
        self.then = then or error(400, "The script has no more answers.")
        self.requests = []
        self.request_headers = []
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def spec(self, **fields):
        return ModelSpec(**{"url": self.url, "model": "scripted", **fields})

    def script(self, *answers):
        self.answers.extend(answers)

    def answer(self, request, headers):
        with self.lock:
            self.requests.append(request)
            self.request_headers.append(headers)
            answer = self.answers.popleft() if self.answers else self.then
        answer = answer(request) if callable(answer) else answer
        return Answer(answer) if isinstance(answer, str) else answer

    def count_in_flight(self, change):
        with self.lock:
            self.in_flight += change
            self.most_in_flight = max(self.most_in_flight, self.in_flight)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # Clients that time out leave like this.

    def do_GET(self):
        self.send({"object": "list", "data": [{"id": "scripted", "object": "model"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.count_in_flight(+1)
        try:
            answer = self.server.answer(request, self.headers)
            streaming = request.get("stream") and answer.body is None
            time.sleep(answer.delay)
            if answer.hold and not streaming:
                answer.hold.wait(HOLD_SECONDS)
        finally:
            self.server.count_in_flight(-1)
        if streaming:
            self.stream(request, answer)
        elif answer.hang_up:
            self.close_connection = True
        else:
            body = completion(request, answer) if answer.body is None else answer.body
            self.send(body, answer.status, answer.headers)

    def send(self, body, status=200, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.start(
            status, {"content-type": "application/json", "content-length": len(data)}, headers
        )
        self.wfile.write(data)

    def start(self, status, usual_headers, headers):
        self.send_response(status)
        for name, value in (usual_headers | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()

    def stream(self, request, answer):
        usual = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self.start(200, usual, answer.headers)
        for index, chunk in enumerate([*map(json.dumps, _chunks(request, answer)), "[DONE]"]):
            if index == 2 and answer.hold:
                answer.hold.wait(HOLD_SECONDS)
            if index == 2 and answer.hang_up:
                self.close_connection = True
                return
            event = f"data: {chunk}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")


def completion(request, answer):
    message = {"role": "assistant", "content": answer.content, **answer.extra}
    if answer.tool_calls:
        message["tool_calls"] = answer.tool_calls
    finish_reason = answer.finish_reason or ("tool_calls" if answer.tool_calls else "stop")
    read = prompt_tokens(request["messages"], request.get("tools") or ())
    written = estimate_tokens((answer.content or "") + json.dumps(answer.tool_calls))
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": request.get("model", "scripted"),
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": usage if answer.usage is None else answer.usage,
    }


def _chunks(request, answer):
    whole = completion(request, answer)
    base = {**whole, "object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant", "content": "", **answer.extra}]
    deltas += [{"content": piece} for piece in _pieces(answer.content or "")]
    for index, made in enumerate(answer.tool_calls):
        function = made["function"]
        parts = [{**made, "function": {**function, "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in _pieces(function["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
    for delta in deltas:
        yield {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    finish_reason = whole["choices"][0]["finish_reason"]
    yield {**base, "choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield {**base, "choices": [], "usage": whole["usage"]}


def _pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]
