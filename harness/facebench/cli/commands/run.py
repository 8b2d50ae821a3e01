from facebench.cli import options


def command(
    recognizer: options.Recognizers = None,
    dataset: options.Datasets = None,
    train: options.Trains = None,
    test: options.Test = None,
    size: options.Sizes = None,
    protocol: options.Protocols = None,
    preprocess: options.Preprocess = None,
    perturb: options.Perturb = None,
    seed: options.Seed = 0,
    repeats: options.Repeats = 1,
    format: options.Format = None,
    output: options.Outputs = None,
    plugin: options.Plugins = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = None,
    no_cache: options.NoCache = False,
) -> None:
    """Compare recognizers at identifying people.

    With no options, it compares the four core recognizers on synthetic faces.

    \b
    Examples:
      facebench run --recognizer fisher --dataset yaleb --train 1
      facebench run -r eigen:components=9,30 -r subspace -o table.tex
      facebench run -r euclidean --perturb salt-pepper:density=0..1@11
    """
    from facebench.cli.console import progress_bar
    from facebench.cli.output import Output
    from facebench.registry import Registry
    from facebench.workflows.run import run

    destination = Output(Registry(plugin or ()), format, output)
    with progress_bar("Cells") as progress:
        results = run(
            recognizer,
            dataset,
            train=train,
            test=test,
            size=size,
            protocol=protocol,
            preprocess=preprocess,
            perturb=perturb,
            seed=seed,
            repeats=repeats,
            plugin=plugin,
            jobs=jobs,
            scheduler=scheduler,
            timeout=timeout,
            cache=not no_cache,
            progress=progress,
        )
    destination.deliver(results)
