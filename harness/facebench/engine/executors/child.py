"""The main program of a worker process: requests on stdin, replies on stdout."""

import os
import pickle
import queue
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from facebench import errors
from facebench.contracts.arrays import Array, read_only
from facebench.engine.executors.workspace import Workspace
from facebench.engine.fingerprint import Fingerprints
from facebench.plugin_files import load_files


def _listen(stream: BinaryIO, requests: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)  # The parent has gone, perhaps killed, so nobody wants the work in hand.


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move aside, so that nothing a plugin prints or reads can reach them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    lock = threading.Lock()

    def reply(kind: str, content: object = None) -> None:
        with lock:
            pickle.dump((kind, content), outgoing, pickle.HIGHEST_PROTOCOL)
            outgoing.flush()

    setup = requests.get()
    sys.path += [entry for entry in setup.import_path if entry not in sys.path]
    load_files([Path(file) for file in setup.files], list(setup.files.values()))
    errors.stage_listeners.append(lambda plugin, stage: reply("stage", (plugin, stage)))
    workspace = Workspace(Fingerprints() if setup.fingerprint else None)
    datasets: dict[str, Array] = {}
    while True:
        packed, cells, new_datasets = requests.get()
        datasets |= new_datasets
        try:
            task = pickle.loads(packed)
        except Exception as error:
            task = errors.describe(error)
        if isinstance(task, str):
            reply("unreadable", task)
            continue
        task = replace(task, items=tuple(item for item in task.items if item.cell in cells))
        reply("started")
        for finished in workspace.work(task, read_only(datasets[task.pixels])):
            reply("cell", finished)
        reply("done")


if __name__ == "__main__":
    main()
