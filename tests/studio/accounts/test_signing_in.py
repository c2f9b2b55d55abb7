from urllib.parse import urlsplit

import pytest
from django.test import Client
from rest_framework.test import APIClient

from tests.support.commands import command


@pytest.fixture
def link(project):
    return urlsplit(command("login")[1]["url"]).path


def test_signed_out_the_home_leads_to_sign_in_and_health_needs_none(db):
    assert Client().get("/").url.startswith("/sign-in/")
    assert Client().get("/healthz").status_code == 200


def test_a_link_signs_the_local_owner_in_once(link):
    first, second = Client(), Client()

    assert first.get(link).url == "/projects/airline/"
    assert first.get("/projects/airline/").status_code == 200
    assert "cuebook login" in second.get(link).text
    assert second.get("/projects/airline/").status_code == 302


def test_a_token_creates_its_user_project_and_membership(db):
    status, printed = command("token", "ana", "--project", "Night shift", "--role", "viewer")

    answer = APIClient().get("/api/v1/projects/", HTTP_AUTHORIZATION=f"Bearer {printed['token']}")

    assert status == 0
    assert [project["name"] for project in answer.json()["results"]] == ["Night shift"]
