from annotation.models.label import Label, LabelVersion

__all__ = ["Label", "LabelVersion"]
