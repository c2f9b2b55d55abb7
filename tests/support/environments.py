"""A user's own environment, with state, written against the documented interface alone."""

from copy import deepcopy


class Tally:
    instructions = "Add up to the number."
    tools = [
        {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}},
    ]

    def __init__(self, goal=3, padding=0):
        self.goal, self.padding = goal, padding

    def tasks(self):
        return [{"id": "count", "prompt": f"Reach {self.goal}."}]

    def start(self, task_id):
        return Counting(self.goal, self.padding)


class Counting:
    def __init__(self, goal, padding):
        self.goal, self.padding, self.total = goal, padding, 0

    def call(self, tool, arguments):
        if not isinstance(arguments.get("amount"), int):
            raise ValueError("Give an amount.")
        self.total += arguments["amount"]
        return f"The total is {self.total}." + " Nothing else happens." * self.padding

    def grade(self, answer):
        return float(self.total == self.goal)

    def fork(self):
        return deepcopy(self)
