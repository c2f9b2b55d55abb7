"""A scripted server for all three protocols, as strict as the providers' published rules.

It takes the same script as `ModelServer`. Every reply thinks first, and a request that breaks a
rule gets 400:

- all protocols: each call is answered by the next messages, and each result has its call;
- chat: a call comes back with its `reasoning_content` (DeepSeek) and the first with its
  `thought_signature` (Gemini), and no user's message follows a result (Qwen3 and GLM would drop
  the reasoning). Parallel calls are streamed under one index (Gemini);
- messages: thinking comes back only after the system prompt, tools and messages that it followed;
- responses: a call comes back after its reasoning item. Nothing is stored.
"""

import hashlib
import itertools
import json

from tests.support.model_server import ModelServer, _Handler

_numbers = itertools.count(1)


class BrokenRule(Exception):
    pass


def require(condition, rule):
    if not condition:
        raise BrokenRule(rule)


class StrictServer(ModelServer):
    def __init__(self, *answers, then=None):
        super().__init__(*answers, then=then)
        self.RequestHandlerClass = _StrictHandler
        self.paths, self.broken_rules = [], []


class _StrictHandler(_Handler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.paths.append(self.path)
        route = self.path.partition("?")[0].removeprefix("/v1/")
        if route.endswith("_tokens"):
            self.server.requests.append(request)
            return self.send({"input_tokens": 42})
        check, complete, stream = PROTOCOLS[route]
        try:
            check(request)
        except BrokenRule as broken:
            self.server.broken_rules.append(str(broken))
            error = {"type": "invalid_request_error", "message": str(broken)}
            return self.send({"type": "error", "error": error}, 400)
        answer = self.server.answer(request, self.headers)
        if answer.body is not None:
            return self.send(answer.body, answer.status, answer.headers)
        whole = complete(request, answer, next(_numbers))
        if not request.get("stream"):
            return self.send(whole)
        events = list(stream(whole))
        lines = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}"
            for event in (events[:3] if answer.hang_up else events)
        ]
        body = "".join(f"{line}\n\n" for line in lines).encode()
        return self.send(body, headers={"content-type": "text/event-stream"})


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _check_chat(request):
    waiting, previous = [], None
    for message in request["messages"]:
        if message["role"] == "tool":
            require(waiting[:1] == [message["tool_call_id"]], "a result is out of order")
            waiting.pop(0)
        else:
            require(not waiting, "a call has no result")
            require((previous, message["role"]) != ("tool", "user"), "a user follows a result")
            if calls := message.get("tool_calls"):
                waiting = [made["id"] for made in calls]
                require(message.get("reasoning_content") == f"Why {waiting}", "no reasoning")
                require(calls[0].get("extra_content") == _signed(calls[0]), "no thought_signature")
        previous = message["role"]
    require(not waiting, "a call has no result")


def _signed(made):
    return {"google": {"thought_signature": f"signed {made['id']}"}}


def _chat(request, answer, number):
    calls = [dict(made) for made in answer.tool_calls]
    why = f"Why {[made['id'] for made in calls]}"
    message = {"role": "assistant", "content": answer.content, "reasoning_content": why}
    if calls:
        calls[0]["extra_content"] = _signed(calls[0])
        message["tool_calls"] = calls
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    fields = {"id": f"chatcmpl-{number}", "created": 0, "model": request["model"]}
    return fields | {"object": "chat.completion", "choices": [choice]}


def _chat_events(whole):
    def chunk(delta, finish_reason=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return whole | {"object": "chat.completion.chunk", "choices": choices}

    [choice] = whole["choices"]
    yield chunk({"role": "assistant"})
    for name in ("reasoning_content", "content"):
        yield from (chunk({name: half}) for half in _halves(choice["message"][name] or ""))
    for made in choice["message"].get("tool_calls", ()):
        yield chunk({"tool_calls": [made | {"index": 0}]})
    yield chunk({}, choice["finish_reason"])


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def unmarked(value):
    """Cache markers move from request to request, and are no part of a prefix."""
    if isinstance(value, list):
        return [unmarked(each) for each in value]
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if k != "cache_control" and v is not None}
        return {k: unmarked(blocks_of(v) if k == "content" else v) for k, v in kept.items()}
    return value


def _signatures(request):
    """Of the prefix before each message, and then of the whole."""
    system = blocks_of(request.get("system", []))
    system = [block for block in system if not block["text"].startswith("x-anthropic-billing")]
    prefix = hashlib.sha256(json.dumps(unmarked([system, request.get("tools")])).encode())
    for message in request["messages"]:
        yield prefix.hexdigest()
        prefix.update(json.dumps(unmarked(message), sort_keys=True).encode())
    yield prefix.hexdigest()


