"""The run of `logs`, as frameworks write its messages, and the wrappers that they put it in."""

import json

from tests.support import logs
from tests.support.logs import ANSWER, MISSING, TASK, THOUGHT, chat_call, message, told


def langchain(wrap=lambda kind, fields: {"type": kind, **fields}):
    def step(i, path, result):
        call = {"name": "read", "args": {"path": path}, "id": i, "type": "tool_call"}
        reply = {"content": "", "additional_kwargs": {"reasoning_content": THOUGHT}}
        return [
            wrap("ai", reply | {"tool_calls": [call]}),
            wrap("tool", {"content": result, "tool_call_id": i}),
        ]

    return told(step, wrap("human", {"content": TASK}), wrap("ai", {"content": ANSWER}))


def constructor(kind, fields):
    name = {"ai": "AIMessageChunk", "human": "HumanMessage", "tool": "ToolMessage"}[kind]
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", name], "kwargs": fields}


def harmony():
    def said(role, words, **more):
        return message(role, [{"type": "text", "text": words}], **more)

    def step(_, path, result):
        arguments = json.dumps({"path": path})
        return [
            said("assistant", THOUGHT, channel="analysis"),
            said("assistant", arguments, channel="commentary", recipient="functions.read"),
            said("tool", result, name="functions.read", channel="commentary"),
        ]

    return told(step, said("user", TASK), said("assistant", ANSWER, channel="final"))


def gemini():
    def said(role, *parts):
        return {"role": role, "parts": list(parts)}

    def step(_, path, result):
        call = {"functionCall": {"name": "read", "args": {"path": path}}, "thoughtSignature": "c2"}
        response = {"error" if result == MISSING else "output": result}
        return [
            said("model", {"text": THOUGHT, "thought": True}, call),
            said("function", {"functionResponse": {"name": "read", "response": response}}),
        ]

    return told(step, said("user", {"text": TASK}), said("model", {"text": ANSWER}, {"text": ""}))


def bedrock():
    def step(i, path, result):
        thought = {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "c2"}}}
        call = {"toolUse": {"toolUseId": i, "name": "read", "input": {"path": path}}}
        status = "error" if result == MISSING else "success"
        answer = {"toolResult": {"toolUseId": i, "status": status, "content": [{"text": result}]}}
        return [message("assistant", [thought, call]), message("user", [answer])]

    return told(step, message("user", [{"text": TASK}, {"cachePoint": {"type": "default"}}]))


def vercel_ui(version):
    def step(i, path, result):
        if version == 4:
            called = {"toolCallId": i, "toolName": "read", "args": {"path": path}, "result": result}
            tool = {"type": "tool-invocation", "toolInvocation": called | {"state": "result"}}
        else:
            tool = {"type": "tool-read", "toolCallId": i, "input": {"path": path}}
            failed = {"state": "output-error", "errorText": result}
            tool |= failed if result == MISSING else {"state": "output-available", "output": result}
        return [{"type": "reasoning", "text": THOUGHT}, tool, {"type": "step-start"}]

    parts = told(step, {"type": "step-start"}, {"type": "text", "text": ANSWER})
    return [message("user", TASK), {"role": "assistant", "parts": parts}]


def vercel_model():
    def step(i, path, result):
        named = {"toolCallId": i, "toolName": "read"}
        call = {"type": "tool-call", "input": {"path": path}, **named}
        output = {"type": "error-text" if result == MISSING else "text", "value": result}
        return [
            message("assistant", [{"type": "reasoning", "text": THOUGHT}, call]),
            message("tool", [{"type": "tool-result", "output": output, **named}]),
        ]

    return told(step)


def pydantic_ai():
    def said(kind, part_kind, content, *more, **fields):
        return {
            "kind": kind,
            "parts": [{"part_kind": part_kind, "content": content, **fields}, *more],
        }

    def step(i, path, result):
        named = {"tool_name": "read", "tool_call_id": i}
        call = {"part_kind": "tool-call", "args": {"path": path}, **named}
        kind = "retry-prompt" if result == MISSING else "tool-return"
        return [said("response", "thinking", THOUGHT, call), said("request", kind, result, **named)]

    return told(step, said("request", "user-prompt", TASK), said("response", "text", ANSWER))


