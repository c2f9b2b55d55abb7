"""One small synthetic run, written out in every log format.

Asked which port a service uses, the agent reads a file that is missing, reads another, and answers.
"""

import json

TASK = "Which port does the service use?"
THOUGHT = "The settings should say."
MISSING = "Error: a.conf does not exist"
FOUND = "port = 81"
ANSWER = "It uses port 81."
STEPS = (("c1", "a.conf", MISSING), ("c2", "b.conf", FOUND))


def time_of(step):
    return f"2026-03-01T10:00:{step:02}Z"


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def chat_call(call_id, path):
    function = {"name": "read", "arguments": json.dumps({"path": path})}
    return {"id": call_id, "type": "function", "function": function}


def told(step, opening=None, ending=None):
    """The run as a list, with the entries that `step` gives for each call and its result."""
    middle = [entry for call in STEPS for entry in step(*call)]
    return [opening or message("user", TASK), *middle, ending or message("assistant", ANSWER)]


def chat():
    return told(
        lambda i, path, result: [
            message("assistant", None, tool_calls=[chat_call(i, path)], reasoning_content=THOUGHT),
            message("tool", result, tool_call_id=i),
        ]
    )


def responses():
    return told(
        lambda i, path, result: [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": THOUGHT}]},
            {"type": "function_call", "call_id": i, **chat_call(i, path)["function"]},
            {"type": "function_call_output", "call_id": i, "output": result},
        ]
    )


def anthropic():
    def step(i, path, result):
        call = {"type": "tool_use", "id": i, "name": "read", "input": {"path": path}}
        answer = {"type": "tool_result", "tool_use_id": i, "content": result}
        return [
            message("assistant", [{"type": "thinking", "thinking": THOUGHT}, call]),
            message("user", [answer | {"is_error": result == MISSING}]),
        ]

    return told(step)


def as_text(action, result):
    return told(
        lambda _, path, output: [
            message("assistant", action.replace("PATH", path)),
            message("user", result.format(output=output, code=int(output == MISSING))),
        ]
    )


def sharegpt():
    def step(_, path, result):
        call = json.dumps({"name": "read", "arguments": {"path": path}})
        return [{"from": "function_call", "value": call}, {"from": "observation", "value": result}]

    return told(step, {"from": "human", "value": TASK}, {"from": "gpt", "value": ANSWER})


def atif():
    def step(i, path, result):
        call = {"tool_call_id": i, "function_name": "read", "arguments": {"path": path}}
        observation = {"results": [{"source_call_id": i, "content": result}]}
        return [
            {"source": "agent", "message": "", "tool_calls": [call], "observation": observation}
        ]

    steps = told(step, {"source": "user", "message": TASK}, {"source": "agent", "message": ANSWER})
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": "s",
        "agent": {"name": "a"},
        "steps": steps,
    }


def tau2():
    messages = told(
        lambda i, path, result: [
            message(
                "assistant",
                None,
                tool_calls=[{"id": i, "name": "read", "arguments": {"path": path}}],
            ),
            message("tool", result, id=i, error=result == MISSING),
        ]
    )
    simulation = {"task_id": "0", "trial": 0, "reward_info": {"reward": 1.0}, "messages": messages}
    info = {"environment_info": {"domain_name": "ops", "policy": "Be exact."}}
    return {"info": info, "tasks": [{"id": "0"}], "simulations": [simulation]}


def swe_agent():
    history = told(
        lambda _, path, result: [
            message(
                "assistant",
                f"{THOUGHT}\n```\ncat {path}\n```",
                thought=THOUGHT,
                action=f"cat {path}",
            ),
            message("user", result),
        ]
    )
    steps = [{"action": f"cat {path}", "observation": result} for _, path, result in STEPS]
    return {"trajectory": steps, "history": history, "info": {"exit_status": "submitted"}}


def openhands():
    def said(source, content):
        return {"id": 0, "source": source, "action": "message", "args": {"content": content}}

    def step(i, path, result):
        kind = "error" if result == MISSING else "read"
        return [
            {"id": i, "source": "agent", "action": "read", "args": {"path": path}},
            {"source": "agent", "cause": i, "observation": kind, "content": result},
        ]

    return told(step, said("user", TASK), said("agent", ANSWER))


def openhands_sdk():
    def said(role, content):
        return {"kind": "MessageEvent", "source": role, "llm_message": message(role, content)}

    def step(i, path, result):
        shared = {"source": "agent", "tool_name": "read", "tool_call_id": i}
        observed = {"content": [{"type": "text", "text": result}], "is_error": result == MISSING}
        return [
            {"kind": "ActionEvent", "action": {"path": path}, "llm_response_id": i, **shared},
            {"kind": "ObservationEvent", "observation": observed, **shared},
        ]

    return told(step, said("user", TASK), said("assistant", ANSWER))


