"""Features that come, change and go."""

import json

import pytest

from datasette_cbir.catalog import ledger
from datasette_cbir.errors import CbirError, MissingExtra
from datasette_cbir.features.base import Feature
from datasette_cbir.ingest import run
from tests.ingest.support import POISON_WIDTH, counts, measure_width, picture, width_feature, write

FILES = {f"{n}.png": n for n in range(4)}


class Counter:
    """A feature that gives its version, and counts its calls."""

    def __init__(self, name, version=1, **options):
        self.calls = 0
        self.feature = Feature(name, {name: int}, self.describe, version, **options)

    def describe(self, pixels):
        self.calls += 1
        return {self.feature.name: self.feature.version}


class Model:
    def __init__(self, name):
        self.name, self.batches = name or "default", []

    def describe(self, batch):
        self.batches.append(len(batch))
        if any(pixels.image.width == POISON_WIDTH for pixels in batch):
            raise ValueError("/home/someone/model")
        return [{"net": self.name} for _ in batch]


@pytest.fixture
def models(install):
    loaded = []

    def load(name):
        loaded.append(Model(name))
        return loaded[-1]

    install(Feature("net", {"net": str}, optional=True, load_model=load))
    return loaded


def test_with_computes_only_the_new_feature_and_is_remembered(db, photos, install, decoded):
    old, new = Counter("old"), Counter("new", optional=True)
    install(old.feature, new.feature)
    db.ingest(write(photos, FILES))
    before = db.rows(
        "select odh64, old, thumbnail from images_cbir natural join images_cbir_thumbnails"
    )
    assert counts(db.ingest(photos, with_features=["new"])) == {"updated": 4}
    assert (old.calls, new.calls) == (4, 4)
    assert before == db.rows(
        "select odh64, old, thumbnail from images_cbir natural join images_cbir_thumbnails"
    )
    db.ingest(write(photos, {"z.png": 9}))
    assert db.values("select new from images_cbir") == [1] * 5


def test_without_erases_a_feature(db, photos):
    db.ingest(write(photos, FILES), with_features=["lbg"])
    assert db.values("select count(lbg8) from images_cbir") == [4]
    assert counts(db.ingest(photos, without_features=["lbg"])) == {"unchanged": 4}
    db.ingest(write(photos, {"z.png": 9}))
    assert db.values("select count(lbg8) from images_cbir") == [0]
    assert counts(db.ingest(photos, with_features=["lbg"])) == {"updated": 5}


def test_old_values_never_meet_new_ones_and_the_run_resumes(db, photos, install, monkeypatch):
    install(Counter("f").feature)
    db.ingest(write(photos, FILES))

    def stop_at_third(stage, done, total):
        if done == 3:
            raise KeyboardInterrupt

    install(Counter("f", 2).feature)
    monkeypatch.setattr(run, "COMMIT_PICTURES", 1)
    with pytest.raises(KeyboardInterrupt):
        db.ingest(photos, progress=stop_at_third)
    assert db.values("select f from images_cbir") == [2, 2, None, None]
    assert counts(db.ingest(photos)) == {"updated": 2, "unchanged": 2}
    assert db.values("select f from images_cbir") == [2] * 4


def test_values_that_were_half_erased_come_back(db, photos, monkeypatch):
    def erase_one(conn, catalog, statement):
        conn.execute(f"{statement} where id = 1")
        raise KeyboardInterrupt

    db.ingest(write(photos, FILES), with_features=["lbg"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ledger, "_erase", erase_one)
        db.ingest(photos, without_features=["lbg"])
    db.ingest(photos)
    assert db.values("select count(lbg8) from images_cbir") == [4]


def test_a_source_that_was_not_given_gets_a_feature_later(db, photos, tmp_path):
    db.ingest(write(photos, FILES), write(tmp_path / "other", {"x.png": 8}))
    assert counts(db.ingest(photos, with_features=["lbg"])) == {"updated": 4, "outdated": 1}
    assert counts(db.ingest(tmp_path / "other")) == {"updated": 1}


def test_a_feature_that_is_absent_or_older_is_refused(db, photos, install):
    install(Counter("f", 2).feature)
    db.ingest(write(photos, FILES))
    install(Counter("f", 1).feature)
    with pytest.raises(CbirError, match="upgrade"):
        db.ingest(photos)
    install()
    with pytest.raises(CbirError, match="--without f"):
        db.ingest(photos)
    assert db.values("select f from images_cbir") == [2] * 4
    assert db.ingest(photos, without_features=["f"]).unchanged == 4


def test_numpy_numbers_are_stored_as_numbers(db, photos, install):
    install(width_feature(measure_width))
    db.ingest(write(photos, {"a.png": 1}))
    assert db.values("select wide from images_cbir") == [24]


def test_a_feature_that_raises_is_named_without_its_message(db, photos, install):
    install(width_feature(lambda pixels: {}["/home/someone"]))
    db.ingest(write(photos, {"a.png": 1}))
    assert db.failures() == {"a.png": "The feature wide raised KeyError"}


def test_a_model_is_loaded_once_recorded_and_run_in_batches(db, photos, models):
    db.ingest(write(photos, FILES), with_features=["net"], model="small")
    assert [(model.name, model.batches) for model in models] == [("small", [4])]
    [features] = db.values("select value from images_cbir_info where key = 'features'")
    assert json.loads(features)["net"] == {"version": 1, "model": "small"}
    db.ingest(photos)
    assert len(models) == 1
    db.ingest(write(photos, {"z.png": 9}))
    assert db.values("select net from images_cbir") == ["small"] * 5


def test_another_model_computes_its_feature_again(db, photos, models):
    db.ingest(write(photos, FILES), with_features=["net"])
    assert counts(db.ingest(photos, model="default")) == {"unchanged": 4}
    assert counts(db.ingest(photos, model="large")) == {"updated": 4}
    assert db.values("select net from images_cbir") == ["large"] * 4


def test_one_picture_does_not_fail_its_batch(db, photos, models):
    write(photos, FILES | {"1x.png": picture(1, size=(POISON_WIDTH, 9))})
    assert counts(db.ingest(photos, with_features=["net"])) == {"added": 4, "failed": 1}
    assert db.failures() == {"1x.png": "The feature net raised ValueError"}


def test_a_missing_extra_is_refused_before_anything_is_written(db, photos, install):
    def load(name):
        raise MissingExtra("neural", "A model")

    install(Feature("net", {"net": str}, optional=True, load_model=load))
    with pytest.raises(MissingExtra):
        db.ingest(write(photos, FILES), with_features=["net"])
    assert not db.path.exists()
    db.ingest(photos)
    before = db.path.read_bytes()
    with pytest.raises(MissingExtra):
        db.ingest(write(photos, {"z.png": 9}), with_features=["net"])
    assert db.path.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"with_features": ["nope"]}, "choose from .*lbg"),
        ({"without_features": ["nope"]}, "Unknown feature"),
        ({"without_features": ["odh"]}, "not optional"),
        ({"with_features": ["lbg"], "without_features": ["lbg"]}, "both"),
        ({"model": "x"}, "--with neural"),
        ({"workers": 0}, "at least one"),
    ],
)
def test_a_bad_request_is_refused(db, photos, options, message):
    with pytest.raises(CbirError, match=message):
        db.ingest(write(photos, FILES), **options)
    assert not db.path.exists()