def autogen():
    def said(kind, content, source="clerk"):
        return {"source": source, "content": content, "type": kind}

    def step(i, path, result):
        answer = {"content": result, "call_id": i, "name": "read", "is_error": result == MISSING}
        return [
            said("ThoughtEvent", THOUGHT),
            said("ToolCallRequestEvent", [{"id": i, **chat_call(i, path)["function"]}]),
            said("ToolCallExecutionEvent", [answer]),
        ]

    return told(step, said("TextMessage", TASK, "user"), said("TextMessage", ANSWER))


def with_call_messages(role, written, result_role):
    return told(
        lambda i, path, result: [
            message("assistant", f"<think>{THOUGHT}</think>"),
            message(role, written({"id": i, "name": "read", "arguments": {"path": path}})),
            message(result_role, result),
        ]
    )


def verifiers():
    return told(
        lambda i, path, result: [
            message("assistant", "", tool_calls=[json.dumps(chat_call(i, path))], thinking=THOUGHT),
            message("tool", result, tool_call_id=i),
        ]
    )


DIALECTS = {
    "openai": logs.chat(),
    "responses": logs.responses(),
    "anthropic": logs.anthropic(),
    "langchain model_dump": langchain(),
    "langchain to_dict": langchain(lambda kind, fields: {"type": kind, "data": fields}),
    "langchain dumpd": langchain(constructor),
    "harmony": harmony(),
    "gemini": gemini(),
    "bedrock": bedrock(),
    "vercel ui 4": vercel_ui(4),
    "vercel ui 5": vercel_ui(5),
    "vercel model": vercel_model(),
    "pydantic-ai": pydantic_ai(),
    "autogen": autogen(),
    "ms-swift": with_call_messages("tool_call", json.dumps, "tool_response"),
    "smolagents": with_call_messages(
        "tool-call", lambda call: f"Calling tools:\n{[call]!r}", "tool-response"
    ),
    "verifiers": verifiers(),
}

WRAPPERS = {
    "bare": lambda said: said,
    "messages": lambda said: {"messages": said},
    "a name of its own": lambda said: {"task_id": "7", "episode": {"dialog": said}},
    "json in a string": lambda said: {"messages": json.dumps(said)},
    "loglines": lambda said: {"loglines": said},
    "langgraph": lambda said: {"values": {"messages": said}, "next": []},
    "inputs and outputs": lambda said: {
        "inputs": {"messages": said[:1]},
        "outputs": {"messages": said},
    },
    "langsmith": lambda said: {
        "run_type": "chain",
        "inputs": {"messages": [["user", TASK]]},
        "outputs": {"messages": said},
    },
    "prompt and completion": lambda said: {"prompt": said[:1], "completion": said[1:]},
    "nemo gym": lambda said: {
        "responses_create_params": {"input": TASK},
        "response": {"output": said[1:]},
    },
    "art": lambda said: {"trajectories": [{"messages_and_choices": said, "reward": 1}]},
    "request": lambda said: {"request": {"body": {"messages": said}}},
}


def chatml(opening="<|im_start|>", ending="<|im_end|>"):
    said = logs.as_text(logs.TOOL_CALL, "<tool_response>\n{output}\n</tool_response>")
    return "".join(f"{opening}{m['role']}\n{m['content']}{ending}\n" for m in said)


def verl():
    prompt, opening, rest = chatml("", "").partition("assistant\n")
    return {"input": prompt + opening, "output": rest, "score": 1.0}


def harmony_tokens():
    def written(m):
        to = f" to={m['recipient']}" if "recipient" in m else ""
        channel = f"<|channel|>{m['channel']}" if "channel" in m else ""
        header = f"{m.get('name', m['role'])}{channel}{to}"
        return f"<|start|>{header}<|message|>{m['content'][0]['text']}<|end|>"

    return "".join(map(written, harmony()))


def adk():
    events = [{"author": "ops", "invocation_id": "i", "content": said} for said in gemini()]
    events[0]["author"] = "user"
    unsaid = {"author": "ops", "invocation_id": "i", "actions": {"state_delta": {"n": 1}}}
    return {"id": "s", "app_name": "ops", "events": [unsaid, *events]}


def browsecomp_plus():
    def step(_, path, result):
        call = {"tool_name": "read", "arguments": json.dumps({"path": path}), "output": result}
        return [{"type": "reasoning", "output": [THOUGHT]}, {"type": "tool_call", **call}]

    steps = told(step, ending={"type": "output_text", "output": ANSWER})[1:]
    return {"query_id": "7", "query": TASK, "result": steps}


