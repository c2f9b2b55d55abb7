"""Records that tools returned, such as an order or an account, as the bank keeps them."""

from functools import lru_cache
from typing import NamedTuple

from memory.engines.extractive.watch.scene import Scene, body
from memory.state.bank import Entry
from memory.text.steps import Step
from memory.text.values import holds, naming_key, parse_json

MAX_FIELDS = 12
MAX_FIELD_LENGTH = 32
MAX_RESULT_LENGTH = 20_000


class Entity(NamedTuple):
    entry: Entry
    key: str
    id: str
    fields: dict[str, str]

    @property
    def kind(self) -> str:
        """What the record is of: `order`, for an `order_id`."""
        return self.key.rpartition("_")[0].replace("_", " ") or "record"

    def showing(self, keys: list[str]) -> str:
        fields = ", ".join(f"{key}: {self.fields[key]}" for key in keys)
        return f"{self.kind.capitalize()} {self.id} has {fields} [turn {self.entry.cites[-1]}]"


def save_records(scene: Scene) -> None:
    for step in scene.latest.steps:
        for record in records(scene) if step.changes and not step.failed else ():
            if holds(step.signature, record.id):
                scene.save("Changed", record.id)
        if not step.failed and (text := _written(step)):
            older = [r.entry for r in records(scene) if text.startswith(f"{r.key}: {r.id}, ")]
            if older and body(older[0]) != text:
                scene.delete(older[0])
            scene.save("Record", text)


def records(scene: Scene) -> list[Entity]:
    return [_parsed(entry) for entry in scene.entries("Record")]


def is_changed(scene: Scene, record: Entity) -> bool:
    return any(body(entry) == record.id for entry in scene.entries("Changed"))


def just_read(scene: Scene) -> bool:
    return any(not scene.age(entry) for entry in scene.entries("Record"))


def in_focus(scene: Scene) -> list[Entity]:
    """Of each kind of record, the only one, or else the one that was last spoken of alone."""
    kinds: dict[str, list[Entity]] = {}
    for record in records(scene):
        kinds.setdefault(record.key, []).append(record)
    texts = [text for each in reversed(scene.recent) for text in (each.heard, each.said)]
    focus = []
    for group in kinds.values():
        spoken = (
            [r for r in group if holds(text, r.id)]
            for text in (*texts, scene.opening.heard)
            if text
        )
        found = group if len(group) == 1 else next(filter(None, spoken), [])
        focus += found if len(found) == 1 else []
    return focus


def _written(step: Step) -> str:
    data = parse_json(step.result) if len(step.result) < MAX_RESULT_LENGTH else None
    if not isinstance(data, dict):
        return ""
    if not naming_key(data) and isinstance(step.call.arguments, dict):
        data = step.call.arguments | data
    key = naming_key(data)
    fields = [
        f"{name}: {str(value).lower() if isinstance(value, bool) else value}"
        for name, value in data.items()
        if isinstance(value, str | int | float) and name != key
        if 0 < len(str(value)) <= MAX_FIELD_LENGTH and not {",", "\n"} & set(f"{name}{value}")
    ]
    return ", ".join((f"{key}: {data[key]}", *fields[:MAX_FIELDS])) if key and fields else ""


@lru_cache(maxsize=256)
def _parsed(entry: Entry) -> Entity:
    (key, _, id_), *fields = (field.partition(": ") for field in body(entry).split(", "))
    values = {name: value for name, _, value in fields}
    return Entity(entry, key, id_, values)
