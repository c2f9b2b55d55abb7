"""Short ways to write a run in a test."""

from memory.transcript import Message, ToolCall, Transcript, split_turns


def user(content):
    return [Message("user", content)]


def system(content):
    return [Message("system", content)]


def says(content, reasoning=""):
    return [Message("assistant", content, reasoning)]


def calls(tool, result="ok", *, error=False, saying="", **arguments):
    return [
        Message("assistant", saying, tool_calls=(ToolCall("call", tool, arguments),)),
        Message("tool", result, call_id="call", tool_name=tool, is_error=error),
    ]


def turns_of(*steps):
    return split_turns(message for step in steps for message in step)


def transcript_of(*steps, **fields):
    return Transcript(format="openai-chat", turns=turns_of(*steps), **fields)
