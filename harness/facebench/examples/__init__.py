"""A working plugin of each kind. `facebench plugin new` starts from these."""
