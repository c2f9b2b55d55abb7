"""Replacing the turns of a live run whose start arrived after its middle."""

from django.db import transaction

from memory.store import identity, search_index
from memory.store.models import Fingerprint, Run
from memory.store.replays import append_events, recorded_replay
from memory.store.saving import REQUEST_LENGTH, Incoming
from memory.store.turns import NewTurn, count_turns, insert_turns, load_turns, stored_turns


@transaction.atomic
def rewrite_run(run: Run, incoming: Incoming) -> None:
    """Only for a run that nobody has worked on: its replays and findings are thrown away."""
    old = [NewTurn(turn) for turn in load_turns(run)]
    search_index.remove([(run.turn_key(new.turn.number), new.words) for new in old])
    stored_turns(run).delete()
    run.replays.all().delete()
    run.findings.all().delete()
    count_turns(run, old, -1)

    transcript = incoming.transcript
    insert_turns(run, incoming.turns)
    count_turns(run, incoming.turns)
    run.fingerprint, run.findings_cover = incoming.fingerprints[-1], 0
    run.task_key = identity.task_key(transcript)
    run.request = " ".join(identity.opening_request(transcript).split())[:REQUEST_LENGTH]
    run.save()
    known = Fingerprint(project_id=run.project_id, digest=run.fingerprint, run=run)
    Fingerprint.objects.bulk_create([known], ignore_conflicts=True)
    if transcript.events:
        append_events(recorded_replay(run), transcript.events)
