"""An environment for experiments. docs/experiments.md has the contract, and how to name it."""

from copy import deepcopy


class Counting:
    instructions = "Reach the number with `add`, then say Done."
    tools = [
        {
            "type": "function",
            "function": {
                "name": "add",
                "parameters": {
                    "type": "object",
                    "properties": {"amount": {"type": "integer"}},
                    "required": ["amount"],
                },
            },
        }
    ]

    def __init__(self, goal):
        self.goal = goal

    def tasks(self):
        return [{"id": "count", "prompt": f"Reach {self.goal}."}]

    def start(self, task_id):
        return Episode(self.goal)


class Episode:
    def __init__(self, goal):
        self.goal, self.total = goal, 0

    def call(self, tool, arguments):
        if tool != "add" or not isinstance(arguments.get("amount"), int):
            raise ValueError("Call add with a whole amount.")
        self.total += arguments["amount"]
        return f"The total is {self.total}."

    def grade(self, answer):
        return float(self.total == self.goal)

    def fork(self):
        return deepcopy(self)
