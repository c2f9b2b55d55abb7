"""benchmarks/fuzz_api.py sends requests made from this schema."""

from django.test import Client
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema

from studio.urls import urlpatterns
from tests.support.studio import api_as


def test_the_schema_is_valid_and_describes_every_route_behind_a_bearer_token(capsys):
    GENERATOR_STATS.reset()
    schema = Client().get("/api/v1/schema/").json()
    assert not GENERATOR_STATS, capsys.readouterr().err
    validate_schema(schema)
    [routes] = [each.url_patterns for each in urlpatterns if str(each.pattern) == "api/v1/"]
    assert len(schema["paths"]) == len(routes)
    assert schema["components"]["securitySchemes"]["tokenAuth"]["scheme"] == "bearer"
    del schema["paths"]["/api/v1/schema/"]
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            assert {"tokenAuth": []} in operation["security"], path


def test_options_is_refused_even_where_a_body_is_not_json(owner):
    assert api_as(owner).options("/api/v1/projects/airline/outcomes/").status_code == 405


def test_a_number_too_large_for_the_database_is_refused(owner):
    assert api_as(owner).get("/api/v1/runs/", {"queue": 10**30}).status_code == 400
