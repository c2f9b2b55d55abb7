"""Long work. The jobs table holds all state, and the broker only tells workers of a job."""
