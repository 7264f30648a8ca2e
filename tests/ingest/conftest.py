import pytest

from datasette_cbir import pictures, plugins
from tests.ingest.support import Database


@pytest.fixture
def db(tmp_path):
    (tmp_path / "catalog").mkdir()
    return Database(tmp_path / "catalog" / "photos.db")


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def decoded(monkeypatch):
    """The digests of the test's pictures that this process has decoded."""
    from datasette_cbir.ingest import describe, pool

    seen, read_picture = [], pictures.read_picture

    def spy(file, **options):
        seen.append(describe.stream_digest(file))
        return read_picture(file, **options)

    monkeypatch.setattr(pictures, "read_picture", spy)
    monkeypatch.setattr(pool, "warm_up", lambda *arguments: None)
    return seen


@pytest.fixture
def install(monkeypatch):
    """Make these the features that are installed beside the built-in ones."""
    built_in = plugins.features()

    def install(*features):
        installed = built_in | {feature.name: feature for feature in features}
        monkeypatch.setattr(plugins, "features", lambda: installed)

    return install
