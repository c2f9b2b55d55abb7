import pytest

from memory.errors import Refused
from studio.llm.specs import Committee, engine_named, model_names, model_spec, panel

LOCAL = {"url": "http://127.0.0.1:1/v1", "model": "small"}


def test_variables_give_the_default_model_and_the_file_adds_to_it(settings, monkeypatch):
    settings.OPERATOR = {"models": {"local": LOCAL, "default": {"concurrency": 9}}}
    assert (model_names(), model_spec().model) == (["local"], "small")
    monkeypatch.setenv("CUEBOOK_MODEL_URL", "http://127.0.0.1:2/v1")
    monkeypatch.setenv("CUEBOOK_MODEL", "big")
    assert model_names() == ["default", "local"]
    assert (model_spec().model, model_spec().concurrency) == ("big", 9)
    assert [engine_named(name).name for name in ("", "local")] == ["extractive", "model:small"]
    assert panel(assessor="local") == Committee(("default",), "local")


def test_key_can_stay_out_of_the_file(settings, monkeypatch):
    settings.OPERATOR = {"models": {"local": LOCAL | {"key_variable": "LOCAL_KEY"}}}
    with pytest.raises(Refused, match="Set LOCAL_KEY"):
        model_spec("local")
    monkeypatch.setenv("LOCAL_KEY", "s3cret\n")
    assert model_spec("local").key == "s3cret"


@pytest.mark.parametrize(
    ("models", "name", "message"),
    [
        ({}, "", "CUEBOOK_MODEL_URL"),
        ({"local": LOCAL}, "other", "Choose from local"),
        ({"default": {"url": LOCAL["url"]}}, "", "Set CUEBOOK_MODEL"),
        ({"local": LOCAL | {"timeout": 5}}, "", "unknown field `timeout`"),
        ({"local": LOCAL | {"url": "localhost:8000"}}, "", "url"),
        ({"local": "http://127.0.0.1:1/v1"}, "", r"\[models\]"),
    ],
)
def test_mistake_in_the_settings_is_named(settings, models, name, message):
    settings.OPERATOR = {"models": models}
    with pytest.raises(Refused, match=message):
        model_spec(name)
