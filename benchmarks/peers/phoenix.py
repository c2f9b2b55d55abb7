"""Arize Phoenix: a trace to a run over OTLP, with a model span and a tool span for each turn."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.peers.tool import HOST, Tool
from tests.support.installation import free_port
from tests.support.synthetic import Record

PROJECTS = "{ projects { edges { node { id name recordCount } } } }"


class Phoenix(Tool):
    name = "Phoenix"
    requirements = (
        "arize-phoenix==20.26.1",
        # It does not start with 1.46.
        "opentelemetry-sdk<1.46",
        "opentelemetry-exporter-otlp<1.46",
    )
    holds_many = False
    """At its speed of import, 100,000 turns would take about twenty minutes."""

    def install(self) -> None:
        super().install()
        # Its gRPC listener ignores PHOENIX_HOST.
        for source in self.environment.glob("lib/*/site-packages/phoenix/server/grpc_server.py"):
            source.write_text(source.read_text().replace("[::]", HOST))

    def command(self) -> Sequence[object]:
        return [self.program("phoenix"), "serve"]

    def settings(self) -> dict[str, str]:
        return {
            "PHOENIX_WORKING_DIR": str(self.data),
            "PHOENIX_HOST": HOST,
            "PHOENIX_PORT": str(self.port),
            "PHOENIX_GRPC_PORT": str(free_port()),
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
            "PHOENIX_ENABLE_MCP_SERVER": "false",
        }

    def prepare(self, project: str, runs: Sequence[Record]) -> list[bytes]:
        self.project, traces = project, [list(_spans(run)) for run in runs]
        self.span_count, self.trace_id = sum(map(len, traces)), traces[0][0].trace_id.hex()
        return [_request(project, spans) for spans in traces]

    def load(self, prepared: list[bytes]) -> None:
        headers = {"Content-Type": "application/x-protobuf"}
        for body in prepared:
            self.client.post("/v1/traces", content=body, headers=headers).raise_for_status()
        while self._project().get("recordCount", 0) < self.span_count:
            time.sleep(0.5)

    def run_url(self) -> str:
        return f"{self.url}/projects/{self._project()['id']}/traces/{self.trace_id}"

    def _project(self) -> dict[str, Any]:
        edges = self.call("POST", "/graphql", json={"query": PROJECTS})["data"]["projects"]["edges"]
        return next((edge["node"] for edge in edges if edge["node"]["name"] == self.project), {})


def _request(project: str, spans: Sequence[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    batch = request.resource_spans.add()
    batch.resource.attributes.extend(_attributes({"openinference.project.name": project}))
    batch.scope_spans.add().spans.extend(spans)
    return request.SerializeToString()


def _spans(run: Record) -> Iterator[Span]:
    trace, root, start = os.urandom(16), os.urandom(8), time.time_ns()

    def span(step: int, kind: str, values: dict[str, str]) -> Span:
        return Span(
            trace_id=trace,
            span_id=os.urandom(8) if step else root,
            parent_span_id=root if step else b"",
            name=kind.lower(),
            start_time_unix_nano=start + step * 1_000_000,
            end_time_unix_nano=start + (step + 1) * 1_000_000,
            attributes=_attributes({"openinference.span.kind": kind, **values}),
        )

    yield span(0, "AGENT", {"input.value": run["messages"][0]["content"]})
    heard = ""
    for step, message in enumerate(run["messages"], 1):
        said = (message["content"] or "") + str(message.get("tool_calls") or "")
        if message["role"] == "assistant":
            yield span(step, "LLM", {"input.value": heard, "output.value": said})
        elif message["role"] == "tool":
            yield span(step, "TOOL", {"output.value": said})
        heard = said if message["role"] == "user" else ""


def _attributes(values: dict[str, str]) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(string_value=text)) for key, text in values.items()]
