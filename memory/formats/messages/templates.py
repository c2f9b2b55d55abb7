"""A whole conversation in one string, as a chat template or a tokenizer's `decode` leaves it."""

import re
from itertools import pairwise

from memory.files.json_values import Json, present

OPENINGS = ("<|im_start|>", "<|start_header_id|>", "<|start|>", "<start_of_turn>")
HEADER = re.compile(
    r"<\|im_start\|>(\w{1,20})[ \r]?\n?"
    r"|<\|start_header_id\|>(\w{1,20})<\|end_header_id\|>\n{0,2}"
    r"|<start_of_turn>(\w{1,20})\n"
)
BARE_OPENINGS = ("system\n", "user\n")
"""What is left of ChatML's headers when special tokens are skipped."""
BARE_HEADER_OR_TAG = re.compile(
    r"^(system|user|assistant|tool)\n|(?<=^user\n)<tool_response>|</tool_response>", re.MULTILINE
)
ENDING = re.compile(r"<\|(?:im_end|eot_id|eom_id|endoftext|end|call|return)\|>|<end_of_turn>")
FIRST_TOKEN = re.compile(r"\s*(?:<\|begin_of_text\|>|<bos>|<s>)?")
HARMONY_FIELD = re.compile(r"(to=|<\|channel\|>)([\w.-]{1,200})")


def is_templated(said: object) -> bool:
    if not isinstance(said, str):
        return False
    opening = _without_first_token(said[:100])
    return opening.startswith((*OPENINGS, *BARE_OPENINGS))


def _without_first_token(said: str) -> str:
    found = FIRST_TOKEN.match(said)
    return said[found.end() :] if found else said


def templated_entries(said: str) -> list[Json]:
    said = _without_first_token(said)
    if said.startswith("<|start|>"):
        return [_harmony(part) for part in said.split("<|start|>") if "<|message|>" in part]
    headers = list(HEADER.finditer(said)) if said.startswith(OPENINGS) else _bare_headers(said)
    ends = [following.start() for _, following in pairwise(headers)] + [len(said)]
    entries = [
        {"role": header[header.lastindex or 0], "content": _body(said[header.end() : end])}
        for header, end in zip(headers, ends, strict=False)
    ]
    # A prompt ends by opening the reply.
    return entries[:-1] if entries and entries[-1]["content"] in ("", "<think>") else entries


def _bare_headers(said: str) -> list[re.Match[str]]:
    """A line that says `user` may be a program's output, so a header has to be in its turn."""
    headers: list[re.Match[str]] = []
    in_result = False
    for found in BARE_HEADER_OR_TAG.finditer(said):
        if not found[1]:
            in_result = found[0] == "<tool_response>"
        elif not headers or not (in_result or found[1] in ("system", headers[-1][1])):
            headers.append(found)
    return headers


def _body(said: str) -> str:
    return ENDING.sub("", said).strip("\r\n")


def _harmony(part: str) -> Json:
    header, _, said = part.partition("<|message|>")
    author = header.replace("<", " ").partition(" ")[0]
    fields = dict(HARMONY_FIELD.findall(header))
    is_tool = author not in ("system", "developer", "user", "assistant")
    return {
        "author": {"role": "tool", "name": author} if is_tool else {"role": author},
        "content": _body(said),
        **present(channel=fields.get("<|channel|>"), recipient=fields.get("to=")),
    }
