"""Runs in Scout's environment, and keeps its library loaded so that no figure holds its start."""

import asyncio
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

from inspect_ai.model import messages_from_openai
from inspect_scout import Transcript, grep_scanner, scan, transcripts_db, transcripts_from


async def insert(folder, runs):
    async def transcripts():
        for run in runs:
            messages = await messages_from_openai(run["messages"])
            yield Transcript(transcript_id=run["id"], score=run["reward"], messages=messages)

    async with transcripts_db(folder) as database:
        await database.insert(transcripts())


def count_matches(folder, phrase):
    # On two cores, starting its four default processes takes longer than they save.
    status = scan([grep_scanner(phrase)], transcripts_from(folder), max_processes=1, display="none")
    return sum(scanner.results for scanner in status.summary.scanners.values())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        runs = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(asyncio.run(insert(self.path[1:], runs)))

    def do_GET(self):
        address = urlsplit(self.path)
        phrases = parse_qs(address.query).get("phrase")
        self.answer(phrases and count_matches(address.path[1:], phrases[0]))

    def answer(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


if __name__ == "__main__":
    HTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
