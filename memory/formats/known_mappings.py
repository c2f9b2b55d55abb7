"""Producers that only wrap a list of messages, and so need a mapping and no reader."""

from memory.formats.mappings import Mapping

KNOWN_MAPPINGS = (
    Mapping(
        name="langgraph",
        when="values.messages || channel_values.messages || checkpoint.channel_values.messages",
        messages="values.messages || channel_values.messages || checkpoint.channel_values.messages",
        source_id="thread_id || checkpoint.thread_id || config.configurable.thread_id",
    ),
    Mapping(
        name="langchain",
        when="inputs.messages && outputs",
        messages="[inputs.messages, outputs.messages || outputs.output || outputs]",
    ),
    Mapping(
        name="google-adk",
        when="(app_name || appName) && events",
        messages="events",
        agent="app_name || appName",
    ),
    Mapping(
        name="autogen",
        when="type == 'TeamState'",
        messages="(agent_states.*.message_thread)[0]",
    ),
    Mapping(
        name="smolagents",
        when="steps[?model_output_message || (step_number && timing)]",
        messages="steps",
    ),
    Mapping(
        name="nemo-gym",
        when="responses_create_params.input && response",
        messages="[responses_create_params.input, response.output]",
        system="responses_create_params.instructions",
        tools="responses_create_params.tools",
        model="response.model",
        task_id="task_id.task_id || task_id || instance_id || _ng_task_index",
        attempt="_ng_rollout_index",
    ),
    Mapping(
        name="art",
        when="messages_and_choices",
        messages="messages_and_choices",
        task_id="metadata.scenario_id",
    ),
    Mapping(
        name="verl",
        when="type(input) == 'string' && output && contains(input, 'assistant\n')",
        messages="[input, output]",
        answer="gts",
    ),
    Mapping(
        name="browsecomp-plus",
        when="result[0].type && (query_id != null || tool_call_counts != null)",
        messages="[query || question, result]",
        role="'assistant'",
        reasoning="type == 'reasoning' && output",
        content="type == 'output_text' && output",
        calls="type == 'tool_call' && @",
        call_result="output",
        task_id="query_id",
    ),
)
