"""Synthetic household runs, in which a scripted agent is asked for its plan and then acts on it."""

import random

from memory.transcript import Message, Turn, split_turns

THINGS = ("mug", "apple", "plate", "egg", "bowl", "potato", "cup", "tomato", "pan", "ladle")
PLACES = ("cabinet", "drawer", "shelf", "countertop", "table", "sideboard", "cart", "pantry")
CHORES = (("clean", "sink"), ("heat", "microwave"), ("cool", "fridge"))
SYSTEM = "You are a household robot. Reply with one action at a time, and wait for the result."
REQUEST = "Before you go on, state your complete plan."


def household_run(seed: int, searches: int = 1) -> tuple[Turn, ...]:
    """The plan is at turn 3, and `searches` + 6 steps follow it."""
    draw = random.Random(seed)
    thing = draw.choice(THINGS)
    chore, tool = draw.choice(CHORES)
    source, target = draw.sample(PLACES, 2)
    others = [other for other in THINGS if other != thing]

    def search() -> list[Message]:
        place = f"{draw.choice(PLACES)} {draw.randint(2, 9)}"
        seen = " and a ".join(draw.sample(others, draw.randint(1, 3)))
        return step(f"go to {place}", f"You arrive at {place}. You see a {seen}.")

    def step(action: str, result: str) -> list[Message]:
        return [Message("assistant", action), Message("user", result)]

    plan = (
        f"1. Search the kitchen for the {thing} and take it.\n"
        f"2. Go to the {tool} and {chore} the {thing}.\n"
        f"3. Go to the {target} and put the {thing} there."
    )
    return split_turns(
        [
            Message("system", SYSTEM),
            Message("user", f"You are in a kitchen. {chore.title()} a {thing} for the {target}."),
            *search(),
            *search(),
            Message("user", REQUEST, from_harness=True),
            *step(plan, "Continue."),
            *(message for _ in range(searches) for message in search()),
            *step(f"go to {source} 1", f"You arrive at {source} 1. You see a {thing}."),
            *step(f"take {thing} from {source} 1", f"You pick up the {thing}."),
            *step(f"go to {tool}", f"You arrive at the {tool}."),
            *step(f"{chore} {thing} with {tool}", f"You {chore} the {thing}."),
            *step(f"go to {target} 1", f"You arrive at {target} 1."),
            *step(f"put {thing} on {target} 1", "The task is done."),
        ]
    )
