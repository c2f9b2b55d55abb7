"""Every memory call of a replay as a prompt and a reply, whichever engine made it.

These are the model engine's own prompts, so a model trained on them drops straight back in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory.engines.model.answers import write_reply
from memory.engines.model.prompts import prompt_hash, render, template_for
from memory.events import AnyEvent, ModelCall, Page
from memory.llm.wire import ChatMessage
from memory.replays.rebuild import failed_requests, walk
from memory.settings import MemorySettings
from memory.state.requests import Request
from memory.transcript import Turn


@dataclass(frozen=True)
class Call:
    request: Request
    template: str
    prompt: list[ChatMessage]
    reply: str
    """The answer in the model engine's format, free of any chatter that a model put around it."""
    made: ModelCall | None
    """The call that a model really answered, with its reply as it came."""

    @property
    def stage(self) -> str:
        """`cue`, `recall`, `bank`, `intervention` or `summary`."""
        return self.template.partition("/")[0]

    @property
    def exact(self) -> bool:
        """False when a model was sent some other prompt than this one."""
        return self.made is None or self.made.prompt_hash == prompt_hash(self.prompt)


class Calls:
    """Made once for a replay. A prompt is written only when its event is asked for."""

    def __init__(
        self, turns: Sequence[Turn], settings: MemorySettings, events: Sequence[AnyEvent] = ()
    ) -> None:
        self._turns, self._settings, self._events = turns, settings, events
        self._exchanges = dict(walk(turns, settings, events))

    def of(self, event: AnyEvent) -> list[Call]:
        """One call for each page of a recall, and none for an event that no engine wrote.

        A reviewer's recall need not be among the replay's events.
        """
        exchanges = self._exchanges.get(event)
        if exchanges is None:
            pages = [page for page in self._events if isinstance(page, Page)]
            *_, (_, exchanges) = walk(self._turns, self._settings, [*pages, event])
        return [
            _call(request, write_reply(answer), next(iter(answer.calls), None))
            for request, answer in exchanges
        ]

    def of_failure(self, position: int) -> list[Call]:
        """The calls behind the failure at this position in the events. They have no `reply`."""
        requests = failed_requests(self._turns, self._settings, self._events, position)
        made = self._events[position].calls
        return [_call(request, "", call) for request, call in zip(requests, made, strict=False)]


def _call(request: Request, reply: str, made: ModelCall | None) -> Call:
    # A request caches its texts, so the one that is kept for the whole replay stays unread.
    request = replace(request)
    template = made.template if made else template_for(request)
    return Call(request, template, render(template, request), reply, made)
