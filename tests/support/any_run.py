"""A strategy for runs of any shape, with the words that findings and suggestions look for."""

from hypothesis import strategies as st

from memory.transcript import Message, ToolCall, split_turns

PHRASES = st.sampled_from(
    [
        *("", "Error: AB1234 not found", "Final answer: 3", "I could not find it.", "```\n```"),
        *("Do not edit a.py", "It has been booked.", "x instead of AB1234", "Let's assume so."),
    ]
)
TEXT = PHRASES | st.text(max_size=20)
CALLS = st.builds(
    ToolCall,
    st.sampled_from("ab"),
    st.sampled_from(["bash", "cancel_order", "get_order", ""]),
    TEXT | st.dictionaries(st.sampled_from(["command", "order_id", "path"]), TEXT | st.lists(TEXT)),
)
MESSAGES = st.builds(
    Message,
    st.sampled_from(["user", "assistant", "tool"]),
    TEXT,
    tool_calls=st.lists(CALLS, max_size=2).map(tuple),
    call_id=st.sampled_from("ab"),
    is_error=st.booleans(),
    speaker=st.sampled_from(["", "Terminal", "Lead"]),
)
ANY_RUN = st.lists(MESSAGES, max_size=30).map(split_turns)
