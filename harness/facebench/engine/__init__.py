"""Running any task: its cells are planned, cached, shared out and gathered here."""
