"""Files: where they live, how they are read, and how they are safely written."""
