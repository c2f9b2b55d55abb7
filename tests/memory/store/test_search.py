import json
from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.errors import Refused
from memory.store.matching import Incoming
from memory.store.models import Run
from memory.store.saving import save_runs
from memory.store.search import first_hits, matching_turns, pattern_of, search
from memory.store.turns import append_messages
from memory.store.words import words_of
from tests.support.turns import calls, says, transcript_of, user


def found(text):
    return list(search(Run.objects.order_by("pk"), text)[0])


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("请检查内部缓存配置", "缓存"),
        ("API的缓存size", "缓存"),
        ("設定をキャッシュする", "キャッシュ"),
        ("캐시를 확인하세요", "캐시"),
        ("กรุณาตรวจสอบแคช", "ตรวจสอบ"),
        ("يرجى فحص الذاكرة المؤقتة", "الذاكرة"),
        ("कृपया स्मृति जाँचें", "स्मृति"),
        ("Проверьте КЭШ", "кэш"),
        ("cafe\u0301 STRASSE", "Café straße"),
        ("see /etc/app_config.yaml:12", "app_config.yaml"),
        ("basic\n  economy", "Basic Economy"),
        ("x" * 100 + " é", "x" * 100),
    ],
)
def test_text_is_found_in_any_script_and_spelling(add_run, stored, typed):
    add_run(transcript_of(user("unrelated 存缓")))
    run = add_run(transcript_of(user("task"), says(stored)))
    assert found(typed) == [run]


def test_reasoning_arguments_and_results_are_searched(add_run):
    run = add_run(
        transcript_of(
            user("go"), says("", "a hunch"), calls("sh", "permission denied", c="a\nmkdir")
        )
    )
    assert [found(text) for text in ("hunch", "mkdir", "permission denied")] == [[run]] * 3


WEATHER = {"city": "北京 😀 𠀋", "note": "first\nsecond\tcafé"}
READABLE = '{"city": "北京 😀 𠀋", "note": "first\nsecond café"}'


def hit_for(text):
    runs, query = search(Run.objects.all(), text)
    return first_hits(list(runs), query).popitem()[1].snippet


@pytest.mark.parametrize(
    "stored",
    [
        json.dumps(WEATHER),
        json.dumps(WEATHER, indent=2),
        json.dumps(WEATHER)[:-1],
        f"Exit code 0\n{json.dumps(WEATHER)}",
        json.dumps({"body": json.dumps({"data": json.dumps(WEATHER)})}),
        str(WEATHER),
    ],
    ids=["json", "indented", "cut off", "after a heading", "nested twice", "python"],
)
@pytest.mark.parametrize("as_argument", [False, True])
def test_escaped_words_are_found_and_marked(add_run, stored, as_argument):
    call = calls("post", "ok", body=stored) if as_argument else calls("get", stored)
    add_run(transcript_of(user("go"), call))
    for typed in ("北京", "𠀋", "café", "second"):
        assert hit_for(typed).match == typed
    assert hit_for('"first second café"').match.endswith("café")


@pytest.mark.parametrize(
    ("stored", "typed", "snippet"),
    [
        (json.dumps(WEATHER), "note", READABLE.replace("note", "[note]")),
        ("\x1b[1;31mFAILED\x1b[0m test_a", "failed test", "[FAILED test]_a"),
        ("time\x1b[01;31m\x1b[Kout\x1b[m\x1b[K", "timeout", "[timeout]"),
        (json.dumps(["\x1b[32mpassed"]), "passed", '["[passed]"]'),
        (r"[1] C:\new\table", "table", r"[1] C:\new\[table]"),
        (json.dumps([r"C:\new\résumé"]), "new résumé", r'["C:\[new\résumé]"]'),
        (json.dumps(["a\nb"]), r"a\nb", r'["[a\nb]"]'),
        (r'["\ud83d \u5317"]', "北", '["\ufffd [北]"]'),
        ("a category of cat", "cat", "a category of [cat]"),
        ("the cafe\u0301", "café", "the [café]"),
    ],
)
def test_a_snippet_reads_as_the_page_does(add_run, stored, typed, snippet):
    add_run(transcript_of(user("go"), calls("run", stored)))
    assert "{}[{}]{}".format(*hit_for(typed)) == snippet


def test_the_run_page_can_mark_a_word_that_follows_an_escape():
    text = 'an "x\\nerror", \x1b[31merror, but no terror or errors'
    assert len(pattern_of([["error"]]).findall(text)) == 2


def test_a_word_finds_every_run_of_a_batch_and_of_a_later_turn(project):
    logs = [transcript_of(user(task), says("cache"), says("cache again")) for task in "ab"]
    first, second = (saved.run for saved in save_runs(project, list(map(Incoming, logs))))
    append_messages(second, user("zebra") + says("again"))

    assert (found("cache"), found("again"), found("zebra")) == ([first, second],) * 2 + ([second],)
    assert matching_turns(second, [["again"]]) == [2, 3]


def test_words_with_the_same_hash_are_told_apart(add_run):
    assert crc32(b"plumless") == crc32(b"buckeroo")
    both = add_run(transcript_of(user("plumless"), says("buckeroo")))
    add_run(transcript_of(user("only plumless")))
    assert found("buckeroo") == [both]


def test_a_phrase_is_found_at_the_end_of_a_very_long_result(add_run):
    run = add_run(transcript_of(user("go"), calls("cat", "the word " * 30_000 + "the last word")))
    assert found('"the last word"') == [run]
    assert found('"last the word"') == []


def test_scattered_words_count_only_when_no_run_has_the_phrase(add_run):
    scattered = add_run(transcript_of(user("a card, as a gift")))
    add_run(transcript_of(user("a card"), says("as a gift")))
    assert found("gift card") == [scattered]
    assert found('"gift card"') == []

    together = add_run(transcript_of(user("my gift card")))
    assert found("gift card") == [together]


@pytest.mark.parametrize(
    "typed",
    ["cache OR zebra", "cach*", "NEAR(cache)", "cache | x", "%", "_", '"', "words:cache", "\\"],
)
def test_search_syntax_is_just_text(add_run, typed):
    add_run(transcript_of(user("clear the cache")))
    assert found(typed) == []


def test_a_hit_names_its_turn_and_shows_the_words_as_written(add_run):
    run = add_run(
        transcript_of(user("go"), says("no"), says("a Gift-Card, <b>"), says("gift card"))
    )
    runs, query = search(Run.objects.all(), "gift card")

    hit = first_hits(list(runs), query)[run.pk]
    assert (hit.turn, hit.turn_count) == (2, 2)
    assert (hit.snippet.match, hit.snippet.after) == ("Gift-Card", ", <b>")


def test_a_snippet_is_cut_between_words(add_run):
    run = add_run(transcript_of(user(f"{'before ' * 9}needle{' afterwards' * 9}")))

    snippet = first_hits([run], [["needle"]])[run.pk].snippet

    assert snippet == ("…" + "before " * 5, "needle", " afterwards" * 3 + "…")


def test_an_overlong_search_is_refused(db):
    with pytest.raises(Refused, match="1,000 characters"):
        found("a " * 1_000)


@given(st.text(st.characters(max_codepoint=127)))
def test_plain_text_splits_as_it_would_beside_other_scripts(text):
    assert words_of(f"{text} é") == [*words_of(text), "é"]
