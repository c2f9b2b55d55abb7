import re

import pytest

from memory.errors import Refused
from memory.rollouts.answers import is_right, stated_confidence
from memory.rollouts.environments.base import tasks_of
from memory.rollouts.environments.documents import Documents, read_questions
from memory.rollouts.environments.library import PART_CHARACTERS, Library
from memory.rollouts.environments.multihop import MultiHop


@pytest.fixture
def documents(tmp_path):
    folder = tmp_path / "documents"
    (folder / "ports").mkdir(parents=True)
    (folder / "ports" / "cache.md").write_text("The cache listens on port 6380.")
    (folder / "zh.txt").write_text("请检查内部缓存配置", encoding="utf-8")
    (folder / "long.txt").write_text("padding " * PART_CHARACTERS + "zebra")
    (tmp_path / "outside.txt").write_text("walrus")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (tmp_path / "questions.jsonl").write_text('{"question": "Which port?", "answer": 6380}')
    return Documents(str(folder), str(tmp_path / "questions.jsonl"))


def test_an_agent_can_search_visit_and_be_graded(documents):
    episode = documents.start("1")
    assert episode.call("search", {"query": "cache port"}).startswith("- ports/cache.md:")
    assert "6380" in episode.call("visit", {"document": "ports/cache.md"})
    assert episode.grade("It is there.\nAnswer: 6380\nConfidence: 90%") == 1
    assert episode.grade("Answer: 6379") == 0


def test_search_finds_chinese_words_and_the_right_part_of_a_long_document(documents):
    episode = documents.start("1")
    assert episode.call("search", {"query": "缓存"}) == "- zh.txt: 请检查内部缓存配置"
    assert episode.call("search", {"query": "zebra"}).startswith("- long.txt (part 9)")
    assert episode.call("visit", {"document": "long.txt", "part": "9"}) == "zebra\n[part 9 of 9]"


def test_search_syntax_is_only_text():
    assert Library({"a": "near and or"}).search('NEAR("x" AND *) name:').startswith("- a:")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("visit", {"document": "../outside.txt"}),
        ("visit", {"document": "link.txt"}),
        ("visit", {"document": "zh.txt", "part": 2}),
        ("visit", {"document": "zh.txt", "part": "last"}),
        ("search", {"query": ["cache"]}),
        ("search", {"query": "?"}),
        ("delete", {}),
    ],
)
def test_a_bad_call_is_a_tool_error(documents, tool, arguments):
    with pytest.raises(ValueError, match=r"\w+\.$|`\.$|\)\.$"):
        documents.start("1").call(tool, arguments)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.jsonl", '\ufeff\r\n{"id": 7, "Question": "Où?", "answers": ["Nîmes"]}\r\n\r\n'),
        ("q.json", '[{"id": "7", "question": "Où?", "answer": "Nîmes"}]'),
        ("q.CSV", "\ufeff\r\nID, Question ,Answer\r\n7,Où?,Nîmes\r\n,,\r\n"),
    ],
)
def test_questions_read_the_same_however_they_were_saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    [task] = read_questions(tmp_path / name)
    assert (task.id, task.prompt, task.answers) == ("7", "Où?", ("Nîmes",))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("q.jsonl", b'{"question": "a", "answer": "b"}\n{"question": ', "line 2"),
        ("q.jsonl", b'{"question": "a"}', "line 1: a `question` and an `answer`"),
        ("q.jsonl", b"", "has no questions"),
        ("q.csv", b"question,answer\nOne, two?,3", "line 2: it has more cells"),
        ("q.csv", "question,answer\nOù?,x".encode("latin-1"), "not UTF-8"),
    ],
)
def test_bad_questions_are_refused_with_the_place_and_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(Refused, match=message):
        read_questions(tmp_path / name)


def test_tasks_of_a_users_environment_are_checked():
    class Own:
        def __init__(self, *tasks):
            self.tasks = lambda: tasks

    assert tasks_of(Own({"id": "a", "prompt": "Go"}))["a"].prompt == "Go"
    with pytest.raises(Refused, match="Two tasks have the id 'a'"):
        tasks_of(Own({"id": "a", "prompt": "Go"}, {"id": "a", "prompt": "Stop"}))
    with pytest.raises(Refused, match=r"Task 1 .* `prompt`"):
        tasks_of(Own({"id": "a"}))


@pytest.mark.parametrize(
    ("text", "answer", "right"),
    [
        ("**Answer:** The Eiffel Tower.\n**Confidence:** 80%", "eiffel tower", True),
        ("Answer: Rome\nNo, wait. Final answer: Paris", "Paris", True),
        ("1,200", "1200", True),
        ("Answer: -1.5", "1.5", False),
        ("Answer: C", "C++", False),
        ("Answer: Paris or Rome", "Paris", False),
        ("", "", False),
    ],
)
def test_answers_match_exactly_but_for_form(text, answer, right):
    assert is_right(text, [answer]) is right


def test_confidence_is_read_as_a_share():
    texts = ["Confidence: 80%", "confidence: 0.8", "Confidence: 1%", "Confidence: 400", "Sure"]
    assert [stated_confidence(text) for text in texts] == [0.8, 0.8, 0.01, None, None]


def test_a_generated_task_depends_on_its_seed_and_number_alone():
    assert MultiHop(seed=3, count=5).route(2) == MultiHop(seed=3, count=50).route(2)
    assert MultiHop(seed=3).route(2).documents != MultiHop(seed=4).route(2).documents


@pytest.mark.parametrize("number", range(1, 9))
def test_a_generated_answer_lies_early_on_the_route_and_is_asked_for_at_its_end(number):
    route = MultiHop(seed=1, min_hops=12, max_hops=30).route(number)
    stops = [re.search(r"starts at (\w+ \w+)", route.task.prompt)[1]]
    while onward := re.search(r"goes on to (\w+ \w+)", route.documents[stops[-1]]):
        stops.append(onward[1])
    records = [route.documents[stop] for stop in stops]
    for seal in route.task.answers[0].split():
        [position] = [position for position, record in enumerate(records) if seal in record]
        keeper = re.search(r"keeper of .* is (\w+ \w+)", records[position])[1]
        assert position < len(stops) / 3
        assert (stops[position] if route.task.group == "named" else keeper) in records[-1]
        assert sum(f"is {keeper}." in record for record in route.documents.values()) == 4


def test_no_search_skips_to_the_end_of_a_route():
    environment = MultiHop(count=4)
    for number, task in enumerate(environment.tasks(), 1):
        episode, records = environment.start(task.id), environment.route(number).documents
        [ending] = (text.splitlines()[-1] for text in records.values() if "vault" in text)
        assert episode.call("search", {"query": "vault opens ends"}) == "No document matches."
        assert "vault" not in episode.call("search", {"query": ending})
