import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from groupact.runtime import GroupactError
from groupact.runtime.base import cache_limit
from groupact.runtime.base.cache import cache_folder, digest, recall, remember, store

SIZE = 40_960  # a hundred entries fill the cache
JOB = """
import sys
from groupact.runtime.base.cache import cache_folder, recall, remember
for key in sys.argv[1:]:
    if not recall(cache_folder("features"), key, "bin"):
        remember(cache_folder("features"), key, "bin", bytes(40_960))
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A full cache of an earlier day, in which `old0` was used first and `old99` last."""
    monkeypatch.setenv("GROUPACT_CACHE", str(tmp_path))
    monkeypatch.setenv("GROUPACT_CACHE_GB", str(100 * SIZE / 1e9))
    (folder := cache_folder("features")).mkdir()
    for number in range(100):
        (path := folder / f"old{number}.{digest(bytes(SIZE))}.bin").write_bytes(bytes(SIZE))
        os.utime(path, (number, number))
    return folder


def keys(folder):
    return {path.name.split(".")[0] for path in folder.glob("*.bin")}


def named(prefix, *bounds):
    return {f"{prefix}{number}" for number in range(*bounds)}


@contextmanager
def job(*used):
    """Another process, which uses these keys and lives until the block ends."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", JOB, *used], **pipes) as process:
        assert process.stdout.readline()
        yield
        process.kill()


def test_what_was_used_least_recently_goes_first(folder):
    with job("old0"):
        pass
    remember(folder, "new", "bin", bytes(SIZE))
    assert keys(folder) == {"old0", "new"} | named("old", 12, 100)


def test_a_running_job_keeps_its_entries_until_it_ends(folder):
    with job(*named("old", 100)):
        remember(folder, "new", "bin", bytes(SIZE))
        assert len(keys(folder)) == 101
    for number in range(11):
        remember(folder, f"new{number}", "bin", bytes(SIZE))
    assert len(keys(folder)) == 90
    assert keys(folder) > named("new", 11)
    assert len(list(folder.parent.glob("jobs/*.used"))) == 1


def test_writes_of_all_processes_count_and_few_of_them_list_the_cache(folder, monkeypatch):
    listings, entries = [], cache_limit._entries
    monkeypatch.setattr(cache_limit, "_entries", lambda root: listings.append(1) or entries(root))
    for number in range(44):
        remember(folder, f"new{number}", "bin", bytes(SIZE))
        assert len(keys(folder)) <= 100
    assert len(listings) == 4
    with job("other"):
        assert len(keys(folder)) == 90


def test_only_the_caches_own_entries_are_removed(folder):
    root = folder.parent
    kept = [store(root / "bundle/engines", "a", "engine", b"1"), folder / "notes.txt"]
    kept += [store(cache_folder("starter"), "a", "onnx", b"1")]
    kept[1].touch()
    (dead := folder / ".a.x.draft").mkdir()
    (live := folder / ".b.x.draft").mkdir()
    for path in (*kept, dead):
        os.utime(path, (0, 0))
    remember(folder, "new", "bin", bytes(SIZE))
    assert all(path.exists() for path in (*kept, live))
    assert not dead.exists()
    assert recall(folder, "old0", "bin") is None


def test_a_cache_that_cannot_be_written_warns_once(tmp_path, monkeypatch, warnings_given):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GROUPACT_CACHE", str(tmp_path / "file"))
    for key in "ab":
        remember(cache_folder("features"), key, "bin", b"1")
    assert len(warnings_given) == 1
    assert "(Not a directory), so work will be repeated. Set GROUPACT_CACHE" in warnings_given[0]


@pytest.mark.parametrize("size", ["ten", "0", "-1", "nan"])
def test_a_faulty_limit_is_refused(monkeypatch, size):
    monkeypatch.setenv("GROUPACT_CACHE_GB", size)
    with pytest.raises(GroupactError, match=f"GROUPACT_CACHE_GB={size}: is no size"):
        cache_folder("features")
