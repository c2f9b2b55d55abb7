"""No regular expression in the source can take more than linear time on any text."""

import re

import pytest

from tests.support.backtracking import slow_text
from tests.support.patterns import Unreadable, files_with_patterns, names_in, patterns_in, sources

EXAMPLES = {
    # For the variables from which a file builds patterns, a value of the kind that each holds.
    "annotation/labels/quotes.py": {"text": "a a b"},
    "memory/engines/model/answers.py": {"tag": "caveat", "tags": ["caveat", "delete"]},
    "memory/store/search.py": {"query": [["a", "a", "b"], ["c"]]},
    "studio/events/views.py": {"quotes": ["a a", "a"]},
}


def slow_patterns(source, names):
    return [
        f"line {line}: {method} of {pattern!a} is slow on many {text!a}"
        for line, pattern, flags, method in patterns_in(source, names)
        if (text := slow_text(pattern, flags, method))
    ]


@pytest.mark.parametrize("path", files_with_patterns())
def test_every_pattern_takes_linear_time(path):
    slow = slow_patterns(sources()[path], names_in(path) | EXAMPLES.get(path, {}))
    assert not slow, "Bound the repeat, or keep it from starting within itself: (?<!\\w)\\w+@"


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"(a+)+b", r"^(a|aa)+$", r"^(a*)*b", r"^(?:[a-z]+_?)+\d", r"^(?:\w{1,30}){1,30}!"),
        *(r"^(?:a|aa){40}b", r"\s*x", r"\w+@", r"\s+$", r"\b[\w-]+\.py", r"key.*=", r"a.*?b"),
        *(r"^\d*\d*x", r"a(?:.*x)?", r"(?=.*x)a", r"\w++@", r"(?>\w+)@", r"(?i)^k*K*x"),
        *(r"(?m)^\s*x", r"(?a)\b[é\w]+@", r"^[一-龥]+\w+!", r"a.{0,99}b.{0,999}c.{0,999}d"),
    ],
)
def test_a_slow_pattern_is_refused(pattern):
    assert slow_text(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"\w+", r"(?<!\w)\w+@", r"\b\w+@", r"\w{1,64}@", r"^\s*x", r"<[^<>]*>", r"\w[\w.]+\w"),
        *(r"(?s)<a>.*?(?:</a>|\Z)", r"(?m)^Page \d.*:", r"^[a-z]+(?:_[a-z]+)*$", r"key.{0,80}="),
    ],
)
def test_a_quick_pattern_is_passed(pattern):
    assert slow_text(pattern) is None


@pytest.mark.parametrize(
    ("source", "is_slow"),
    [
        (r'_A = re.compile(r"\s*x"); _A.match(text)', False),
        (r'_A = re.compile(r"\s*x"); _A.match(text); filter(_A.search, texts)', True),
        (r'A = re.compile(r"\s*x"); A.match(text)', True),
        (r'A = re.compile(r"(a+)+"); A.search(text)', False),
        (r'A = re.compile(r"(a+)+"); A.fullmatch(text)', True),
        (r're.sub(r"^a.*b", "", text)', False),
        (r're.sub(r"^a.*b", "", text, flags=re.M | re.S)', True),
        (r'def f(name): spaces = r"\s*"; return re.split(spaces + re.escape(name), text)', True),
    ],
)
def test_a_pattern_is_judged_as_it_is_used(source, is_slow):
    assert bool(slow_patterns(source, {"re": re})) == is_slow


@pytest.mark.parametrize(
    "source", ["re.search(given, text)", "map(re.compile, rules)", "from re import sub"]
)
def test_a_pattern_that_cannot_be_followed_is_refused(source):
    with pytest.raises(Unreadable):
        slow_patterns(source, {"re": re})
