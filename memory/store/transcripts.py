"""A stored run as a transcript again."""

from msgspec.structs import asdict

from memory.store.models import Run
from memory.store.replays import RECORDED, events_of
from memory.store.turns import load_turns
from memory.transcript import Transcript

SHARED_FIELDS = (
    *("format", "task_id", "attempt", "benchmark", "source_id", "parent_source_id"),
    *("parent_call_id", "agent", "model", "outcome", "reward", "started_at", "incomplete"),
    *("outcome_inferred", "scores", "invalid"),
)


def transcript_of(run: Run) -> Transcript:
    """With the memory that the run really had, but without replays or labels."""
    recorded = run.replays.filter(key=RECORDED).first()
    return Transcript(
        turns=tuple(load_turns(run)),
        events=tuple(events_of(recorded)) if recorded else (),
        **{name: getattr(run, name) for name in SHARED_FIELDS},
        **asdict(run.details.values),
    )
