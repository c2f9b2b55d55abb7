import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory.transcript import Message, ToolCall
from studio.runs.layout import readable
from studio.runs.rendering.blocks import Renderer
from tests.support.images import encoded, png

TAGS = {"p", "ul", "ol", "li", "blockquote", "hr", "pre", "code", "strong", "em", "s", "span"}
TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "ins", "del", "mark"}
PIECES = [*"*_`#|>-\n\r\\[]()!< a1.é🙂", "**", "```", "\n\n", "|-|", "1. ", "    ", "&amp;", "py"]
PIECES += ["<img src=x onerror=y>", "](javascript:x)", "\x1b[31m", "\x1b[0m", "<output>", "@@ -1"]


class Page(HTMLParser):
    """What a browser would make of rendered blocks."""

    def __init__(self, shown):
        super().__init__()
        self.html = "".join(block.html for block in shown.blocks)
        self.text, self.open, self.stretches, self.attributes = "", [], [], set()
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        assert tag in TAGS
        self.attributes |= dict(attrs).keys()
        if at := dict(attrs).get("data-at"):
            self.stretches.append([int(at), ""])
        if tag != "hr":
            self.open.append((tag, bool(at)))

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, data):
        self.text += data
        if any(is_source for _, is_source in self.open):
            self.stretches[-1][1] += data


def prose(text, **options):
    return Page(Renderer(**options).prose(text))


def output(text, **options):
    return Page(Renderer(**options).output(text))


def arguments(**values):
    message = Message("assistant", tool_calls=(ToolCall("1", "edit", values),))
    return [Page(shown) for _, shown in readable(message, None, False).calls[0].long]


def test_markdown_is_rendered_and_raw_text_is_not():
    text = "## Plan\n\n3. **Read** `a.py`\n\n| x |\n|---|\n| 1 |\n\n```python\nreturn 1\n```"

    html = re.sub(r'<span data-at="\d+">([^<]*)</span>', r"\1", prose(text).html)

    for part in ('"heading">Plan', '<li value="3"><strong>Read</strong> <code>a.py', "<td>1"):
        assert part in html
    assert '<span class="keyword">return</span>' in html
    assert prose(text, raw=True).text == text


@pytest.mark.parametrize(
    "text",
    [
        "See __init__.py, 2*3*4 and src/*/*.py",
        r"C:\.cache\*.txt &amp; more",
        '<think>a</think> <cue page="2">|</cue> <!-- b -->',
        "| a |\n|---|\n| 1 | an extra cell |",
        "[note]: http://x.invalid *",
        "  if a * b:\n      return 1\n  pass",
        ">" * 40 + " deep",
    ],
)
def test_what_only_looks_like_markdown_stays_as_written(text):
    assert prose(text).text == text


def test_a_link_or_an_image_shows_its_address_and_leads_nowhere():
    page = prose("[docs](http://x.invalid/a) ![pixel](http://x.invalid/b.png)")

    assert page.text == "docs http://x.invalid/a !pixel http://x.invalid/b.png"
    assert page.attributes == {"class", "data-at"}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.booleans())
def test_any_text_stays_inert_and_every_stretch_is_where_it_says(text, is_searched):
    options = {"opened": True, "pattern": re.compile("a+ ?1") if is_searched else None}
    for page in (prose(text, **options), output(text, **options)):
        assert page.attributes <= {"class", "data-at", "value"}
        assert not page.open
        if not text.lstrip().startswith("["):  # JSON is laid out afresh.
            for at, shown in page.stretches:
                assert (
                    text.replace("\x1b", "␛")
                    .replace("\r", "\n")
                    .startswith(shown.rstrip().replace("\r", "\n"), at)
                )


def test_terminal_codes_become_colours_and_a_phrase_is_marked_across_them():
    text = "\x1b[38;2;200;10;140mFAILED\x1b[0m berths.py\x1b[K\x1b]0;title\x07 \x1b[1;32mok\nstill"

    page = output(text)

    assert page.text == "FAILED berths.py ok\nstill"
    assert '"ansi-magenta">FAILED' in page.html
    assert '"ansi-green ansi-bold">still' in page.html
    assert output(text, pattern=re.compile("FAILED berths")).html.count("<mark>") == 2


def test_a_progress_bar_keeps_its_last_state_and_other_percentages_stay():
    bars = [f"epoch {n}%|{'█' * (n // 10):10}| {n}/100" for n in range(0, 101, 10)]
    tests = "test_a[1] PASSED [ 10%]\r\ntest_a[2] FAILED [ 20%]\r\ntest_a[3] PASSED [ 30%]"

    assert output("\r".join(bars) + "\r\ndone").text == f"{bars[-1]}\ndone"
    assert output("\n".join(bars)).text == f"10 earlier progress lines\n{bars[-1]}"
    assert output(tests).text == tests.replace("\r", "")


@pytest.mark.parametrize(
    "text",
    [
        "<returncode>2</returncode>\n<output>\nno <output> here\nbye\n</output>",
        "Chunk ID: 1a\nProcess exited with code 2\nOutput:\nno <output> here\nbye\n",
        "Exit code: 2\nExecution output of [bash]:\n[STDOUT]\n\nno <output> here\nbye",
        '{"returncode": 2, "output": "no <output> here\\nbye\\n"}',
    ],
)
def test_an_envelope_is_unwrapped(text):
    shown = Renderer().output(text)

    assert [block.label for block in shown.blocks] == ["exit code", ""]
    assert Page(shown).text == "2no <output> here\nbye"


def test_a_long_failure_shows_how_it_ended():
    text = "".join(f"step {n} of the session\n" for n in range(99)) + "KeyError: 'berth'\n"

    page = output(text, is_failure=True)

    assert page.text.startswith("step 0 of the session\nstep 1 of the session\n⋯\nstep 92")
    assert page.text.endswith("KeyError: 'berth'\n")
    assert all(text.startswith(shown, at) for at, shown in page.stretches)


def test_tags_within_a_file_are_no_envelope():
    assert output("<output>1</output> and more").text == "<output>1</output> and more"


def test_an_image_that_a_tool_printed_is_not_spelled_out():
    assert output(f"Saved: {encoded(png())}.").text == "Saved: image data."


def test_an_edit_is_a_diff_with_distant_lines_folded():
    old = "".join(f"line {n}\n" for n in range(9)) + "x = 1"
    change = {"old_string": old, "new_string": old.replace("x = 1", "x = 2")}

    for (page,) in (arguments(path="a.py", **change), arguments(edits=[change])):
        assert page.text == "7 unchanged lines\nline 7\nline 8\nx = 1\nx = 2\n"
        assert '<del class="removed line">x = 1' in page.html
        assert '<ins class="added line">x = 2' in page.html


def test_a_patch_is_a_diff_and_a_written_file_is_highlighted():
    (patch,) = arguments(input="*** Begin Patch\n*** Update File: a.py\n-old\n+new\n")
    (file,) = arguments(path="a.py", content="# why\nimport os\n")

    assert '<del class="removed">-old\n</del><ins class="added">+new' in patch.html
    assert '<span class="keyword">import</span>' in file.html


@pytest.mark.parametrize("piece", ["[", "*a ", "> ", "|a", "\x1b[31mx", "- ", "```py\n'''\n"])
def test_hostile_text_makes_a_bounded_number_of_elements(piece):
    for length in (20_000, 1_000_000):
        shown = Renderer(opened=True).prose(piece * (length // len(piece)))
        assert sum(block.html.count("</") for block in shown.blocks) < 20_000
