import typer

app = typer.Typer(
    no_args_is_help=True,
    help="Show or empty the cache of finished cells.\n\n\b\nExample:\n  facebench cache info",
)


@app.command()
def info() -> None:
    """Show where the cache is, and how full.

    \b
    Example:
      facebench cache info
    """
    from facebench.engine.cache import Cache
    from facebench.errors import counted
    from facebench.escaping import harmless

    cache = Cache()
    sizes = [size for _, size, _ in cache.entries()]
    print(harmless(str(cache.folder)))
    print(
        f"{counted(len(sizes), 'cell')}, {sum(sizes) / 1e6:,.1f} MB of {cache.limit / 1e6:,.0f} MB"
    )


@app.command()
def clear() -> None:
    """Delete every stored cell, and nothing else.

    \b
    Example:
      facebench cache clear
    """
    from facebench.engine.cache import Cache
    from facebench.errors import counted
    from facebench.escaping import harmless

    cache = Cache()
    before = len(cache.entries())
    cache.clear()
    print(harmless(f"Deleted {counted(before - len(cache.entries()), 'cell')} from {cache.folder}"))
