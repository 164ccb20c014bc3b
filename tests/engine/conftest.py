import pytest

from mfmeval.engine import line


@pytest.fixture(autouse=True)
def quick_retries_in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(line, "FIRST_DELAY", 0.01)
    monkeypatch.chdir(tmp_path)
