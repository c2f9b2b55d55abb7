"""Migrations that put right what an earlier release stored."""

import json
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from annotation.models import Claim, Item, Label
from annotation.queues.claims import submit
from annotation.selection.filters import filtered_runs
from memory.store import search_index
from memory.store.models import Run, StoredTurn
from memory.store.search import search
from memory.store.words import spaced_words
from memory.transcript import Message, ToolCall
from studio.deletion.deleting import delete_run
from tests.support.reviewing import add_recalls, failure, queue_of, rate, review
from tests.support.turns import calls, transcript_of, user


def migrate(name, apps=apps):
    import_module(name).Migration.operations[-1].code(apps, None)


def found(text):
    return list(search(Run.objects.all(), text)[0])


@pytest.mark.django_db(transaction=True)
def test_stored_escapes_become_findable_and_are_deleted_with_their_run(owner, add_run):
    result = json.dumps({"city": "北京", "note": "first\nsecond"})
    run, kept = add_run(transcript_of(user("go"), calls("get", result))), add_run(failure(1))
    search_index.clear()
    search_index.add(
        [
            (row.pk, spaced_words("\n".join(search_index.searchable_texts(row.turn))))
            for row in StoredTurn.objects.order_by("pk")
        ]
    )
    assert found("北京") == []

    migrate("memory.store.migrations.0003_index_escaped_text")
    assert (found("北京"), found("second"), found("Friday")) == ([run], [run], [kept])

    gone = Run.objects.get(pk=run.pk)
    delete_run(owner, run)
    for word in ("北", "second", "nsecond", "u5317"):
        assert search_index.turns_with([[word]], gone) == []
    if connection.vendor == "sqlite":
        connection.cursor().execute(
            "INSERT INTO store_search (store_search) VALUES ('integrity-check')"
        )


def test_a_tool_is_found_wherever_it_stands_among_a_turns_calls(owner, project, add_run):
    both = Message("assistant", tool_calls=(ToolCall("1", "read", {}), ToolCall("2", "Edit", {})))
    run = add_run(transcript_of(user("go"), [both]))
    add_run(transcript_of(user("stop"), calls("Edit_all")))

    def calling(*tools):
        return [list(filtered_runs(owner, project, f"tool={tool}")) for tool in tools]

    assert calling("read", "Edit", "edit", "Ed") == [[run], [run], [], []]
    StoredTurn.objects.update(later_tools=None)
    assert calling("Edit") == [[]]
    migrate("memory.store.migrations.0012_later_tools", MigrationLoader(None).project_state().apps)
    assert calling("Edit") == [[run]]


def test_reviews_that_were_undone_stop_counting(owner, reviewer, add_run):
    runs = [add_run(failure(task)) for task in range(2)]
    for item in queue_of(owner, runs).items.all():
        review(reviewer, item)
    recalls = add_recalls(runs[0], 2)
    for item in queue_of(owner, recalls).items.all():
        rate(reviewer, item.event, 5)
        submit(reviewer, item)
    Claim.objects.update(first_submitted_at=None)
    Label.objects.filter(run=runs[0]).exclude(event=recalls[0]).update(body=None)

    migrate("annotation.migrations.0002_undone_reviews")

    items = Item.objects.order_by("pk")
    assert [(item.reviews, item.claims.get().state) for item in items] == [
        *((0, "held"), (1, "submitted"), (1, "submitted"), (0, "held"))
    ]
    assert not Claim.objects.filter(first_submitted_at=None).exists()
