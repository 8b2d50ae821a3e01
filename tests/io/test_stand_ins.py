import shutil

import pytest

from facebench import InputError
from facebench_datasets.scenes import SceneFiles

LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
ANNEXED = "../.git/annex/objects/Xk/9f/SHA256E-s9--0.png"
STAND_INS = [
    (lambda path: path.write_text(LFS), "Git LFS pointer.*git lfs pull"),
    (lambda path: path.write_text("/annex/objects/SHA256E-s9--0\n"), "git annex get"),
    (lambda path: path.write_text(ANNEXED), "git annex get"),
    (lambda path: path.symlink_to(ANNEXED), "git annex get"),
    (lambda path: path.symlink_to("gone"), "broken link to gone"),
    (lambda path: path.write_text("\n<!DOCTYPE html>\n<title>404</title>"), "web page"),
    (lambda path: path.touch(), "is empty"),
    (lambda path: path.with_name(f".{path.name}.icloud").write_bytes(b"bplist00"), "in iCloud"),
]


@pytest.mark.parametrize(("write", "cause"), STAND_INS)
@pytest.mark.parametrize("name", ["p{p}/{n}.png", "p{p}/me.shot{n}"])
def test_a_stand_in_for_a_picture_is_called_what_it_is(loaded, write_set, write, cause, name):
    root = write_set(name, save=lambda image, path: image.save(path, "PNG"))
    (file := root / name.format(p=2, n=2)).unlink()
    write(file)
    (root / "m.csv").write_text(f"path,subject\n{name.format(p=1, n=1)},a\np2/{file.name},b")
    (root / "boxes.csv").write_text(f"image,x,y,w,h\np2/{file.name},1,1,5,5")
    places = [root, root / "m.csv", f"{root},manifest={root}/m.csv"]
    if not file.is_symlink():
        places.append(shutil.make_archive(root, "zip", root))
    for place in places:
        with pytest.raises(InputError, match=f"{file.name}: .*{cause}"):
            loaded(f"folder:path={place}")
    with pytest.raises(InputError, match=f"{file.name}: .*{cause}"):
        SceneFiles(root / "boxes.csv").load()


@pytest.mark.parametrize(("write", "cause"), STAND_INS)
@pytest.mark.parametrize(
    "spec", ["mat:a.mat", "folder:a.zip", "deck:a.tgz", "folder:a.csv", "scenes:a.xml"]
)
def test_so_is_one_for_a_data_file(loaded, tmp_path, write, cause, spec):
    dataset, name = spec.split(":")
    write(path := tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        SceneFiles(path).load() if dataset == "scenes" else loaded(f"{dataset}:path={path}")


def test_a_set_of_nothing_but_pointers(loaded, write_set):
    root = write_set("p{p}/me.shot{n}", save=lambda _, path: path.write_text(LFS))
    with pytest.raises(InputError, match="Git LFS pointer"):
        loaded(f"folder:path={root}")


def test_a_stand_in_for_something_else_is_left_out(loaded, write_set):
    root = write_set()
    (root / "model.onnx").write_text(LFS)
    (root / "index.html").write_text("<html>")
    (root / ".notes.pdf.icloud").touch()
    assert loaded(f"folder:path={root}").census.notes[0].startswith("Left out 3 files")
