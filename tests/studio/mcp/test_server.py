import json
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from tests.support.bookings import chat_record, write_chat_log
from tests.support.diagnoses import CAUSE, booking
from tests.support.questions import EXPLANATION, QUESTION


async def work_as_an_agent(cuebook):
    from mcp import Client, StdioServerParameters

    program, *arguments = [*cuebook.command, "mcp", "--project", "p", "--model", "tester"]
    server = StdioServerParameters(command=program, args=arguments, env=cuebook.env)
    async with Client(server) as client:

        async def call(tool, fails=False, **arguments):
            result = await client.call_tool(tool, arguments)
            text = result.content[0].text
            assert result.is_error == fails, text
            return json.loads(text) if text.startswith("{") else text

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["write_draft"].input_schema["required"] == ["run", "turn", "cause"]
        assert tools["read_run"].annotations.read_only_hint
        project = await call("describe_project")
        [question] = project["questions"]
        [listed] = (await call("list_runs", filter="outcome=failure", undrafted=True))["runs"]
        run = listed["run"]
        assert (await call("search_runs", text="C12 aisle"))["runs"][0]["turns"] == [1]
        assert "The run failed." in (await call("get_run", run=run))["grade"]
        assert "[turn 3]" in await call("read_run", run=run)
        assert "no run filter" in await call("list_runs", fails=True, filter="outcom=failure")

        draft = {"run": run, "turn": 3, "cause": CAUSE, "category": "requirement"}
        refusal = await call("write_draft", fails=True, **draft, quote="any seat will do")
        assert "No turn up to the pivot has the words" in refusal
        saved = (await call("write_draft", **draft, quote="like a window seat"))["saved"]
        assert (saved["evidence_turn"], saved["by"][:13]) == (0, "model: tester")

        answer = {"run": run, "question": question["id"], "explanation": EXPLANATION, "turns": [3]}
        assert "yes, no" in await call("write_answer", fails=True, **answer, answer="perhaps")
        await call("write_answer", **answer, answer=True)
        assert (await call("list_runs", filter=f"answer.{question['id']}=yes"))["total"] == 1
        assert (await call("list_runs", unanswered=question["id"]))["total"] == 0


@pytest.mark.once
def test_the_official_client_reads_runs_and_writes_drafts_and_answers(cuebook):
    record = chat_record([turn.messages for turn in booking().turns], success=False)
    log = write_chat_log(cuebook.folder / "runs.jsonl", [record])
    cuebook.json("ingest", log, "--project=p", "--no-replay")
    cuebook.json("ask", QUESTION, "--project=p", "--requests=requests.jsonl")
    # Another test's browser may have an event loop running in this thread.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(anyio.run, work_as_an_agent, cuebook).result()
