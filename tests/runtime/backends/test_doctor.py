import pytest

from groupact.runtime.base.errors import GroupactError, require
from groupact.runtime.doctor import examine


@pytest.mark.parametrize(("release", "bindings"), [(36, ' "cuda-bindings<13"'), (38, "")])
def test_on_a_jetson_each_lack_has_a_remedy_with_its_pins(release, bindings, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nv_tegra_release").write_text(f"# R{release} (release), REVISION: 4.3, GCID")
    (tmp_path / "proc/device-tree").mkdir(parents=True)
    (tmp_path / "proc/device-tree/model").write_text("NVIDIA Jetson Orin Nano\0")
    findings = {one.subject: one for one in examine(tmp_path)}
    assert findings["Jetson"].found == f"NVIDIA Jetson Orin Nano, L4T {release}.4.3"
    assert "apt install" in findings["TensorRT"].remedy
    assert findings["PyCUDA"].remedy.endswith(f'".[jetson]" "numpy<2"{bindings}')
    assert all('"numpy<2"' in one.remedy for one in findings.values() if "pip" in one.remedy)
    assert all(one.found or one.remedy or one.cause for one in findings.values())
    assert "cpu" in findings["Backends"].found


def test_a_package_that_cannot_load_says_why(tmp_path, monkeypatch):
    (tmp_path / "half_installed.py").write_text("raise ImportError('libnvdla.so: not found')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(GroupactError, match=r"cannot load \(ImportError: libnvdla.so: not found"):
        require("half_installed")
