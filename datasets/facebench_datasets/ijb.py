"""IJB-B and IJB-C, from the lists that insightface distributes with them."""

from dataclasses import dataclass, replace
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.errors import listed
from facebench.tables import Table
from facebench_datasets.folder.manifest import beside

_IMAGES, _PAIRS = "_face_tid_mid.txt", "_template_pair_label.txt"


@dataclass(frozen=True)
class Ijb(Dataset):
    """IJB-B or IJB-C: templates, their pairs, and the galleries and probes of the 1:N protocol."""

    path: Path = parameter(help="the folder IJBB or IJBC, which holds meta/")

    def load(self) -> Faces:
        path = Path(self.path)
        found = [*path.glob(f"*{_IMAGES}"), *path.glob(f"meta/*{_IMAGES}")]
        if len(found) != 1:
            raise InputError(
                f"{path} must hold one list like meta/ijbc{_IMAGES}, and has "
                f"{listed(x.name for x in found) or 'none'}."
            )
        meta, stem = found[0].parent, found[0].name.removesuffix(_IMAGES)
        faces = beside(found[0], {}, meta.resolve().parent / "loose_crop")
        pairs = meta / f"{stem}{_PAIRS}"
        title = stem.upper().replace("IJB", "IJB-")
        faces = replace(faces, title=title, pairs=pairs if pairs.is_file() else None)
        if faces.templates is None:
            raise InputError(f"{found[0]} must have lines of an image, a template and a medium.")
        lists = {
            x.stem.rpartition("_")[2]: x for x in sorted(meta.glob(f"{stem}_1N_gallery_*.csv"))
        }
        galleries, probes = ",".join(lists), meta / f"{stem}_1N_probe_mixed.csv"
        if not (lists and probes.is_file()):
            return faces
        known = _people_and_groups(lists | {"probe": probes})
        if unlisted := [
            template for template in dict.fromkeys(faces.templates) if template not in known
        ]:
            note = (
                f"Its 1:N lists are not used, since they lack the templates {listed(unlisted, 3)}"
            )
            return replace(faces, notes=[note])
        subjects, groups = zip(*map(known.__getitem__, faces.templates), strict=True)
        return replace(faces, subjects=subjects, groups=groups, train=galleries, test="probe")


def _people_and_groups(lists: dict[str, Path]) -> dict[str, tuple[str, str]]:
    known: dict[str, tuple[str, str]] = {}
    for group, path in lists.items():
        table = Table(path, {"template id": (), "subject id": ()})
        for block in table.blocks():
            for line, template, person in zip(block.lines, *block.columns.values(), strict=True):
                if (first := known.setdefault(template, (person, group))) != (person, group):
                    cause = f"template {template} is already person {first[0]}'s, in {first[1]}"
                    raise table.error(line, cause)
    return known
