"""The build backend. conftest.py has already had pip use it."""

import runpy

import pytest

from support import ROOT

backend = runpy.run_path(str(ROOT / "impl" / "python" / "backend" / "tandem_build.py"))


@pytest.mark.parametrize("release, version", [
    ("v1.2.3", "1.2.3"), ("1.2", "1.2"), ("v1.0.0-rc.2", "1.0.0rc2"), ("0.dev0", "0.dev0"),
    ("v0.0.0-ci", "0.0.0+ci"), ("v1.0.0-Beta_1", "1.0.0+beta.1"), ("nightly", "0+nightly"),
])
def test_a_release_has_a_version_that_pip_accepts(release, version):
    assert backend["python_version"](release) == version


def test_a_missing_tool_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="needs go"):
        backend["build_wheel"](str(tmp_path))
