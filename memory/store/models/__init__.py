from memory.store.models.grade import StoredReason
from memory.store.models.project import Member, Project, Role
from memory.store.models.replay import Replay, StoredEvent, StoredFinding
from memory.store.models.run import (
    Fingerprint,
    OutcomeChange,
    Run,
    RunDetails,
    SourceFile,
    StoredImage,
    StoredTurn,
)

__all__ = [
    "Fingerprint",
    "Member",
    "OutcomeChange",
    "Project",
    "Replay",
    "Role",
    "Run",
    "RunDetails",
    "SourceFile",
    "StoredEvent",
    "StoredFinding",
    "StoredImage",
    "StoredReason",
    "StoredTurn",
]
