"""Synthetic runs for speed and size: each turn is one tool call and a 2,000-character result."""

import json
import random
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase
from typing import Any

RESULT_LENGTH = 2_000
TURNS_PER_RUN = 100
RARE_PHRASE = "violet heron at dusk"
"""In one turn of one run: `RARE_TURN` of `RARE_RUN`."""
RARE_RUN, RARE_TURN = 7, 42
COMMON_WORD = "record"
"""In every turn."""

Record = dict[str, Any]

_draw = random.Random(0)
_WORDS = ["".join(_draw.choices(ascii_lowercase, k=_draw.randint(2, 9))) for _ in range(30_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def synthetic_run(number: int, turns: int = TURNS_PER_RUN) -> Record:
    """An OpenAI chat log. Every other run fails."""
    draw = random.Random(number)
    messages: list[Record] = [{"role": "user", "content": f"Audit ledger {number}, please."}]
    for turn in range(1, turns + 1):
        words = draw.choices(_WORDS, cum_weights=_ZIPF, k=RESULT_LENGTH // 4)
        rare = [RARE_PHRASE] * ((number, turn) == (RARE_RUN, RARE_TURN))
        result = " ".join([COMMON_WORD, f"R{number}x{turn}", *rare, *words])[:RESULT_LENGTH]
        function = {"name": "read_ledger", "arguments": json.dumps({"page": turn})}
        call = {"id": f"call_{turn}", "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result},
        ]
    return {"id": f"ledger-{number}", "reward": number % 2, "messages": messages}


def synthetic_runs(first_turn: int, last_turn: int) -> Iterator[Record]:
    """The runs that take a project from `first_turn` turns to `last_turn`."""
    return map(synthetic_run, range(first_turn // TURNS_PER_RUN, last_turn // TURNS_PER_RUN))


def write_lines(path: Path, records: Iterable[Record]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path
