"""One module a command. Each has a `command` function, or an `app` of subcommands."""
