"""A model's diagnosis of a run, kept as a draft until a person accepts or rejects it."""
