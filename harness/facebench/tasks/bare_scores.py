"""A file of `label,score` lines, which names nobody. Higher means more alike."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError
from facebench.samples.labels import checked_numbering
from facebench.samples.splits import Split
from facebench.tables import Block, Table
from facebench.tasks.verification.cell import VerificationCell
from facebench.tasks.verification.metrics import PEOPLE_FOLDS
from facebench.tasks.verification.pair_files import (
    LABEL,
    equal_folds,
    evident_folds,
    is_label,
    mated_in,
)
from facebench.tasks.verification.pairs import SOMEONE_ELSE, Pairs, with_pairs

_COLUMNS = LABEL | {"score": ("similarity",)}
_NOBODY_NAMED = (
    "Nobody is named, so the intervals assume that no person is in two pairs. If many are, the "
    "intervals are too narrow"
)


class BareScores:
    def __init__(self, table: Table) -> None:
        self.path, parts, count = table.path, [], 0
        folds: list[str] = []
        self.label = table.path.stem.removesuffix(".scores")
        for block in table.blocks():
            parts.append((mated_in(table, block), _distances(table, block)))
            folds += block.columns.get("fold", ())
            limits.within(
                count := count + len(block.lines), limits.MOST_HELD_SCORES, "scores", self.path
            )
        if not parts:
            raise InputError(f"{self.path} holds no scores.")
        self.mated, self.distances = map(np.concatenate, zip(*parts, strict=True))
        self._folds = checked_numbering(folds, "fold", self.path)[1] if len({*folds}) > 1 else None

    @staticmethod
    def table_of(path: Path) -> Table | None:
        """If the file has these two columns."""
        with suppress(InputError):
            return Table(
                path,
                _COLUMNS,
                {"fold": ()},
                tuple(_COLUMNS),
                is_data=lambda x: any(map(is_label, x)),
            )
        return None

    def split(self) -> Split:
        """Each pair is a person of its own."""
        mated, each = self.mated, np.arange(len(self.mated), dtype=np.int32)
        names = tuple(f"pair {at}" for at in range(1, len(mated) + 1))
        digest = xxhash.xxh3_128_hexdigest(mated.data)
        census = Census(
            (*names, SOMEONE_ELSE),
            each,
            (),
            0 * each,
            names,
            each,
            "",
            "Scores",
            digest=digest,
            noun="pair",
            named=False,
        )
        folds = (
            equal_folds(len(mated), evident_folds(mated)) if self._folds is None else self._folds
        )
        if folds is None:
            folds = np.argsort(np.argsort(mated, kind="stable")).astype(np.int32) % PEOPLE_FOLDS
        count = int(folds.max()) + 1
        pairs = Pairs(each, np.where(mated, each, len(each)), np.zeros(len(each), np.int16), folds)
        return with_pairs(Split(census, (), "", (), (_NOBODY_NAMED,)), pairs, f"In {count} folds")

    def matched(self, base: VerificationCell) -> Array:
        """The distances of a cell's pairs, which the file must list in the same order."""
        if not np.array_equal(self.mated, base.scored.mated):
            raise InputError(
                f"{self.path} names nobody, so it can join only the same "
                f"{len(base.distances):,} pairs in "
                f"the same order. Its {len(self.mated):,} labels differ from theirs."
            )
        return self.distances


def _distances(table: Table, block: Block) -> Array:
    """A score of nan is a failure to acquire."""
    cells = block.columns["score"]
    with suppress(ValueError):
        if not np.isinf(scores := np.array(cells, float)).any():
            return np.where(np.isnan(scores), np.inf, 0 - scores)
    lines = zip(cells, block.lines, strict=True)
    return np.array(
        [np.inf if x.lower() == "nan" else 0 - table.number(x, at, "score") for x, at in lines]
    )
