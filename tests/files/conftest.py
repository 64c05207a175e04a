import pytest

from fairweigh.files import TableFile, delimited, parquet


@pytest.fixture
def table(tmp_path):
    """Open some text or bytes as a table."""

    def opened(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return TableFile(path, **options)

    return opened


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 512)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 16 * 50)
