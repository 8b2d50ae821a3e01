"""What a plugin is. Users reach these names as `facebench.Dataset` and so on."""
