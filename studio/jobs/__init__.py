"""Long work. The jobs table is the truth, and the broker only rings."""