def claude_code(session_key="sessionId"):
    return [
        {
            "type": m["role"],
            "uuid": f"u{n}",
            session_key: "s",
            "timestamp": time_of(n),
            "message": m,
        }
        for n, m in enumerate(anthropic())
    ]


def codex():
    items = [{"type": "response_item", "payload": item} for item in responses()]
    return [{"type": "session_meta", "payload": {"id": "s"}}, *items]


def gemini_cli():
    def step(i, path, result):
        failed = result == MISSING
        answer = {"id": i, "name": "read", "response": {"error" if failed else "output": result}}
        call = {"id": i, "name": "read", "args": {"path": path}, "displayName": "Read a file"}
        call |= {
            "result": [{"functionResponse": answer}],
            "status": "error" if failed else "success",
        }
        thoughts = [{"subject": "Plan", "description": THOUGHT}]
        return [
            {"id": i, "type": "gemini", "content": "", "thoughts": thoughts, "toolCalls": [call]}
        ]

    asked = {"id": "m0", "type": "user", "content": [{"text": TASK}]}
    return told(step, asked, {"id": "m3", "type": "gemini", "content": ANSWER})


def gemini_cli_journal():
    asked, first, *rest = gemini_cli()
    early = {key: value for key, value in first.items() if key != "toolCalls"}
    return [GEMINI_HEADER, asked, early, {"$set": {"lastUpdated": time_of(1)}}, first, *rest]


def gemini_cli_stream():
    def step(i, path, result):
        return [
            {"type": "tool_use", "tool_name": "read", "tool_id": i, "parameters": {"path": path}},
            {"type": "tool_result", "tool_id": i, "output": result},
        ]

    def said(role, content, **more):
        return {"type": "message", **message(role, content, **more)}

    events = told(step, said("user", TASK), said("assistant", ANSWER[:9], delta=True))
    return [{"type": "init", "session_id": "s"}, *events, said("assistant", ANSWER[9:], delta=True)]


def opencode():
    def said(role, name, *parts):
        return {"info": {"id": name, "sessionID": "s", "role": role}, "parts": list(parts)}

    def step(i, path, result):
        ended = {"status": "error", "error": result} if result == MISSING else {"output": result}
        state = {"status": "completed", "input": {"path": path}, **ended}
        call = {"type": "tool", "tool": "read", "callID": i, "state": state}
        thought = {"type": "reasoning", "text": THOUGHT}
        tokens = {"input": 10, "output": 2, "cache": {"read": 40}}
        end = {"type": "step-finish", "tokens": tokens}
        return [said("assistant", i, {"type": "step-start"}, thought, call, end)]

    asked, answer = ({"type": "text", "text": text} for text in (TASK, ANSWER))
    return told(step, said("user", "m0", asked), said("assistant", "m3", answer))


def opencode_stream():
    parts = (part for entry in opencode()[1:] for part in entry["parts"])
    return [{"type": part["type"], "sessionID": "s", "part": part} for part in parts]


def pi():
    def step(i, path, result):
        call = {"type": "toolCall", "id": i, "name": "read", "arguments": {"path": path}}
        return [
            message("assistant", [{"type": "thinking", "thinking": THOUGHT}, call]),
            message("toolResult", result, toolCallId=i, isError=result == MISSING),
        ]

    rows = [
        {"type": "message", "id": f"e{n}", "parentId": f"e{n - 1}" if n else None, "message": said}
        for n, said in enumerate(told(step))
    ]
    return [{"type": "session", "version": 3, "id": "s", "cwd": "/work"}, *rows]


def codex_exec():
    def item(stage, **fields):
        return {"type": f"item.{stage}", "item": fields}

    def step(i, path, result):
        call = {"id": i, "type": "command_execution", "command": f"cat {path}"}
        return [
            item("completed", type="reasoning", text=THOUGHT),
            item("started", **call),
            item("completed", **call, aggregated_output=result, exit_code=int(result == MISSING)),
        ]

    opening = {"type": "thread.started", "thread_id": "s"}
    return told(step, opening, item("completed", type="agent_message", text=ANSWER))


