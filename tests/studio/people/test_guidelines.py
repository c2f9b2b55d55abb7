import pytest

from annotation.labels.categories import DEFAULT_CATEGORIES, categories_of, category_titles
from memory.errors import Refused
from memory.store.projects import ensure_project
from tests.support.reviewing import failure, mark
from tests.support.studio import signed_in

SETTINGS = "/projects/airline/settings/"


def save_categories(owner, **changes):
    """Send the form as the page shows it, with changes such as `title_0="Rule"`."""
    client = signed_in(owner)
    rows = client.get(SETTINGS).context["category_rows"]
    fields = [field for form in (rows.management_form, *rows) for field in form]
    sent = {field.html_name: field.value() for field in fields if field.value() is not None}
    for name, value in changes.items():
        field, row = name.split("_")
        sent[f"form-{row}-{field}"] = value
    return client.post(f"{SETTINGS}categories/", sent)


def keys(project):
    return [category.key for category in categories_of(project)]


def test_the_defaults_are_five_kinds_of_forgetting_and_three_others(owner, project):
    assert save_categories(owner).status_code == 302
    assert keys(project) == [
        *("requirement", "fact", "repeat", "diagnosis", "entity"),
        *("framing", "plan", "not_memory"),
    ]


def test_categories_are_renamed_moved_and_added_in_one_project_only(owner, project):
    save_categories(owner, title_0="Rule", ORDER_7=0, title_8="Wrong tool", title_9="wrong-tool")
    assert keys(project)[:2] == ["not_memory", "requirement"]
    assert keys(project)[-2:] == ["wrong_tool", "wrong_tool_2"]
    assert category_titles(project)["requirement"] == "Rule"
    assert categories_of(ensure_project("Retail")[0]) == DEFAULT_CATEGORIES


def test_a_removed_category_stays_on_its_labels_and_can_come_back(owner, project, add_run):
    run = add_run(failure(1))
    mark(owner, run, 2, category="framing")
    save_categories(owner, DELETE_5="on")
    assert mark(owner, run, 2, category="framing", note="Still editable.").version == 2
    with pytest.raises(Refused, match="not one of this project's categories"):
        mark(owner, run, 3, category="framing")
    save_categories(owner, title_7="wrong FRAMING")
    assert keys(project)[-1] == "framing"


@pytest.mark.parametrize(
    "changes",
    [{"title_8": "FACT"}, {"title_0": ""}, {f"DELETE_{row}": "on" for row in range(8)}],
)
def test_bad_categories_are_refused_and_what_was_typed_is_kept(owner, project, changes):
    answer = save_categories(owner, meaning_1="Typed with care.", **changes)
    assert answer.status_code == 400
    assert "were not saved" in answer.text
    assert "Typed with care." in answer.text
    assert categories_of(project) == DEFAULT_CATEGORIES


def test_reviewers_read_the_guidelines_as_markdown_that_runs_nothing(owner, reviewer, add_run):
    text = "Be **fair**. <b>x</b> ![a](https://example.org/a.png) [b](javascript:alert(1))"
    signed_in(owner).post(f"{SETTINGS}guidelines/", {"text": text})
    for address in (SETTINGS, f"/runs/{add_run(failure(1)).pk}/"):
        page = signed_in(reviewer).get(address).text
        assert "Be <strong>fair</strong>. &lt;b&gt;x" in page
        assert 'src="https://example.org' not in page
        assert 'href="javascript' not in page
