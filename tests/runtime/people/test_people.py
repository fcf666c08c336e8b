import numpy as np
import pytest

from groupact.runtime import GroupactError
from groupact.runtime.frames.people import People
from groupact.runtime.people.actors import choose_actors
from groupact.runtime.people.mot import read_mot

CLEAN = "1,7,10.5,20,30,40,1,-1,-1,-1\n3,8,1,2,3,4,1,-1,-1,-1\n"


def read(tmp_path, text):
    (tmp_path / "boxes.txt").write_bytes(text.encode())
    found = read_mot(tmp_path / "boxes.txt")
    return {frame: (people.ids.tolist(), people.boxes.tolist()) for frame, people in found.items()}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", " "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace(",1,-1", ",0,-1"),
        ";1;7;10,500;20;30;40;0,9\n;3;8;1;2;3;4;1.000\n",
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n,,,\r\n"),
        "Tracks of 2 May\n\nFrame,ID,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + CLEAN,
        "id,frame,w,h,x,y\n8,3,3,4,1,2\n7,1,30,40,10.5,20\n",
        '# note\n"3.0","8","1","2","3","4"\n1,7,10.5,20,30,40\n1,7,10.5,20,30,40',
        CLEAN + "2,9,5,5,5,5,0,-1,-1,-1\n",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == {0: ([7], [[10.5, 20, 40.5, 60]]), 2: ([8], [[1, 2, 4, 6]])}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no boxes"),
        (CLEAN + "4,1,2,3\n", "line 3: has only 4 values"),
        (CLEAN + "4,1,abc,3,4,5\n", "line 3: the left 'abc'"),
        (CLEAN + "4,1,nan,3,4,5\n", "line 3: the left 'nan'"),
        ("x,1,2,3,4,5\n" + CLEAN, "line 1: the frame 'x'"),
        (CLEAN + "oops\n", "line 3: is not a row"),
        ("0,1,2,3,4,5\n", "line 1: the frame is not a whole number from 1"),
        ("1,1,2,3,-4,5\n", "width or height"),
        ("1,1,.2,.3,.1,.4\n", "fractions of the picture"),
        ("1;1;1,046;3;4;5\n", "'1,046' could be a fraction or thousands"),
        ("1;1;1.046;3,5;4;5\n", "'1.046' could be a fraction or thousands"),
        (CLEAN + ",1,2,3,4,5,1\n", "line 3: the frame ''"),
        (CLEAN + "#REF!,1,2,3,4,5,1\n", "line 3: the frame '#REF!'"),
        ("frame,id,x1,y1,x2,y2\n1,1,2,3,4,5\n", "names no width"),
        (CLEAN + "1,7,9,9,9,9\n", "lines 1 and 3"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(GroupactError, match=rf"boxes\.txt.*{message}"):
        read(tmp_path, text)


def test_boxes_are_cut_to_the_picture_and_the_largest_are_kept():
    boxes = np.array([[0, 0, 5, 5], [-20, 10, 20, 90], [300, 0, 400, 50], [50, 0, 100, 25.0]])
    actors = choose_actors(People(boxes, np.arange(4)), width=100, height=50, slots=2)
    assert actors.people.ids.tolist() == [1, 3]
    assert actors.slots.boxes.tolist() == [pytest.approx([0, 0.2, 0.2, 1]), [0.5, 0, 1, 0.5]]
    assert (actors.left_out, actors.outside) == (1, 1)
