"""The published rules of four providers' compatible endpoints, for a `ModelServer`'s `then`.

Each takes the function that answers, refuses what its provider refuses, and adds what it adds.
"""

from dataclasses import replace

from tests.support.model_server import Answer, error

SIGNED = {"google": {"thought_signature": "c2lnbmVk"}}


def _answer(agent, request):
    answer = agent(request)
    return Answer(answer) if isinstance(answer, str) else answer


def _calling(request):
    return [message for message in request["messages"] if message.get("tool_calls")]


def _provider(check):
    """`check` gives an answer, or the words of a refusal."""

    def provider(agent):
        def answer(request):
            made = check(request, lambda: _answer(agent, request))
            return error(400, made) if isinstance(made, str) else made

        return answer

    provider.__name__ = check.__name__
    return provider


@_provider
def openai(request, answer):
    if "max_tokens" in request:
        return (
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
    if request.get("temperature", 1) != 1:
        return "Unsupported value: 'temperature' supports only the default (1) with this model."
    if any("reasoning_content" in message for message in request["messages"]):
        return "Unknown parameter in messages."
    return replace(answer(), extra={"refusal": None, "annotations": []})


@_provider
def anthropic(request, answer):
    return "`temperature` is deprecated for this model." if "temperature" in request else answer()


@_provider
def gemini(request, answer):
    if "seed" in request:
        return 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
    if any("extra_content" not in message["tool_calls"][0] for message in _calling(request)):
        return "Function call is missing a thought_signature in functionCall parts."
    made = answer()
    calls = [call | {"id": ""} for call in made.tool_calls]
    signed = [call | {"extra_content": SIGNED} for call in calls[:1]]
    return replace(made, tool_calls=signed + calls[1:])


@_provider
def deepseek(request, answer):
    if request.get("response_format", {}).get("type") == "json_schema":
        return "This response_format type is unavailable now"
    if any("reasoning_content" not in message for message in _calling(request)):
        return "The `reasoning_content` in the thinking mode must be passed back to the API."
    return replace(answer(), extra={"reasoning_content": "Let me think."})


PROVIDERS = (openai, anthropic, gemini, deepseek)
