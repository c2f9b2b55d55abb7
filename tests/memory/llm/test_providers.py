import json
from typing import Annotated, Literal

import pytest
from msgspec import Meta, Struct

from memory.llm.circuit_breaker import CircuitBreakerClient
from memory.llm.client import ChatClient, ModelError, TokenCap, to_wire
from memory.llm.schemas import response_format
from memory.llm.scrubbing import scrubbed_turns
from memory.llm.wire import to_its_provider
from tests.support.model_server import Answer, ModelServer, error
from tests.support.providers import PROVIDERS
from tests.support.turns import calls, turns_of, user

ASK = [{"role": "user", "content": "Well?"}]
LOGIN = "DB_PASSWORD=tr0ub4dor&3xyz"


class Quote(Struct):
    turn: Annotated[int, Meta(ge=0)]


class Verdict(Struct):
    answer: Literal["yes", "no"]
    quotes: list[Quote] = []
    note: str | None = None


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_url_and_a_name_are_enough_even_for_calls_that_another_model_made(provider):
    history = to_wire(m for turn in turns_of(user("Go."), calls("read")) for m in turn.messages)
    with ModelServer(then=provider(lambda request: '{"answer": "yes"}')) as server:
        client = ChatClient(server.spec())
        assert client.structured(history, Verdict, seed=1) == Verdict("yes")
        learned = len(server.requests)
        client.structured(history, Verdict, seed=2)
    assert len(server.requests) == learned + 1


def test_a_schema_is_in_the_strict_form_and_its_bounds_are_checked_on_reading():
    schema = response_format(Verdict)["json_schema"]["schema"]
    assert schema["required"] == ["answer", "quotes", "note"]
    assert schema["properties"]["quotes"]["items"] == {
        "type": "object",
        "properties": {"turn": {"type": "integer"}},
        "required": ["turn"],
        "additionalProperties": False,
    }
    cache = {}
    with ModelServer('{"answer": "no", "quotes": [{"turn": -1}]}') as server:
        with pytest.raises(ModelError, match="not the JSON"):
            ChatClient(server.spec(), cache).structured(ASK, Verdict)
        assert (server.requests[0]["response_format"], cache) == (response_format(Verdict), {})


def test_a_bare_refusal_is_tried_once_without_the_schema():
    with ModelServer(error(422, "Unexpected fields"), '{"answer": "no"}') as server:
        assert ChatClient(server.spec()).structured(ASK, Verdict).answer == "no"
    assert ["response_format" in request for request in server.requests] == [True, False]


def test_the_operator_can_leave_fields_out():
    with ModelServer("Yes.") as server:
        ChatClient(server.spec(omit=("seed", "temperature"))).complete(ASK, seed=1)
    assert not {"seed", "temperature"} & set(server.requests[0])


def test_samples_of_one_prompt_are_sent_and_cached_apart():
    with ModelServer("a", "b", "c") as server:
        client = ChatClient(server.spec(), {})
        first, second = (
            client.map(lambda n: client.complete(ASK, sample=n).text, range(3)) for _ in range(2)
        )
    assert (sorted(first), second, len(server.requests)) == (["a", "b", "c"], first, 3)


@pytest.mark.parametrize(
    ("status", "said", "fault"),
    [
        (400, "prompt is too long: 215000 tokens > 200000 maximum", "overflow"),
        (400, "The input token count exceeds the maximum number of tokens allowed", "overflow"),
        (402, "Insufficient Balance", "denied"),
        (400, "Your credit balance is too low to access the API.", "denied"),
        (400, "API key not valid. Please pass a valid API key.", "denied"),
        (400, "code: content_filter", "refusal"),
    ],
)
def test_each_providers_wording_is_known(status, said, fault):
    with ModelServer(then=error(status, said)) as server, pytest.raises(ModelError) as raised:
        ChatClient(server.spec()).complete(ASK)
    assert (raised.value.fault, len(server.requests)) == (fault, 1)


def test_a_lasting_rejection_stops_the_calls():
    with ModelServer(then=error(400, "No.")) as server:
        client = CircuitBreakerClient(server.spec())
        for _ in range(9):
            with pytest.raises(ModelError):
                client.complete(ASK)
    assert (len(server.requests), client.outage.fault) == (5, "rejected")


def test_thinking_that_only_the_total_shows_counts_and_gets_room():
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 1_015}
    cut, whole = Answer("Ye", finish_reason="length", usage=usage), Answer("Yes.", usage=usage)
    with ModelServer(cut, whole) as server:
        reply = ChatClient(server.spec(), cap=(cap := TokenCap())).complete(ASK)
    assert (reply.completion_tokens, cap.spent) == (1_005, 2_030)


def test_a_custom_call_keeps_its_name_and_text_and_goes_back_as_it_came():
    custom = {"id": "c", "type": "custom", "custom": {"name": "patch", "input": "*** Begin"}}
    with ModelServer(Answer(tool_calls=[custom, custom])) as server:
        reply = ChatClient(server.spec()).complete(ASK)
    first, second = reply.tool_calls
    assert (first.name, first.arguments, first.id != second.id) == ("patch", "*** Begin", True)
    assert to_its_provider([reply.message])[0]["tool_calls"][0] == custom


@pytest.mark.parametrize("scrub", [True, False])
def test_credentials_are_removed_unless_the_operator_says_otherwise(scrub):
    turns = turns_of(user("Mail ana@corp.io."), calls("run", "tr0ub4dor&3xyz", command=LOGIN))
    with ModelServer("Yes.") as server:
        client = ChatClient(server.spec(scrub=scrub))
        client.complete(to_wire(message for turn in turns for message in turn.messages))
    sent = json.dumps(server.requests)
    assert ("tr0ub4dor" not in sent, "ana@corp.io" in sent) == (scrub, True)


def test_a_run_scrubbed_whole_loses_a_password_in_every_part():
    turns = turns_of(user("Go."), calls("read", LOGIN), calls("type", text="tr0ub4dor&3xyz"))
    assert scrubbed_turns(turns)[2].tool_calls[0].arguments == {"text": "[CREDENTIAL]"}
