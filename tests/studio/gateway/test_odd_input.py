"""Whatever JSON an agent or a server sends, the protocols read it or refuse it."""

import json
from contextlib import suppress
from copy import deepcopy

import pytest

from memory.errors import Refused
from studio.gateway.api import PROTOCOLS
from studio.gateway.protocol.history import Ledger, follow
from studio.gateway.protocol.request import AgentRequest
from studio.gateway.protocol.steering import reply_of
from tests.support import strict_server
from tests.support.model_server import Answer, tool_call

ODD = [None, 5, "", "word", [], [None], [[]], {}, {"type": []}]
pytestmark = pytest.mark.parametrize("protocol", PROTOCOLS, ids=lambda protocol: protocol.path)


def spoiled(value):
    """Copies of a JSON value, each with one of its parts replaced by something odd."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for part in (*ODD, *spoiled(value[key])):
                copy = value.copy()
                copy[key] = part
                yield copy


def example(protocol):
    _, complete, stream = strict_server.PROTOCOLS[protocol.path]
    answer = Answer("Reading.", [tool_call("read", {"number": 1})])
    completion = complete({"model": "any", "messages": []}, answer, 1)
    return completion, list(stream(completion))


def test_odd_request(protocol):
    completion, _ = example(protocol)
    result = protocol.result(reply_of(protocol, completion))
    items = [{"role": "user", "content": "Go."}, *protocol.reply(completion), *result]
    fields = {protocol.history_field: items, "system": "Rules.", "tools": [{"name": "read"}]}
    accepted = 0
    for body in spoiled(fields):
        with suppress(Refused):
            request = AgentRequest(protocol, json.dumps(body).encode())
            added = follow(Ledger(), request, ()).added
            noted = [*request.entries[:-1], protocol.with_note(request.entries[-1], "A note.")]
            assert len(added) == len(request.entries)
            assert b"A note." in request.body("any", noted)
            accepted += 1
    assert accepted


def test_odd_stream(protocol):
    _, events = example(protocol)
    for position, event in enumerate(events):
        for odd in spoiled({k: v for k, v in event.items() if k not in ("response", "message")}):
            written, given = protocol.assembly(), protocol.assembly()
            for each in deepcopy([*events[:position], odd]):
                for piece in written.add(each):
                    if fitted := given.fitted(*piece, "memory"):
                        given.add(fitted)
            assert reply_of(protocol, given.completion()).role == "assistant"
