"""Runs that outgrow a small budget, and an engine that notes what it was asked."""

import json

from hypothesis import strategies as st

from memory.engines.extractive import ExtractiveEngine
from memory.state.requests import EngineError
from tests.support.bookings import booking_steps
from tests.support.turns import calls, says, system, transcript_of, turns_of, user

IDS = st.sampled_from(["AB1234", "CD5678", "EF9012", "src/app/main.py"])
FILLER = st.builds(
    str.__mul__,
    st.sampled_from(
        ["The parcel left the depot at noon. ", "line_7 = f(x)\n", "请检查缓存。", "x"]
    ),
    st.sampled_from([0, 1, 8, 60]),
)
STEPS = st.one_of(
    st.builds(
        lambda order, note: calls(
            "get_order", json.dumps({"order_id": order, "status": "sent", "note": note}), id=order
        ),
        IDS,
        FILLER,
    ),
    st.builds(lambda text, out: calls("bash", out, command=f"cat {text}"), FILLER, FILLER),
    st.builds(lambda order: calls("cancel", "Error: not found", error=True, id=order), IDS),
    st.builds(lambda order, text: says(f"{text} Is it {order}?", text) + user(order), IDS, FILLER),
    st.just(says("Plan:\n1. Read the order\n2. Check the parcel\n3. Cancel it")),
    st.just(says("The root cause is that AB1234 was sent twice. I could not confirm the date.")),
)
LONG_RUN = st.lists(STEPS, min_size=4, max_size=14).map(
    lambda steps: turns_of(system("Only pending orders can be cancelled."), user("Help."), *steps)
)


class WatchedEngine:
    """The extractive engine, except at the stages that are given an answer or an `EngineError`."""

    name = "watched"

    def __init__(self, **answers):
        self.requests = []
        self._answers = answers
        self._engine = ExtractiveEngine()

    def __getattr__(self, stage):
        def call(request):
            self.requests.append(request)
            answer = self._answers.get(stage) or getattr(self._engine, stage)(request)
            if isinstance(answer, EngineError):
                raise answer
            return answer

        return call

    def asked(self, kind):
        return [request for request in self.requests if type(request) is kind]


def unprompted_booking(guest="Ada"):
    """The booking run with a guest who names no id, so that turn 11 needs turns 1 and 2."""
    steps = booking_steps(guest)
    steps[-4] = says("Which room would you like?") + user("The first one, with my usual card.")
    return transcript_of(*steps, task_id=guest)
