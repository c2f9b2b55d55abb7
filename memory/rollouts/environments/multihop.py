"""Seeded, synthetic multi-hop tasks in which an early clue matters late.

The agent follows a route, one record at a time. Only the last record says which earlier stops'
seals open the vault, so no clue can be told from the noise around it when it is first read.
"""

import random
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, product

from msgspec import Struct

from memory.errors import Refused
from memory.rollouts.environments.base import Task
from memory.rollouts.environments.library import INSTRUCTIONS, TOOLS, Library, LibraryEpisode

# named: the last record names the stop, so an agent that forgot its seal can visit it again.
# described: it names only the keeper, who also keeps stops that are not on the route.
# two-part: it names two keepers.
GROUPS = ("named", "described", "described", "two-part")
DECOYS = 3
MAX_TASKS = 10_000
HOPS = range(4, 201)

_STEMS = ["".join(sounds) for sounds in product("BDFGHKLMNPRSTV", "aeiou", "lmnrs", "dgkptv")]
_PLACES = ("Mill", "Quay", "Abbey", "Forge", "Ferry", "Tower", "Market", "Orchard")
_NOISE = (
    ("Travellers mention", "An old survey notes", "The parish book records", "Carters speak of"),
    ("a leaning", "a whitewashed", "a disused", "a narrow", "a mossy", "a much repaired"),
    ("granary", "footbridge", "boathouse", "dovecote", "bakery", "sundial", "well", "stable"),
    ("beside the lower meadow", "behind the smithy", "above the weir", "under the limes"),
    ("which floods in spring", "where swallows nest", "which nobody claims", "now used for hay"),
)


class Stop(Struct, frozen=True):
    name: str
    keeper: str
    seal: str


class Route(Struct, frozen=True):
    task: Task
    documents: dict[str, str]


class MultiHop:
    instructions = INSTRUCTIONS
    tools = TOOLS

    def __init__(
        self, seed: int = 0, count: int = 100, min_hops: int = 8, max_hops: int = 44, noise: int = 6
    ) -> None:
        """Make `count` tasks. Each record holds `noise` sentences that do not matter."""
        if not (min_hops in HOPS and max_hops in HOPS and min_hops <= max_hops):
            raise Refused(f"Hops must be from {HOPS[0]} to {HOPS[-1]}, with min_hops the smaller.")
        if not (1 <= count <= MAX_TASKS and 0 <= noise <= 60):
            raise Refused(f"The count must be from 1 to {MAX_TASKS:,}, and noise from 0 to 60.")
        self._seed, self._count, self._noise = seed, count, noise
        self._hops = (min_hops, max_hops)
        self.start = lru_cache(maxsize=4)(self._start)

    def tasks(self) -> Iterator[Task]:
        return (self.route(number, records=False).task for number in range(1, self._count + 1))

    def _start(self, task_id: str) -> LibraryEpisode:
        route = self.route(int(task_id.rpartition("-")[2]))
        # Were the last lines searched, the word "vault" would lead straight to the route's end.
        searched = {name: text.rpartition("\n")[0] for name, text in route.documents.items()}
        return LibraryEpisode(Library(route.documents, searched), route.task.answers)

    def route(self, number: int, *, records: bool = True) -> Route:
        """A task depends on the seed and its number alone, not on how many others there are."""
        chance = random.Random(f"{self._seed}/{number}")
        hops, group = chance.randint(*self._hops), GROUPS[(number - 1) % len(GROUPS)]
        stops, decoys = _stops(chance, hops)
        early = stops[1 : max(3, hops // 3)]
        clues = chance.sample(early, 2 if group == "two-part" else 1)
        answer = " ".join(stop.seal for stop in clues)
        prompt = (
            f"A route starts at {stops[0].name}. Each stop's record names the next stop. Follow "
            "the route to its end, where the last record says what opens the vault. What opens it?"
        )
        task = Task(f"route-{self._seed}-{number}", prompt, group, (answer,))
        if not records:
            return Route(task, {})
        onward = {
            stop: f"From {stop.name} the route goes on to {following.name}."
            for stop, following in pairwise(stops)
        }
        onward[stops[-1]] = f"The route ends at {stops[-1].name}. {_lock(group, clues)}"
        # A decoy leads on as any stop does, so that only the way there shows what is on the route.
        for decoy in decoys:
            other = chance.choice([other for other in chance.sample(decoys, 2) if other != decoy])
            onward[decoy] = f"From {decoy.name} the route goes on to {other.name}."
        shelved = chance.sample(list(onward), len(onward))
        return Route(task, {s.name: self._record(chance, s, onward[s]) for s in shelved})

    def _record(self, chance: random.Random, stop: Stop, onward: str) -> str:
        lines = [" ".join(map(chance.choice, _NOISE)) + "." for _ in range(self._noise)]
        keeper = f"The keeper of {stop.name} is {stop.keeper}."
        for fact in (keeper, f"The seal of {stop.name} is {stop.seal}."):
            lines.insert(chance.randint(0, len(lines)), fact)
        return "\n".join([*lines, onward])


def _stops(chance: random.Random, hops: int) -> tuple[list[Stop], list[Stop]]:
    """The route, and for each of its keepers some stops that are not on it."""
    count = hops * (1 + DECOYS)
    stems = iter(chance.sample(_STEMS, count + 2 * hops))
    keepers = [f"{next(stems)}a {next(stems)}er" for _ in range(hops)]
    stops = [
        Stop(f"{next(stems)}on {chance.choice(_PLACES)}", keepers[position % hops], f"S{seal}")
        for position, seal in enumerate(chance.sample(range(10_000, 100_000), count))
    ]
    return stops[:hops], stops[hops:]


def _lock(group: str, clues: list[Stop]) -> str:
    if group == "named":
        return f"The vault opens with the seal of {clues[0].name}."
    seals = (f"the seal of the stop on this route kept by {stop.keeper}" for stop in clues)
    return f"The vault opens with {', then '.join(seals)}."
