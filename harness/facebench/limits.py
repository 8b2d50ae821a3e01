"""How much input is accepted. Each limit is well above real use, and is checked before the work."""

from facebench.errors import InputError

MOST_PIXELS = 150_000_000  # in one image
MOST_IMAGES = 20_000_000  # in one set
MOST_FILES = 2_000_000  # in one folder tree or archive
MOST_FILE_BYTES = 1_000_000_000  # in one picture's file
MOST_SET_BYTES = 32_000_000_000  # in an unpacked archive, a matrix file, or a set in memory
MOST_PLACES = 400_000_000  # images in all the folds of a split: leave-one-out on 20,000
MOST_HELD_SCORES = 100_000_000  # in a score file or a list of pairs, or mated in any set of pairs
MOST_PAIRS = 10**12  # that are scored in blocks: every two of 1.4 million images


def within(amount: int, limit: int, unit: str, holder: object, advice: str = "") -> None:
    """Refuse an `amount` that is over its limit."""
    if amount > limit:
        message = f"{holder} holds {amount:,} {unit} or more: the limit is {limit:,}. {advice}"
        raise InputError(message.strip())
