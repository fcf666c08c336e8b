"""Whatever a file holds, a reader gives its true content or a message, never another exception."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groupact.runtime import GroupactError
from groupact.runtime.bundle.manifest import read_manifest
from groupact.runtime.people.group_table import read_groups
from groupact.runtime.people.mot import read_mot
from groupact.train.data.layouts import read_dataset
from support import FIXTURES

ODD = [
    "",
    "-1",
    "0",
    "1e400",
    "1e30",
    "nan",
    "1,5",
    "1.046",
    '"',
    "a.jpg",
    "../x",
    "\0",
    "²",
    "=1",
    "#",
    "\n",
]
CELLS = (
    st.sampled_from(ODD)
    | st.text(st.characters(codec="utf-8"), max_size=4)
    | st.integers(-5, 10**20).map(str)
)
BOXES = st.lists(
    st.tuples(*[st.integers(-50, 900)] * 2, *[st.integers(2, 300)] * 2), min_size=1, max_size=6
)
STYLES = st.tuples(st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n", "\n\n"]), st.booleans())
FILES = {
    "boxes.txt": ("1,1,10,20,30,40,1\n2,1,11,20,30,40,1", ",", read_mot),
    "groups.csv": ("image,x1,y1,x2,y2\na.jpg,1,2,30,40", ",", read_groups),
    "clips.csv": (
        "clip,activity,start,end,split,boxes,x,y,w,h\na.jpg,up,0,1:02,val,b.txt,1,2,9,9",
        ",",
        read_dataset,
    ),
    "1/annotations.txt": (
        "10.jpg r_set 1 2 3 4 standing 5 6 7 8 moving",
        " ",
        lambda p: read_dataset(p.parents[1]),
    ),
    "seq01/annotations.txt": (
        "1\t10\t20\t30\t40\t2\t1\n11\t1\t2\t3\t4\t5\t1",
        "\t",
        lambda p: read_dataset(p.parents[1]),
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("readers")


def saved(path, rows, style):
    separator, ending, shouts = style
    text = ending.join(separator.join(map(str, row)) for row in rows)
    path.write_bytes((f"\ufeffMy boxes{ending}{text.upper()}" if shouts else text).encode())
    return path


@given(BOXES, STYLES)
def test_boxes_survive_any_way_of_saving(folder, boxes, style):
    corners = [[x, y, x + w, y + h] for x, y, w, h in boxes]
    rows = [
        ("frame", "id", "left", "top", "width", "height"),
        *((3, n, *b) for n, b in enumerate(boxes)),
    ]
    assert read_mot(saved(folder / "m.txt", rows, style))[2].boxes.tolist() == corners
    rows = [("label", "image", "x", "y", "w", "h"), *(("up", "7.png", *box) for box in boxes)]
    (people,) = read_groups(table := saved(folder / "g.csv", rows, style)).values()
    assert people.boxes.tolist() == corners == [list(c.group) for c in read_dataset(table).missing]


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 99), CELLS), min_size=1, max_size=3))
def test_a_damaged_table_is_read_or_refused(folder, name, damage):
    text, separator, read = FILES[name]
    rows = [line.split(separator) for line in text.splitlines()]
    for position, cell in damage:
        rows[-1][position % len(rows[-1])] = cell
    (path := folder / name.replace("/", "-") / name).parent.mkdir(parents=True, exist_ok=True)
    with suppress(GroupactError):
        found = read(saved(path, rows, (separator, "\n", False)))
        if isinstance(found, Mapping):
            assert all(
                np.isfinite(p.boxes).all() and (p.boxes[:, 2:] >= p.boxes[:, :2]).all()
                for p in found.values()
            )
        else:
            assert found.missing or found.clips or found.problems


def places(value, path=()):
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    return [place for key, item in items for place in [(*path, key), *places(item, (*path, key))]]


@settings(max_examples=300)
@given(
    st.data(),
    st.none() | st.integers() | st.floats() | CELLS | st.sampled_from([[], {}, [[]], True]),
)
def test_a_damaged_manifest_is_refused_or_names_only_its_own_files(folder, data, value):
    manifest = json.loads((FIXTURES / "format2/stream/bundle/manifest.json").read_text())
    *parents, key = data.draw(st.sampled_from(places(manifest)))
    reduce(getitem, parents, manifest)[key] = value
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with suppress(GroupactError):
        found = read_manifest(folder)
        assert all((folder / name).resolve().parent == folder.resolve() for name in found.checksums)
        assert found.stride >= 1
