import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from groupact.runtime import GroupactError
from groupact.runtime.base.tables import parse_number, read_table, read_text

COLUMNS = {"clip": ("clip",), "activity": ("activity",)}


def read(path, content):
    path.write_bytes(content)
    return [tuple(row.values()) for _, row in read_table(path, COLUMNS, tuple(COLUMNS))]


@pytest.mark.parametrize(
    ("encoding", "separator"),
    [("cp1252", ";"), ("utf-16", "\t"), ("utf-8-sig", ","), ("utf-8", "|")],
)
def test_a_table_as_excel_saves_it(tmp_path, encoding, separator):
    text = 'My clips\r\n\r\nclip;activity;note\r\n#1.mp4;mêlée;"two\nlines"\r\nb c.mp4;café\r\n'
    content = text.replace(";", separator).encode(encoding)
    assert read(tmp_path / "a.csv", content) == [("#1.mp4", "mêlée"), ("b c.mp4", "café")]


@given(
    st.text(st.characters(codec="utf-8", exclude_categories=["C"])),
    st.sampled_from(["utf-8", "utf-16"]),
)
@example("0\u05c2", "utf-8")
def test_unicode_is_never_taken_for_another_encoding(label, encoding):
    text = f"clip,activity\na.mp4,{label}\n"
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.csv")).write_bytes(text.encode(encoding))
        assert read_text(path) == text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("1 234", 1234),
        ("\uff15\uff10\uff0e\uff15", 50.5),
        ("1,234", None),
        ("1,234,5", None),
        ("12 34", None),
    ],
)
def test_a_number_is_read_only_if_it_has_one_meaning(text, value):
    assert parse_number(text) == value


def test_unseen_characters_make_no_second_label(tmp_path):
    content = b"clip,activity\na.mp4,up\0\nb.mp4,\x1b[32mup\x1b[0m\n"
    assert read(tmp_path / "a.csv", content) == [("a.mp4", "up"), ("b.mp4", "up")]


def test_an_open_quote_does_not_swallow_the_rows_below(tmp_path):
    with pytest.raises(GroupactError, match="line 2: a quote is never closed"):
        read(tmp_path / "a.csv", b'clip,activity\na.mp4,"up\nb.mp4,down\n')


def test_another_code_page_is_refused(tmp_path):
    with pytest.raises(GroupactError, match="Save it as UTF-8"):
        read(tmp_path / "a.csv", "clip,activity\na.mp4,драка\nb.mp4,спокойно\n".encode("cp1251"))
