"""Agents that talk to the gateway through the official clients, one for each protocol."""

import json

import httpx

from memory.store.models import StoredEvent
from memory.store.turns import load_turns
from studio.gateway.models import LiveRun
from tests.support.memory_model import service_report
from tests.support.model_server import call

READ = {"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}
SYSTEM, TASK = "You run services.", "List the port of every service."


class Agent:
    """Keeps a history as agents do, and speaks chat completions."""

    route = "chat/completions"

    def __init__(self, url, token, upstream, name="run-1"):
        import openai

        self.url, self.token, self.upstream, self.name = url, token, upstream, name
        self.base_url = f"{url}/gateway/airline/{name}/v1"
        self.client = openai.OpenAI(base_url=self.base_url, api_key=token, max_retries=0)
        self.options = {"model": "whatever", "tools": [READ]}
        self.streams = False
        self.messages = [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": TASK},
        ]

    def named(self, name):
        return type(self)(self.url, self.token, self.upstream, name)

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
        return self.go_on(self.ask(*answers, **options))

    def called(self, reply):
        """The names of the tools that a reply calls."""
        return [made.function.name for made in reply.tool_calls or ()]

    def go_on(self, message):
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
        """The first under its name."""
        return LiveRun.objects.filter(name=self.name).earliest("pk").run

    @property
    def turns(self):
        return load_turns(self.run)

    def events(self, kind):
        stored = StoredEvent.objects.filter(replay__run=self.run, kind=kind).order_by("pk")
        assert all(each.origin == "recorded" for each in stored)
        return [each.event for each in stored]


class AnthropicAgent(Agent):
    route = "messages"

    def __init__(self, *arguments):
        import anthropic

        super().__init__(*arguments)
        base_url = self.base_url.removesuffix("/v1")
        self.client = anthropic.Anthropic(base_url=base_url, api_key=self.token, max_retries=0)
        tools = [{"name": "read", "input_schema": {"type": "object"}}]
        self.options = {"model": "whatever", "max_tokens": 100, "system": SYSTEM, "tools": tools}
        self.messages = [{"role": "user", "content": [{"type": "text", "text": TASK}]}]

    def ask(self, *answers, **options):
        self.upstream.script(*answers)
        *earlier, last = self.messages
        marked = last["content"][-1] | {"cache_control": {"type": "ephemeral"}}
        messages = [*earlier, last | {"content": [*last["content"][:-1], marked]}]
        request = {"messages": messages, **self.options, **options}
        if not self.streams:
            return self.client.messages.create(**request)
        with self.client.messages.stream(**request) as stream:
            return stream.get_final_message()

    def called(self, reply):
        return [block.name for block in reply.content if block.type == "tool_use"]

    def go_on(self, reply):
        blocks = [block.model_dump(exclude_none=True) for block in reply.content]
        self.messages.append({"role": "assistant", "content": blocks})
        results = [
            {"type": "tool_result", "tool_use_id": b.id, "content": service_report(**b.input)}
            for b in reply.content
            if b.type == "tool_use"
        ]
        self.messages += [{"role": "user", "content": results}] if results else []
        return reply


class ResponsesAgent(Agent):
    route = "responses"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        tools = [{"type": "function", "name": "read", "parameters": {"type": "object"}}]
        self.options = {"model": "whatever", "instructions": SYSTEM, "tools": tools}
        self.messages = [{"role": "user", "content": TASK}]

    def ask(self, *answers, **options):
        self.upstream.script(*answers)
        request = {"input": self.messages, **self.options, **options}
        if not self.streams:
            return self.client.responses.create(**request)
        with self.client.responses.stream(**request) as stream:
            events = list(stream)
            assert [event.sequence_number for event in events] == list(range(len(events)))
            reply = stream.get_final_response()
        done = [event.item.id for event in events if event.type == "response.output_item.done"]
        assert (done, events[0].response.id) == ([item.id for item in reply.output], reply.id)
        return reply

    def called(self, reply):
        return [item.name for item in reply.output if item.type == "function_call"]

    def go_on(self, reply):
        self.messages += [item.model_dump(exclude_none=True) for item in reply.output]
        self.messages += self.results(reply)
        return reply

    def results(self, reply):
        return [
            {
                "type": "function_call_output",
                "call_id": item.call_id,
                "output": service_report(**json.loads(item.arguments)),
            }
            for item in reply.output
            if item.type == "function_call"
        ]


class ChainingAgent(ResponsesAgent):
    """Sends only what is new, with `previous_response_id`."""

    def go_on(self, reply):
        self.options["previous_response_id"], self.messages = reply.id, self.results(reply)
        return reply
