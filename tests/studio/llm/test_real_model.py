"""Against `transformers serve`. SmolLM2 proves the plumbing, and its words are not judged."""

import httpx
import pytest
from msgspec import Struct
from msgspec.structs import replace

from memory.llm.client import ChatClient, ModelError
from memory.llm.probe import probe
from memory.settings import for_trigger
from tests.support.memory_model import service_steps
from tests.support.request_files import Rounds
from tests.support.turns import transcript_of

pytestmark = [pytest.mark.models, pytest.mark.once]


class Colour(Struct):
    colour: str


def test_the_connection_test_passes_and_names_a_wrong_url(smollm):
    assert probe(smollm) > 0
    with pytest.raises(ModelError, match="Most end in /v1"):
        probe(replace(smollm, url=smollm.url.removesuffix("/v1")))


def test_a_server_without_schemas_answers_and_a_cut_off_reply_is_a_failure(smollm):
    client = ChatClient(smollm)
    prompt = [{"role": "user", "content": 'Repeat this exactly: {"colour": "red"}'}]
    with pytest.raises(ModelError) as raised:
        client.structured(prompt, Colour, max_tokens=2)
    assert (raised.value.fault, raised.value.reply.completion_tokens) == ("cut_off", 2)


def test_the_server_takes_a_request_files_lines_and_its_answers_are_taken_back(
    smollm, transactional_db, project, add_run, settings, tmp_path, capsys
):
    brief = {"max_output_tokens": 40, "parameters": {"temperature": 0, "stop": [":"]}}
    settings.OPERATOR = {"models": {"default": {"url": smollm.url, "model": smollm.model, **brief}}}
    project.memory_settings = for_trigger(200, 300)
    project.save()
    add_run(transcript_of(*service_steps(2)))
    words = ("replay", "--project", project.slug, "--reminders", "off", "--recall", "off")
    rounds = Rounds(tmp_path, capsys, *words)
    rounds.run()
    [request] = rounds.requests
    answer = httpx.post(f"{smollm.url}/chat/completions", json=request["body"], timeout=300)
    response = {"status_code": answer.status_code, "body": answer.json()}
    report = rounds.run([{"custom_id": request["custom_id"], "response": response}])
    assert report["replies"]["taken"] == 1
    assert report["spent"] == answer.json()["usage"]["total_tokens"]
