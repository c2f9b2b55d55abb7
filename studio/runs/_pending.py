# TODO(lead): temporary, until these land.
from importlib import import_module


def _late(module, name, default):
    def call(*args):
        try:
            function = getattr(import_module(module), name)
        except (ImportError, AttributeError):
            return default
        return function(*args)

    return call


suggestions_for = _late("annotation.suggestions", "suggestions_for", [])
queue_bar = _late("studio.queues.bar", "queue_bar", None)
plan_lane = _late("studio.plans.lane", "plan_lane", None)
guidelines_of = _late("annotation.categories", "guidelines_of", "")