def inspect():
    def step(i, path, result):
        call = {"id": i, "function": "read", "arguments": {"path": path}}
        error = {"error": {"type": "unknown", "message": result}} if result == MISSING else {}
        return [
            message("assistant", "", tool_calls=[call]),
            message("tool", "" if error else "attachment://1", tool_call_id=i, **error),
        ]

    sample = {"id": 1, "epoch": 2, "target": "81", "messages": told(step)}
    sample |= {"scores": {"match": {"value": "C"}}, "attachments": {"1": FOUND}}
    return {"status": "success", "eval": {"task": "ports", "model": "m"}, "samples": [sample]}


def model_calls():
    """Each request's history, and its reply."""
    messages = chat()
    return [(messages[:n], messages[n]) for n in (1, 3, 5)]


def span(number, attributes, parent=9, trace="ab", **more):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    start = 1_772_359_200 + number % 9
    return {
        "traceId": trace * 16,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "span",
        "startTimeUnixNano": f"{start}000000000",
        "endTimeUnixNano": f"{start}500000000",
        "attributes": pairs,
        **more,
    }


def export_of(spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def gen_ai_spans():
    calls = [
        {
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([reply]),
        }
        for history, reply in model_calls()
    ]
    return [span(number, call) for number, call in enumerate(calls, 1)]


def open_inference_spans():
    def flat(side, messages):
        for n, m in enumerate(messages):
            prefix = f"llm.{side}_messages.{n}.message"
            for key in ("role", "content", "tool_call_id"):
                yield f"{prefix}.{key}", m.get(key) or ""
            for call in m.get("tool_calls", []):
                yield f"{prefix}.tool_calls.0.tool_call.id", call["id"]
                for key, value in call["function"].items():
                    yield f"{prefix}.tool_calls.0.tool_call.function.{key}", value

    return [
        span(number, dict([*flat("input", history), *flat("output", [reply])]))
        for number, (history, reply) in enumerate(model_calls(), 1)
    ]


def plain_spans(attributes):
    return [
        {"context": {"trace_id": 7, "span_id": n}, "start_time": time_of(n), "attributes": own}
        for n, own in enumerate(attributes, 1)
    ]


def mlflow():
    calls = [
        {
            "mlflow.spanType": '"CHAT_MODEL"',
            "mlflow.spanInputs": json.dumps({"messages": history}),
            "mlflow.spanOutputs": json.dumps({"choices": [{"message": reply}]}),
        }
        for history, reply in model_calls()
    ]
    return {"info": {"state": "OK"}, "data": {"spans": plain_spans(calls)}}


def any_agent():
    def own(operation, output, **more):
        named = {"operation.name": operation, "output": output, **more}
        return {f"gen_ai.{key}": value for key, value in named.items()}

    def step(_, path, result):
        call = {"tool.name": "read", "tool.args": json.dumps({"path": path})}
        return [own("call_llm", json.dumps([call])), own("execute_tool", result, **call)]

    asked, first, *rest = told(step, ending=own("call_llm", ANSWER))
    return {"spans": plain_spans([first | {"gen_ai.input.messages": json.dumps([asked])}, *rest])}


def langfuse():
    generations = [
        {
            "id": f"g{n}",
            "type": "GENERATION",
            "startTime": time_of(n),
            "input": json.dumps(history),
            "output": reply,
        }
        for n, (history, reply) in enumerate(model_calls())
    ]
    return {"trace": {"id": "t"}, "observations": generations[::-1]}


def exchanges():
    messages = anthropic()
    return [
        {
            "request": {"body": {"messages": messages[:n]}},
            "response": {"body": {"type": "message", **messages[n]}},
        }
        for n in (1, 3, 5)
    ]


def sam():
    steps = [
        {
            "final_content": "",
            "tool_calls": [{"name": "read", "args": {"path": path}, "result": result}],
        }
        for _, path, result in STEPS
    ]
    page = {"page_num": 1, "bullets": ["a.conf is missing"], "entry_count": 2, "flush_round": 1}
    return {
        "id": "q1",
        "question": TASK,
        "answer": "81",
        "messages": [message("user", f"{TASK}\n\n## Exploration Memory\nPage 1: ...")],
        "trajectory": [*steps, {"final_content": ANSWER}],
        "extras": {"memory_pages": [page]},
    }


def team():
    roles = ("human", "Orchestrator (thought)", "FileSurfer", "Orchestrator (thought)")
    return list(map(message, roles, (TASK, THOUGHT, FOUND, ANSWER)))


def who_and_when():
    labels = {"mistake_step": "2", "mistake_agent": "FileSurfer", "mistake_reason": "Wrong file."}
    return {
        "question": TASK,
        "question_ID": "q",
        "ground_truth": "8081",
        "history": team(),
        **labels,
    }


GEMINI_HEADER = {"sessionId": "s", "projectHash": "ab"}
TOOL_CALL = (
    '<think>Look.</think>\n<tool_call>{"name": "read", "arguments": {"path": "PATH"}}</tool_call>'
)
FUNCTION = "<function=read>\n<parameter=path>PATH</parameter>\n</function>"
RETURN_CODE = "<returncode>{code}</returncode>\n<output>\n{output}</output>"

# By name: the format that it must be read as, the file's content, and each turn's source step.
LOGS = {
    "chat": ("openai-chat", {"messages": chat()}, [1, 3, 5]),
    "bare chat": ("openai-chat", chat(), [1, 3, 5]),
    "request log": (
        "openai-chat",
        {"messages": chat()[:-1], "response": {"choices": [{"message": chat()[-1]}]}},
        [1, 3, 5],
    ),
    "responses": ("openai-responses", {"input": responses()}, [1, 4, 7]),
    "anthropic": ("anthropic", {"system": "Be exact.", "messages": anthropic()}, [1, 3, 5]),
    "exchanges": ("anthropic", exchanges(), [1, 3, 5]),
    "tool_call tags": (
        "react",
        {"messages": as_text(TOOL_CALL, "<tool_response>\n{output}\n</tool_response>")},
        [1, 3, 5],
    ),
    "function tags": ("react", {"messages": as_text(FUNCTION, "{output}")}, [1, 3, 5]),
    "action lines": (
        "react",
        {
            "messages": as_text(
                "Thought: Look.\nAction: read\nAction Input: PATH", "Observation: {output}"
            )
        },
        [1, 3, 5],
    ),
    "sharegpt": ("sharegpt", {"conversations": sharegpt()}, [1, 3, 5]),
    "atif": ("atif", atif(), [1, 2, 3]),
    "tau-bench": (
        "tau-bench",
        [{"task_id": 0, "trial": 0, "reward": 0.0, "traj": chat()}],
        [1, 3, 5],
    ),
    "tau2": ("tau2", tau2(), [1, 3, 5]),
    "mini-swe-agent": (
        "mini-swe-agent",
        as_text("Look.\n```bash\ncat PATH\n```", RETURN_CODE),
        [1, 3, 5],
    ),
    "mini-swe-agent 1.1": (
        "mini-swe-agent",
        {"trajectory_format": "mini-swe-agent-1.1", "instance_id": "T-1", "messages": chat()},
        [1, 3, 5],
    ),
    "swe-agent": ("swe-agent", swe_agent(), [1, 3, 5]),
    "openhands": ("openhands", openhands(), [1, 3, 5]),
    "openhands output": ("openhands", {"instance_id": "T-1", "history": openhands()}, [1, 3, 5]),
    "openhands sdk": ("openhands", openhands_sdk(), [1, 3, 5]),
    "claude-code": ("claude-code", claude_code(), [1, 3, 5]),
    "claude-code stream": ("claude-code-stream", claude_code("session_id"), [1, 3, 5]),
    "codex": ("codex", codex(), [2, 5, 8]),
    "gemini-cli": ("gemini-cli", GEMINI_HEADER | {"messages": gemini_cli()}, [1, 2, 3]),
    "gemini-cli journal": ("gemini-cli", gemini_cli_journal(), [2, 5, 6]),
    "gemini-cli stream": ("gemini-cli-stream", gemini_cli_stream(), [2, 4, 6]),
    "opencode": ("opencode", {"info": {"id": "s"}, "messages": opencode()}, [1, 2, 3]),
    "opencode messages": ("opencode", opencode(), [1, 2, 3]),
    "pi": ("pi", pi(), [2, 4, 6]),
    "inspect": ("inspect", inspect(), [1, 3, 5]),
    "gen_ai": ("otlp", export_of(gen_ai_spans()), [0, 1, 2]),
    "open inference": ("otlp", export_of(open_inference_spans()), [0, 1, 2]),
    "langfuse": ("langfuse", langfuse(), [2, 1, 0]),
    "langfuse rows": (
        "langfuse",
        [one | {"traceId": "t"} for one in langfuse()["observations"]],
        [2, 1, 0],
    ),
    "mlflow": ("otlp", mlflow(), [0, 1, 2]),
    "any-agent": ("otlp", any_agent(), [0, 2, 4]),
    "sam": ("sam", sam(), [0, 1, 2]),
}
STREAMS = {"codex-exec": codex_exec(), "opencode-stream": opencode_stream()}
"""By their format: those that do not hold the prompt."""


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_files(folder, files):
    """Write each content under its relative name: as it is if text or bytes, else as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder
