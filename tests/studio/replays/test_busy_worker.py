import json
import threading

from memory.llm.wire import to_wire
from tests.support.installation import wait_for
from tests.support.memory_model import memory_model, service_turns
from tests.support.model_server import Answer, ModelServer

JOBS = 6


def test_reviewers_recall_does_not_wait_for_jobs_that_fill_the_worker(cuebook):
    messages = to_wire(message for turn in service_turns(4) for message in turn.messages)
    (cuebook.folder / "ports.json").write_text(json.dumps({"messages": messages}))
    [run_id] = cuebook.json("ingest", "ports.json", "--project", "ports")["runs"]
    release = threading.Event()
    with ModelServer(then=memory_model(bank=Answer("<no_change/>", hold=release))) as model:
        cuebook.env |= {"CUEBOOK_MODEL_URL": model.url, "CUEBOOK_MODEL": "scripted"}
        browser = cuebook.serve().browser()
        for _ in range(JOBS):
            browser.post("/projects/ports/replays/start/", data={"engine": "default"})
        wait_for(lambda: model.in_flight == model.spec().concurrency)

        for engine in ("extractive", "default"):
            asked = {"turn": 4, "intent": "Which port does svc-01x listen on?", "engine": engine}
            answer = browser.post(f"/api/v1/runs/{run_id}/recalls/", json=asked)
            assert "listens on port" in answer.json()["text"]
        assert "Waiting for a worker" in browser.get("/projects/ports/replays/").text
        assert model.in_flight == model.spec().concurrency
        release.set()
