"""Finding plugins, and reading the specs that name them: `name:key=value,key=value`."""
