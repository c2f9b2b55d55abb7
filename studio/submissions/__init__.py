"""What holds for every form: it is done once, reverts nobody, and comes back if it is refused."""
