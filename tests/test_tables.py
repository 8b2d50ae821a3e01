import pytest
from hypothesis import given
from hypothesis import strategies as st

from facebench import InputError, tables
from facebench.tables import Table, read_rows


@pytest.fixture
def read(tmp_path):
    def rows(text):
        path = tmp_path / "boxes.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        table = Table(
            path, {"image": ("file",), "x": (), "y": ()}, {"note": ()}, ("image", "x", "y")
        )
        return [
            (row.path("image").relative_to(tmp_path).as_posix(), row.number("x"), row.number("y"))
            for row in table
        ]

    return rows


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y\na/é.png,1.5,2\nb.png,-3,4",
        "\ufeffImage;X;Y\r\na\\é.png;1,5;2\r\nb.png;-3;4\r\n",
        "Boxes by image x y,,\n,,\n\nFILE , x (px) , y,\n./a/é.png, 1.5 ,2,\n,,\nb.png,\u22123,4\n",
        "sep=;\ny;other;image;x\n2;;a/é.png;1.5\n4;?;b.png;-3\n",
        "image\tx\ty\ra/é.png\t1,5\t2\rb.png\t-3\t4\r",
        '"image","x","y"\n"a/é.png","1,5","2"\n# more\nimage,x,y\nb.png,-3,4e0\n',
        "# image x y\na/é.png   1.5  2\nb.png -3 4 \n",
        "a/é.png,1.5,2\nb.png,-3,4\n",
        "My boxes;;\na/é.png;1,5;2\nb.png;-3;4\n",
    ],
)
def test_every_way_of_saving_reads_the_same(read, text):
    assert read(text) == [("a/é.png", 1.5, 2), ("b.png", -3, 4)]


def test_other_cells_settle_a_decimal_comma(read):
    assert read("image;x;y\na;1,500;0,25") == [("a", 1.5, 0.25)]
    assert read("image;x;y\na;1.500;2") == [("a", 1.5, 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image;x;y\na;1,500;2", "line 2: x is 1,500, where ',' may mark decimals or thousands"),
        ("image;x;y\na;1.500;2,5", "line 2: x is 1.500"),
        ("image,x,y\n\na,1,5,2", "line 3: it has 4 cells for 3 columns"),
        ("image,x,y\na,nan,2", "x must be a number, not 'nan'"),
        ("image,x,y\na,1", "y must be a number, not empty"),
        ("image,x,y\n,1,2", "line 2: image is empty"),
        ("image,x,top\na,1,2", "no column named y"),
        ("image,x,y,X\na,1,2,3", "two columns for x"),
        ('image,x,y\n"a,1,2\nb,3,4\n', "line 2: a quotation mark is not closed"),
        ("a,1,?\nb,3,4\n", "line 1: y must be a number"),
        ("image,x,y\né,1,2".encode("cp1252"), "not UTF-8"),
        ("\n,,\n", "is empty"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("separator", ["\t", " ", ",", ";"])
def test_rows_of_unequal_length(tmp_path, separator):
    path = tmp_path / "pairs.txt"
    path.write_text("1 1\n\nAda 1 2\nAda 1 Bo 3\n".replace(" ", separator))
    assert list(read_rows(path)) == [
        (1, ["1", "1"]),
        (3, ["Ada", "1", "2"]),
        (4, ["Ada", "1", "Bo", "3"]),
    ]


def test_two_columns_for_one_role_must_agree(read):
    assert read("file,image,x,y\na,a,1,2") == [("a", 1, 2)]
    with pytest.raises(InputError, match="'file' and 'image', which differ on line 3"):
        read("file,image,x,y\na,a,1,2\nb,c,1,2")


@pytest.mark.parametrize(("header", "expected"), [("key,id", "b"), ("key,other", "a")])
def test_a_heading_of_last_resort_yields_to_any_other(tmp_path, header, expected):
    (tmp_path / "t.csv").write_text(f"{header}\na,b")
    table = Table(tmp_path / "t.csv", {"id": ()}, last_resort={"id": ("key",)})
    assert list(table.records()) == [(2, [expected])]


CELLS = st.sampled_from(["a", "7", "é"] * 4 + ["", " b ", "x", "#", '"c,d"', "'=1", "O'Hara"])


@given(
    st.lists(st.lists(CELLS, min_size=1, max_size=2) | st.just(["p", "q"]), max_size=12),
    st.sampled_from(",\t "),
    st.integers(1, 30),
)
def test_blocks_hold_the_cells_of_the_rows(tmp_path, rows, separator, size):
    (path := tmp_path / "t.csv").write_text(
        "\n".join(map(separator.join, [["x", "y"], *rows])), "utf-8"
    )

    def read(how):
        try:
            return list(how(Table(path, {"x": ()}, {"y": ()})))
        except InputError:
            return "refused"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_BLOCK_CHARACTERS", size)
        by_column = read(
            lambda table: (
                x
                for block in table.blocks()
                for x in zip(block.lines, *block.columns.values(), strict=True)
            )
        )
    assert by_column == read(lambda table: ((row.line, row["x"], row["y"]) for row in table))
