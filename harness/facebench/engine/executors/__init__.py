"""Where tasks run. Each executor ends in `Workspace.work`, and nothing else differs."""
