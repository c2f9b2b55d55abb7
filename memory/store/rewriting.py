"""Replacing the turns of a live run whose start arrived after its middle."""

from django.db import transaction

from memory.store import identity
from memory.store.matching import Incoming
from memory.store.models import Fingerprint, Run
from memory.store.replays import append_events, recorded_replay
from memory.store.saving import short_request
from memory.store.turns import load_turns, replace_ending


@transaction.atomic
def rewrite_run(run: Run, incoming: Incoming) -> None:
    """Only for a run that nobody has worked on: its replays and findings are thrown away."""
    run.replays.all().delete()
    run.findings.all().delete()
    replace_ending(run, load_turns(run), incoming.turns)

    transcript = incoming.transcript
    run.fingerprint, run.findings_cover = incoming.fingerprints[-1], 0
    run.reasons_version = 0
    run.task_key = identity.task_key(transcript)
    run.request = short_request(transcript)
    run.save()
    Fingerprint.objects.get_or_create(project_id=run.project_id, digest=run.fingerprint, run=run)
    if transcript.events:
        append_events(recorded_replay(run), transcript.events)
