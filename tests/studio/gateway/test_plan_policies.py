import pytest
from msgspec.structs import replace

from memory.settings import PAPER
from studio.gateway.models import GatewaySettings
from tests.support.model_server import Answer, call, tool_call

PLAN = "Plan:\n1. Read each service.\n2. List the ports."


@pytest.mark.parametrize(
    ("policy", "positions"), [("naive", []), ("plan-protected", [2]), ("plan-restated", [5])]
)
def test_a_live_agent_sees_its_plan_where_the_policy_puts_it(
    agent, upstream, project, policy, positions
):
    project.memory_settings = replace(PAPER, policy=policy, keep_turns=2, reminders="off")
    project.save()
    GatewaySettings.objects.create(project=project, mode="project")
    agent.step(Answer(PLAN, [tool_call("read", {"number": 1})]))
    for number in range(2, 6):
        agent.step(call("read", number=number))

    sent = upstream.requests[-1]["messages"]
    assert [at for at, m in enumerate(sent) if PLAN in (m.get("content") or "")] == positions
    assert "svc-02x" not in str(sent)
    assert "svc-04x" in str(sent)
