import typer

app = typer.Typer(
    no_args_is_help=True,
    help="Show or empty the cache of finished work.\n\n\b\nExample:\n  facebench cache info",
)


@app.command()
def info() -> None:
    """Show where the cache is, and how full.

    \b
    Example:
      facebench cache info
    """
    from facebench.errors import counted
    from facebench.escaping import harmless
    from facebench.io.cache import CELL, Cache

    cache = Cache()
    entries = cache.entries()
    cells, used = sum(x[2].suffix == CELL for x in entries), sum(x[1] for x in entries)
    print(harmless(str(cache.folder)))
    print(f"{counted(cells, 'result')}, {used / 1e6:,.1f} MB of {cache.limit / 1e6:,.0f} MB")


@app.command()
def clear() -> None:
    """Delete every stored result, decoded picture, detection and embedding.

    \b
    Example:
      facebench cache clear
    """
    from facebench.errors import counted
    from facebench.escaping import harmless
    from facebench.io.cache import CELL, Cache

    cache = Cache()
    before = sum(path.suffix == CELL for *_, path in cache.entries())
    cache.clear()
    print(
        harmless(f"Deleted {counted(before - len(cache.entries()), 'result')} from {cache.folder}")
    )
