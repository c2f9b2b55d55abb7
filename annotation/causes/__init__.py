"""Named groups of failures: worked out, asked of a model, and edited by people."""
