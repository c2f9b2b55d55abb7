from memory.store.models.batch import Batch
from memory.store.models.grade import StoredReason
from memory.store.models.project import Member, Project, Role
from memory.store.models.replay import Replay, StoredEvent, StoredFinding
from memory.store.models.run import (
    Fingerprint,
    MetadataValue,
    OutcomeChange,
    Run,
    RunDetails,
    SourceFile,
    StoredImage,
    StoredTurn,
)

__all__ = [
    "Batch",
    "Fingerprint",
    "Member",
    "MetadataValue",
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
