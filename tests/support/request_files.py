"""Answering a request file as a batch service would, with a scripted server's kinds of answer."""

import itertools
import json

from django.core.management import call_command

from tests.support.model_server import Answer, completion

_numbers = itertools.count(1)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def reply_line(request, answer):
    """`answer` is text, an `Answer`, or a function from the request's body to either."""
    answer = answer(request["body"]) if callable(answer) else answer
    answer = Answer(answer) if isinstance(answer, str) else answer
    name = f"batch_req_{next(_numbers)}"
    body = answer.body or completion(request["body"], answer) | {"id": name}
    response = {"status_code": answer.status, "request_id": name, "body": body}
    return {"id": name, "custom_id": request["custom_id"], "response": response, "error": None}


class Rounds:
    """Runs a command with request files, a round at a time. Each gives its `--json` document."""

    def __init__(self, folder, capsys, *command):
        self._file, self._replies = folder / "requests.jsonl", folder / "replies.jsonl"
        self._capsys, self._command = capsys, [*map(str, command), "--json"]
        self.asked = []
        """The requests of every round."""

    @property
    def requests(self):
        return self.asked[-1]

    def run(self, replies=None, *options):
        given = [] if replies is None else ["--replies", write_lines(self._replies, replies)]
        try:
            call_command(*self._command, *map(str, ["--requests", self._file, *given, *options]))
            status = 0
        except SystemExit as stop:
            status = stop.code
        self.asked.append(read_lines(self._file) if self._file.exists() else [])
        return json.loads(self._capsys.readouterr().out) | {"status": status}

    def answer(self, answer):
        return self.run([reply_line(request, answer) for request in self.requests])

    def finish(self, answer, most=60):
        report = self.run()
        while report["pending"]:
            assert report["pending"] == len(self.requests)
            assert len(self.asked) < most
            report = self.answer(answer)
        return report
