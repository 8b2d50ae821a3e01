"""Every figure is computed here, from distances. Plugins compute none."""