def _check_messages(request):
    waiting = set()
    for message, signature in zip(request["messages"], _signatures(request), strict=False):
        blocks = blocks_of(message["content"])
        require(blocks, "a message is empty")
        answered = {block.get("tool_use_id") for block in blocks[: len(waiting)]}
        results = sum(block["type"] == "tool_result" for block in blocks)
        require(answered == waiting and results == len(waiting), "results do not match calls")
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
        for block in blocks:
            is_valid = block["type"] != "thinking" or block["signature"] == signature
            require(is_valid, "a thinking block has the signature of another history")
    require(not waiting, "a call has no result")
    require(all("input_schema" in tool for tool in request.get("tools", ())), "a tool is malformed")


def _message(request, answer, number):
    *_, signature = _signatures(request)
    blocks = [{"type": "thinking", "thinking": f"Thought {number}.", "signature": signature}]
    blocks += [{"type": "text", "text": answer.content}] if answer.content else []
    for made in answer.tool_calls:
        name, arguments = made["function"]["name"], json.loads(made["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": made["id"], "name": name, "input": arguments})
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "content": blocks,
        "model": request["model"],
        "stop_reason": "tool_use" if answer.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 5, "cache_read_input_tokens": 20, "output_tokens": 7},
    }


def _message_events(whole):
    usage = whole["usage"] | {"output_tokens": 1}
    opening = whole | {"content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            empty, halves = {"input": {}}, _halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
        else:
            kind = block["type"]
            empty = {kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: half} for half in _halves(block[kind])]
        if "signature" in block:
            empty["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 7}}
    yield {"type": "message_stop"}


def _check_responses(request):
    require("previous_response_id" not in request, "nothing is stored here")
    items = request["input"] if isinstance(request["input"], list) else []
    waiting, reasoning = set(), None
    for item, following in itertools.pairwise([*items, {}]):
        if item.get("type") == "reasoning":
            reasoning = item["encrypted_content"]
            leads = following.get("type") == "function_call" or following.get("role") == "assistant"
            require(leads, "reasoning lacks the item that followed it")
        elif item.get("type") == "function_call":
            require(item["call_id"] in json.loads(reasoning or "[]"), "a call lacks its reasoning")
            waiting.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            require(item["call_id"] in waiting, "a result has no call")
            waiting.remove(item["call_id"])
    require(not waiting, "a call has no result")
    require(all("function" not in tool for tool in request.get("tools", ())), "a tool is malformed")


def _response(request, answer, number):
    sealed = json.dumps([made["id"] for made in answer.tool_calls])
    output = [
        {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": sealed}
    ]
    if answer.content:
        part = {"type": "output_text", "text": answer.content, "annotations": []}
        said = {"role": "assistant", "status": "completed", "content": [part]}
        output.append({"type": "message", "id": f"msg_{number}", **said})
    for made in answer.tool_calls:
        ids = {"id": f"fc_{made['id']}", "call_id": made["id"]}
        output.append({"type": "function_call", **ids, **made["function"], "status": "completed"})
    usage = {
        "input_tokens": 25,
        "output_tokens": 7,
        "total_tokens": 32,
        "input_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 3},
    }
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "model": request["model"],
        "output": output,
        "usage": usage,
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
    }


def _response_events(whole):
    opening = whole | {"output": [], "status": "in_progress", "usage": None}
    events = [{"type": f"response.{n}", "response": opening} for n in ("created", "in_progress")]
    for index, item in enumerate(whole["output"]):
        empty, inner = {}, []
        if item["type"] == "function_call":
            empty, kind = {"arguments": ""}, "response.function_call_arguments.delta"
            inner = [{"type": kind, "delta": half} for half in _halves(item["arguments"])]
        elif item["type"] == "message":
            empty, [part] = {"content": []}, item["content"]
            inner = [{"type": "response.content_part.added", "part": part | {"text": ""}}]
            delta = {"type": "response.output_text.delta", "logprobs": []}
            inner += [delta | {"delta": half} for half in _halves(part["text"])]
            inner = [event | {"content_index": 0} for event in inner]
        where = {"output_index": index}
        events.append(where | {"type": "response.output_item.added", "item": item | empty})
        events += [where | {"item_id": item["id"]} | event for event in inner]
        events.append(where | {"type": "response.output_item.done", "item": item})
    events.append({"type": "response.completed", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


PROTOCOLS = {
    "chat/completions": (_check_chat, _chat, _chat_events),
    "messages": (_check_messages, _message, _message_events),
    "responses": (_check_responses, _response, _response_events),
}
