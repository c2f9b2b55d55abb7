"""Abridging a run without rewording it: whole pieces, in their order, with every gap marked."""
