"""Whether a plan persists in a model's hidden state (Mehta and Datta, arXiv 2606.22953)."""
