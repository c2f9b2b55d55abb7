"""How the suggested pivots are doing, and asking a model for its own."""
