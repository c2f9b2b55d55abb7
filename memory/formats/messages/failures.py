"""Tells a failed tool result from its text, for logs that carry no error flag."""

import re

# Each pattern is tied to the start or the end of the result: a file that a tool merely
# displayed may mention errors anywhere.
_OPENING = re.compile(
    r"""\s*
    (?:(?:OBSERVATION|Observation|(?:EXECUTION\ RESULT|Execution\ output)\ of\ \[\w+\]):\s*)?(?:
        (?:Error|ERROR|error|Exception|Failed|fatal)\b(?![-./])
      | \[(?:Error|ERROR|error)\] | <(?:tool_use_error|error|exception)>
      | [\w.]{1,80}(?:Error|Exception):
      | (?:<returncode>0</returncode>\s*<output>\s*)?Traceback\ \(most\ recent
      | (?:<returncode>|\{\s*"returncode":\s*)-?[1-9]
      | (?:Exit\ code:?|exitcode:|Exit\ status:?)\ -?[1-9]
      | \{\s*["']error["']\s*:\s*(?!\s|null|None|false|False|""|'')
      | An\ error\ occurred | Ran\ into\ \[Errno | Your\ proposed\ edit\ has\ introduced
      | Invalid\ `\w+`\ parameter
      | No\ replacement\ was\ performed | apply_patch\ verification\ failed
      | (?:/bin/)?(?:ba)?sh:\ [^\n]{0,200}(?:not\ found|No\ such\ file|syntax\ error|denied)
    )""",
    re.VERBOSE,
)
EXIT_CODE = re.compile(
    r"^(?:\[(?:The command completed|Command finished) with exit code|Process exited with code"
    r"|Exit code:) (-?\d+)",
    re.MULTILINE,
)
EDGE = 400


def shows_failure(result: str) -> bool:
    edges = f"{result[:EDGE]}\n{result[-EDGE:]}"
    if " code" in edges and (code := EXIT_CODE.search(edges)):
        return code[1] != "0"
    return _OPENING.match(result[:EDGE]) is not None
