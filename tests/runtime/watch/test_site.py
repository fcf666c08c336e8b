import pytest
from sites import RULE, SiteFile, camera

from groupact.runtime import GroupactError
from groupact.runtime.base.address import parse_address
from groupact.runtime.pipeline.alarms import AlarmRule
from groupact.runtime.watch.site import read_site
from groupact.runtime.watch.watcher import Watcher

LEAST = 'bundle = "bundle"\nstore = "store"\n[cameras.gate]\nsource = "0"\n'
SECRET = "p@ss/w:o#r?d%41 \"é'\\${X}"


def site_of(folder, text, **options):
    (folder / "site.toml").write_text(text, **options)
    return read_site(folder / "site.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_paths_start_at_the_file_however_windows_saved_it(tmp_path, encoding):
    text = LEAST.replace('"store"', r"'data\new'").replace("gate", '"Südtor #3 (A/B)"')
    site = site_of(tmp_path, text, encoding=encoding, newline="\r\n")
    assert (site.bundle, site.store) == (tmp_path / "bundle", tmp_path / "data/new")
    assert (site.listen, site.rules("Südtor #3 (A/B)")) == ("127.0.0.1:8080", {})


def test_a_secret_may_hold_any_character(tmp_path, monkeypatch):
    monkeypatch.setenv("S", SECRET)
    text = 'password = "${S}"\nmqtt = "mqtt://u:${S}@broker"\n' + LEAST
    site = site_of(tmp_path, text.replace('"0"', '"rtsp://u:${S}@camera/live"'))
    for address, host in ((site.mqtt, "broker"), (site.cameras["gate"].source, "camera")):
        place = parse_address(address.get_secret_value())
        assert (place.host, place.password) == (host, SECRET)
    assert site.password.get_secret_value() == SECRET
    assert "p@ss" not in repr(site)


def test_a_camera_changes_only_the_keys_that_it_sets(tmp_path):
    own = "alarms = { fight.hold = 3, run.enabled = false, fall.gap = 1 }\n"
    site = site_of(tmp_path, f"{LEAST}{own}[alarms.fight]\nthreshold = 0.6\n[alarms.run]\n")
    assert site.rules("gate") == {
        "fight": AlarmRule(threshold=0.6, hold=3),
        "fall": AlarmRule(gap=1),
    }


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (LEAST + "zones = {", "line 5|end of document"),
        (LEAST + "sorce = 1", "cameras.gate.sorce: no such setting. Choose from source, zones"),
        (LEAST.replace("store =", "Store ="), "Store: no such setting. Choose from bundle, store"),
        (LEAST + "mqtt = 'broker'", "cameras.gate.mqtt: .* above the first"),
        (LEAST + "alarms.fight.Hold = 1", "fight.Hold: .* hold, gap, cooldown, enabled"),
        (LEAST.replace('"store"', r'"data\new"'), "store: .* / between"),
        (LEAST.replace('"store"', r"'C:\store'"), "store: .* on this machine"),
        (LEAST.replace('"store"', r'"data\store"'), "line 2.* single quotes"),
        (LEAST + 'zones = { door = "0,0" }', "cameras.gate.zones.door: .* not a region"),
        (LEAST + "[alarms.fight]\nthreshold = 80", "alarms.fight.threshold"),
        (LEAST.replace("gate", '" "'), "cameras. : a name"),
        (LEAST.replace('store = "store"', ""), "store: Field required"),
        (LEAST.replace('"0"', '"rtsp://u:${UNSET}@c"'), "cameras.gate.source: .* UNSET"),
        (LEAST.replace('"0"', '"rtspsrc user-pw=${S} ! decodebin"'), "command line"),
    ],
)
def test_a_fault_names_its_line_or_key(tmp_path, monkeypatch, text, named):
    monkeypatch.setenv("S", SECRET)
    with pytest.raises(GroupactError, match=f"site.toml: .*({named})") as refusal:
        site_of(tmp_path, text)
    assert "p@ss" not in str(refusal.value)


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("[alarms.fight]", "alarms.fight: .* gather, queue"),
        ("[cameras.b]\nsource = 'absent.mp4'", "cameras.b: .*absent.mp4: no such file"),
        ("[cameras.b]\nsource = 0\nloop = true", "cameras.b: `loop`"),
    ],
)
def test_a_site_that_cannot_run_leaves_nothing_behind(tmp_path, scene, more, named):
    site = SiteFile(tmp_path, camera("a", scene) + RULE + more)
    with pytest.raises(GroupactError, match=named):
        Watcher(site.path)
    assert not site.store.exists()