def smolagents_steps():
    def step(i, path, result):
        seen = {"error": {"message": result}} if result == MISSING else {"observations": result}
        reply = {"model_output": THOUGHT, "tool_calls": [chat_call(i, path)]}
        return [{"model_output_message": message("assistant", THOUGHT), **reply, **seen}]

    ending = {"model_output_message": message("assistant", ANSWER), "model_output": ANSWER}
    return {"steps": told(step, {"task": TASK, "task_images": None}, ending)}


def responses_chain():
    asked, *items, answer = logs.responses()
    turns = [([asked], items[:2]), (items[2:3], items[3:5]), (items[5:], [answer])]
    return [
        {
            "request": {"input": new, "previous_response_id": f"r{n - 1}" if n else None},
            "response": {"id": f"r{n}", "output": output},
        }
        for n, (new, output) in enumerate(turns)
    ]


def langsmith_trace():
    said = langchain(constructor)
    runs = [
        {
            "run_type": "llm",
            "start_time": logs.time_of(n),
            "inputs": {"messages": [said[:n]]},
            "outputs": {"generations": [[{"text": "", "message": said[n]}]]},
        }
        for n in (5, 3, 1)
    ]
    root = {"run_type": "chain", "inputs": {"input": TASK}, "outputs": {"output": ANSWER}}
    return [run | {"trace_id": "t", "parent_run_id": "t"} for run in runs] + [root | {"id": "t"}]


def crewai():
    def step(_, path, result):
        action = f'Action: Read a file\nAction Input: {{"path": "{path}"}}'
        return [message("assistant", f"Thought: Look.\n{action}\nObservation: {result}")]

    return told(step)


def mixed():
    written = logs.as_text(logs.TOOL_CALL, "<tool_response>\n{output}\n</tool_response>")
    return logs.chat()[:3] + written[3:]


def in_one_reply():
    asked, *said = logs.as_text(logs.TOOL_CALL, "<tool_response>\n{output}\n</tool_response>")
    return [asked, message("assistant", "\n".join(m["content"] for m in said))]


OTHER_LOGS = {
    "chatml": {"answer": "81", "full_traj": chatml()},
    "llama 3": {
        "text": chatml("<|start_header_id|>", "<|eot_id|>")
        .replace("user\n", "user<|end_header_id|>\n\n")
        .replace("assistant\n", "assistant<|end_header_id|>\n\n")
    },
    "harmony tokens": {"text": harmony_tokens()},
    "verl": verl(),
    "adk": adk(),
    "autogen team": {"type": "TeamState", "agent_states": {"m": {"message_thread": autogen()}}},
    "browsecomp-plus": browsecomp_plus(),
    "smolagents steps": smolagents_steps(),
    "responses chain": responses_chain(),
    "langsmith trace": langsmith_trace(),
    "strands": [{"message": said, "message_id": n} for n, said in enumerate(bedrock())],
    "choices": [{"message": m} if m["role"] == "assistant" else m for m in logs.chat()],
    "swe-agent fences": logs.as_text("Look.\n```\ncat PATH\n```", "{output}\n(Open file: n/a)"),
    "alfworld": logs.as_text("THOUGHT: Look.\nACTION: open PATH", "{output}"),
    "agentbench os": logs.as_text(
        "Think: Look.\n\nAct: bash\n\n```bash\ncat PATH\n```", "{output}"
    ),
    "agentbench kg": logs.as_text("Thought: Look.\nAction: read(PATH)", "{output}"),
    "codeact": logs.as_text("Look.\n<execute>\nopen('PATH')\n</execute>", "Observation:\n{output}"),
    "cline": logs.as_text(
        "<read_file>\n<path>PATH</path>\n</read_file>", "[read_file for 'x'] Result:\n{output}"
    ),
    "invoke": logs.as_text(
        '<function_calls><invoke name="read"><parameter name="path">PATH</parameter></invoke>'
        "</function_calls>",
        "{output}",
    ),
    "openseeker": logs.as_text(
        '<tool_calls_begin>\n<tool_call>{"name": "read", "arguments": {"path": "PATH"}}</tool_call>'
        "\n</tool_calls_end>",
        "<tool_response>\n{output}\n</tool_response>",
    ),
    "crewai": crewai(),
    "written among native calls": mixed(),
    "results inside the reply": in_one_reply(),
}
