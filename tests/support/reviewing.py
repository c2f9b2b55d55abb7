"""Short ways to label, queue and race in a test."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

from django.db import connection
from django.utils import timezone

from annotation.kinds import NoPivot, Pivot, Rating
from annotation.labels.checks import Place
from annotation.labels.saving import save_label
from annotation.models import Claim
from annotation.queues.claims import submit
from annotation.queues.making import create_queue
from annotation.queues.subjects import Subject
from memory.errors import Refused
from memory.events import Recall
from memory.settings import PAPER
from memory.store.replays import save_replay
from tests.support.turns import calls, says, transcript_of, user


def failure(task, attempt="0", **fields):
    """A failed run of six turns."""
    return transcript_of(
        user(f"Change booking B{task} to Friday."),
        *(calls("get_booking", f"leg {leg} is basic economy", leg=leg) for leg in range(4)),
        calls("update_booking", booking=f"B{task}"),
        says("It is changed."),
        **{"task_id": str(task), "attempt": attempt, "outcome": "failure"} | fields,
    )


def add_recalls(run, count=1):
    recalls = [
        Recall(turn=3, intent=f"What is leg {n}?", pages=(), text=f"Leg {n} is basic economy.")
        for n in range(count)
    ]
    return list(save_replay(run, PAPER, "extractive", recalls).events.order_by("pk"))


def mark(reviewer, run, turn, **fields):
    """A turn of None says that the run has no pivot."""
    return save_label(reviewer, (NoPivot if turn is None else Pivot)(**fields), Place(run, turn))


def rate(reviewer, recall, relevance, coverage=5, consistency=5, **fields):
    rating = Rating(relevance=relevance, coverage=coverage, consistency=consistency, **fields)
    return save_label(reviewer, rating, Place.of_event(recall))


def queue_of(owner, things, reviews=1, **fields):
    """A queue of these runs, or of these recalls."""
    of_recalls = hasattr(things[0], "replay")
    runs = [thing.replay.run if of_recalls else thing for thing in things]
    subjects = [
        Subject(run.pk, thing.pk if of_recalls else None)
        for run, thing in zip(runs, things, strict=True)
    ]
    fields = {"name": "Failures", "kind": "recalls" if of_recalls else "runs"} | fields
    return create_queue(owner, runs[0].project, subjects, reviews_per_item=reviews, **fields)


def review(reviewer, item, turn=2, **fields):
    mark(reviewer, item.run, turn, **fields)
    submit(reviewer, item)


def expire_claims():
    Claim.objects.filter(state="held").update(until=timezone.now() - timedelta(seconds=1))


def at_once(*acts):
    """Run each in a thread with a connection of its own. Gives each one's result or refusal."""
    start = Barrier(len(acts))

    def race(act):
        try:
            connection.ensure_connection()
            start.wait()
            return act()
        except Refused as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(acts)) as pool:
        return list(pool.map(race, acts))
