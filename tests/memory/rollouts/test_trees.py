import json
import re
from math import sqrt

import pytest

from memory.engines.model.engine import ModelEngine
from memory.llm.client import ChatClient
from memory.rollouts.design import TreeShape
from memory.rollouts.loop import seed_of
from memory.rollouts.records import result_of
from memory.rollouts.rewards import credit
from memory.rollouts.trees import Oracle, Tree
from tests.support.environments import Tally
from tests.support.model_server import ModelServer, call, error


def obedient_agent(recalls):
    """Adds 0, then in turn recalls and adds what the recall says."""
    turns = {seed_of(1, turn): turn for turn in range(1, 20)}

    def act(request):
        turn, last = turns[request["seed"]], request["messages"][-1]["content"]
        if turn > 2 * recalls + 1:
            return "Done"
        if turn % 2 == 0:
            return call("memory", pages=[1], goal="What next?")
        return call("add", amount=int(re.search(r"Add (\d)", last)[1]) if turn > 1 else 0)

    return act


def grow(server, start, samples, *, recalls, oracle=None, **shape):
    server.then = obedient_agent(recalls)
    with ModelServer(*samples) as trained:
        client = ChatClient(trained.spec(retries=0))
        tree = Tree(TreeShape(model="m", **shape), lambda s: ModelEngine(client, 1, s), oracle)
        return tree.grow(start(Tally(goal=3, padding=80))), trained.requests


def adds(*amounts):
    return [f"Add {amount}." for amount in amounts]


def scores(*marks):
    criteria = ("relevance", "coverage", "consistency")
    return [json.dumps(dict.fromkeys(criteria, mark)) for mark in marks]


def test_a_grown_tree_matches_a_case_worked_by_hand(server, start):
    # The goal is 3. The first recall says 1 or 2. After 1 come 2 or 2, and after 2 come 1 or 5.
    with (
        ModelServer(then="A reference.") as member,
        ModelServer(*scores(2, 10, 4, 8, 5, 5)) as assessor,
    ):
        oracle = Oracle([ChatClient(member.spec())], ChatClient(assessor.spec()))
        tree, requests = grow(
            server, start, adds(1, 2, 2, 2, 1, 5), recalls=2, oracle=oracle, branching=2, depth=2
        )
    rewards = {path: result_of(leaf).reward for path, leaf in tree.leaves.items()}
    credits = credit(rewards, {node.path: node.recoverability for node in tree.nodes}, 0.5)

    assert rewards == {(0, 0): 1, (0, 1): 1, (1, 0): 1, (1, 1): 0}
    worked = {  # outcome, recoverability, their mean, advantage of outcome, advantage of the mean
        (0,): (1, 0.2, 0.6, 1, -1),
        (1,): (0.5, 1, 0.75, -1, 1),
        (0, 0): (1, 0.4, 0.7, 0, -1),
        (0, 1): (1, 0.8, 0.9, 0, 1),
        (1, 0): (1, 0.5, 0.75, 1, 1),
        (1, 1): (0, 0.5, 0.25, -1, -1),
    }
    assert {
        path: pytest.approx(
            (c.outcome_reward, c.recoverability_reward, c.reward, c.outcome_advantage, c.advantage)
        )
        for path, c in credits.items()
    } == worked
    assert requests[0]["messages"] == requests[1]["messages"]
    assert len({request["seed"] for request in requests}) == 6
    assert len(member.requests) == 3
    node = tree.nodes[-1]
    assert tree.leaves[node.path].memory.history.events[node.event].text == "Add 5."


def test_recalls_past_the_depth_are_answered_once(server, start):
    tree, requests = grow(server, start, adds(1, 2, 3, 2, 2, 2), recalls=2, branching=3, depth=1)
    rewards = {path: result_of(leaf).reward for path, leaf in tree.leaves.items()}
    assert (rewards, len(requests)) == ({(0,): 1, (1,): 0, (2,): 0}, 6)
    assert credit(rewards, {}, 0.5)[0,].advantage == pytest.approx(sqrt(2))


def test_a_failed_sample_is_no_sibling(server, start):
    samples = ["Add 3.", error(500), "Add 1."]
    tree, _ = grow(server, start, samples, recalls=1, branching=3, depth=1)
    assert (list(tree.leaves), tree.failed_samples) == ([(0,), (1,)], 1)


def test_a_lone_sample_makes_no_node(server, start):
    tree, _ = grow(server, start, [error(500), "Add 3."], recalls=1, branching=2, depth=1)
    assert (tree.nodes, result_of(tree.leaves[()]).reward) == ([], 1)


def test_an_unreadable_assessment_leaves_the_node_unscored(server, start):
    with ModelServer("A reference.", "Fine by me.", *scores(5)) as judge:
        oracle = Oracle([ChatClient(judge.spec())], ChatClient(judge.spec()))
        tree, _ = grow(server, start, adds(1, 3), recalls=1, oracle=oracle, branching=2, depth=1)
    assert [node.recoverability for node in tree.nodes] == [None, 0.5]
    assert "three scores" in tree.nodes[0].assessment
