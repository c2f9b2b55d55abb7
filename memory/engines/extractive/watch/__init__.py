"""The extractive memory agent. Each module watches for one kind of forgetting: `remember` keeps the
bank, and `remind` speaks only when the latest turn goes against an entry. A reminder sets cited
quotations side by side and draws no conclusion, so it can be needless but not false."""

from memory.engines.extractive.watch import facts, repeats, requirements, rules
from memory.engines.extractive.watch.scene import ParsedTurn, Reminder, Scene, cited
from memory.events import BankOperation, BankUpdate, Forgetting
from memory.state.bank import Bank
from memory.state.requests import (
    BankAnswer,
    BankRequest,
    InterventionAnswer,
    InterventionRequest,
    Watch,
)
from memory.text.identity_cache import IdentityCache
from memory.text.prose import excerpt, quoted
from memory.text.relevance import best_matches

QUIET_TURNS = 24
CONCERNS = (facts, repeats, rules, requirements)
"""When several have something to say, the earliest is heard."""


class Watcher:
    def __init__(self) -> None:
        self._read = IdentityCache(ParsedTurn, capacity=64)
        self._last: dict[int, ParsedTurn] = {}

    def update_bank(self, request: BankRequest) -> BankAnswer:
        return BankAnswer(_remember(self._scene(request)))

    def intervene(self, request: InterventionRequest) -> InterventionAnswer:
        scene = self._scene(request)
        if not request.bank.status:
            scene = Scene(scene.opening, scene.recent, _scratch_bank(scene))
        found = (reminder for concern in CONCERNS for reminder in concern.remind(scene))
        reminder = next((each for each in found if _is_due(each, request)), None)
        if reminder is None and request.must_remind:
            reminder = _nearest_entry(scene)
        if reminder is None:
            return InterventionAnswer()
        return InterventionAnswer(
            reminder.text,
            reminder.forgetting,
            tuple(entry.id for entry in reminder.grounds),
            cites=tuple(turn for entry in reminder.grounds for turn in entry.cites) or (0,),
        )

    def _scene(self, watch: Watch) -> Scene:
        last = self._last  # It holds all but at most one of the turns that are seen now.
        parsed = [last.get(id(turn)) or self._read(turn) for turn in (watch.opening, *watch.recent)]
        self._last = {id(each.turn): each for each in parsed}
        return Scene(parsed[0], parsed[1:], watch.bank)


def _remember(scene: Scene) -> tuple[BankOperation, ...]:
    for concern in CONCERNS:
        concern.remember(scene)
    if (scene.operations or not scene.bank.status) and (now := _status(scene)) != scene.bank.status:
        scene.operations.append(BankOperation("update_status", now, cites=(scene.latest.number,)))
    return tuple(scene.operations)


def _status(scene: Scene) -> str:
    requests = (reading for reading in reversed(scene.recent) if len(reading.heard) > 40)
    if request := next(requests, None):
        asked = f"Last asked, at turn {request.number}: {excerpt(request.heard, 120)}"
    else:
        asked = scene.bank.status.partition("\n")[0] or f"Task: {excerpt(scene.opening.heard, 120)}"
    failures = [step for step in scene.latest.steps if step.failed]
    return asked + "".join(f"\nStuck at turn {step.turn} on {step.label}." for step in failures[:1])


def _scratch_bank(scene: Scene) -> Bank:
    """What the window alone would put in a bank, for when none is kept."""
    bank = Bank()
    for seen in range(len(scene.recent) + 1):
        earlier = Scene(scene.opening, scene.recent[:seen], bank)
        turn = earlier.latest.number + 1
        bank = bank.after(BankUpdate(turn=turn, operations=bank.settle(_remember(earlier), turn)))
    return bank


def _is_due(reminder: Reminder, request: InterventionRequest) -> bool:
    # An agent that goes on in circles after one reminder will not hear the next just yet.
    if reminder.forgetting == "repeat":
        earlier = [said.turn for said in request.said if said.forgetting == "repeat"]
        return not earlier or request.turn - earlier[-1] >= QUIET_TURNS
    return not any(said.entries[:1] == (reminder.grounds[0].id,) for said in request.said)


def _nearest_entry(scene: Scene) -> Reminder:
    entries = scene.bank.entries
    if not entries:
        return Reminder("requirement", f"The task is {quoted(scene.opening.heard, 300)}", ())
    query = scene.latest.turn.text[:4_000]
    entry = entries[best_matches(query, [entry.content for entry in entries])[0]]
    kind: Forgetting = "fact" if entry.layer == "knowledge" else "repeat"
    return Reminder(kind, f"{entry.content} {cited(entry)}", (entry,))
