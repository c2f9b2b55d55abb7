from annotation.models.cause import CauseSource, Placement, StoredCause
from annotation.models.clues import StoredClues
from annotation.models.guidelines import Category, Guidelines
from annotation.models.label import Label, LabelVersion
from annotation.models.pivot_test import PivotTest
from annotation.models.question import Answer, Question, QuestionVersion
from annotation.models.queue import Claim, Item, Queue

__all__ = [
    "Answer",
    "Category",
    "CauseSource",
    "Claim",
    "Guidelines",
    "Item",
    "Label",
    "LabelVersion",
    "PivotTest",
    "Placement",
    "Question",
    "QuestionVersion",
    "Queue",
    "StoredCause",
    "StoredClues",
]
