import json

import httpx
import pytest

from memory.settings import for_trigger
from memory.store.models import StoredEvent
from memory.store.turns import load_turns
from studio.accounts.credentials import issue_token
from studio.gateway.models import GatewaySettings, LiveRun
from tests.support.memory_model import service_report
from tests.support.model_server import ModelServer, call

READ = {"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}


@pytest.fixture
def upstream(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("CUEBOOK_MODEL_URL", server.url)
        monkeypatch.setenv("CUEBOOK_MODEL", "scripted")
        monkeypatch.setenv("CUEBOOK_MODEL_KEY", "operators-key")
        yield server


@pytest.fixture
def small_budget(project):
    project.memory_settings = for_trigger(600, 500)
    project.save()
    GatewaySettings.objects.create(project=project, mode="project")


class Agent:
    """Keeps a history as agents do, and talks through the official client."""

    def __init__(self, url, token, upstream, name="run-1"):
        import openai

        self.url, self.token, self.upstream, self.name = url, token, upstream, name
        self.base_url = f"{url}/gateway/airline/{name}/v1"
        self.client = openai.OpenAI(base_url=self.base_url, api_key=token, max_retries=0)
        self.options = {"model": "whatever", "tools": [READ]}
        self.streams = False
        self.messages = [
            {"role": "system", "content": "You run services."},
            {"role": "user", "content": "List the port of every service."},
        ]

    def named(self, name):
        return Agent(self.url, self.token, self.upstream, name)

    def ask(self, *answers, **options):
        """The message that comes back, which is not added to the history."""
        from openai.lib.streaming.chat import ChatCompletionStreamState

        self.upstream.script(*answers)
        request = {"messages": self.messages, **self.options, **options}
        if not self.streams:
            return self.client.chat.completions.create(**request).choices[0].message
        state = ChatCompletionStreamState()
        for chunk in self.client.chat.completions.create(stream=True, **request):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot.choices[0].message

    def step(self, *answers, **options):
        message = self.ask(*answers, **options)
        self.messages.append(message.model_dump(exclude_none=True))
        for made in message.tool_calls or ():
            report = service_report(json.loads(made.function.arguments)["number"])
            self.messages.append({"role": "tool", "tool_call_id": made.id, "content": report})
        return message

    def read_services(self, count):
        for number in range(1, count + 1):
            self.step(call("read", number=number))

    def post(self, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.post(f"{self.base_url}/{path}", headers=headers, timeout=60, **options)

    @property
    def run(self):
        return LiveRun.objects.get(name=self.name).run

    @property
    def turns(self):
        return load_turns(self.run)

    def events(self, kind):
        stored = StoredEvent.objects.filter(replay__run=self.run, kind=kind).order_by("pk")
        assert all(each.origin == "recorded" for each in stored)
        return [each.event for each in stored]


@pytest.fixture
def agent(live_server, transactional_db, reviewer, upstream):
    return Agent(live_server.url, issue_token(reviewer), upstream)


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def either_agent(request, agent):
    agent.streams = request.param
    return agent
