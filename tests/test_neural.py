"""The `neural` feature, with real models from Hugging Face."""

import json
import re
import shutil
import sqlite3
import sys

import pytest
from datasette.app import Datasette

from datasette_cbir import CbirError, neural
from datasette_cbir.catalog.record import open_catalog
from datasette_cbir.ingest import ingest
from datasette_cbir.pictures import extra_installed
from tests.support import GALLERY, PHOTO, pairs, similar, value

SMALL_MODEL = "facebook/dinov2-small"
needs_extra = pytest.mark.skipif(not extra_installed("neural"), reason="needs the neural extra")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = shutil.copytree(PHOTO.parent, tmp_path_factory.mktemp("neural") / "photos")
    for name in ("floral/met-11938", "floral/met-827660", "solar-system/nasa-pia21046"):
        shutil.copy(PHOTO.parent.parent / f"{name}.webp", folder)
    return folder  # By id: a cat, a cup, two bouquets, Saturn.


@pytest.fixture(scope="module")
def described(photos):
    ingest(
        path := photos.with_name("small.db"), [photos], with_features=["neural"], model=SMALL_MODEL
    )
    return path


def without_the_extra(monkeypatch):
    neural._load.cache_clear()
    monkeypatch.setitem(sys.modules, "torch", None)


@needs_extra
def test_the_catalog_records_its_model_and_ranks_by_it(described, connect, cbir):
    conn = connect(described)
    assert re.fullmatch(SMALL_MODEL + "@[0-9a-f]{40}", open_catalog(conn).features["neural"].model)
    assert similar(conn, "images", 3, 1, "neural")[0][0] == similar(conn, "images", 3, 1)[0][0] == 4
    assert similar(conn, "images", PHOTO.read_bytes(), 1, "neural") == [
        (2, pytest.approx(1, abs=1e-3))
    ]
    assert "reads no text" in cbir("search", described, "--text", "a cat").stderr


@needs_extra
def test_a_catalog_keeps_its_commit_when_the_hub_moves_on(photos, described, tmp_path, monkeypatch):
    import huggingface_hub

    download = huggingface_hub.hf_hub_download

    def moved_on(repository, file, revision):
        return download(repository, file, revision=revision) if revision else f"{'0' * 40}/{file}"

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", moved_on)
    neural._load.cache_clear()
    report = ingest(shutil.copy(described, tmp_path), [photos], model=SMALL_MODEL)
    assert (report.unchanged, report.updated) == (5, 0)


@needs_extra
def test_stored_vectors_are_ranked_without_the_extra(described, connect, cbir, monkeypatch):
    conn = connect(described)
    before = [similar(conn, "images", 3, 4, method) for method in ("neural", "best")]
    without_the_extra(monkeypatch)
    assert [similar(conn, "images", 3, 4, method) for method in ("neural", "best")] == before
    assert similar(conn, "images", PHOTO.read_bytes(), 1)[0][0] == 2
    assert "datasette-cbir[neural]" in cbir("search", described, PHOTO, "--by", "neural").stderr


def test_asking_for_it_without_the_extra_names_the_extra(photos, cbir, tmp_path, monkeypatch):
    without_the_extra(monkeypatch)
    result = cbir("ingest", tmp_path / "new.db", photos, "--with", "neural")
    assert result.exit_code == 1 and "datasette-cbir[neural]" in result.stderr


@needs_extra
def test_a_model_in_a_folder_is_recorded_without_its_path(
    photos, described, connect, cbir, tmp_path
):
    model = neural.load_model(SMALL_MODEL)
    model._model.save_pretrained(folder := tmp_path / "my-secret-folder")
    model._processor.save_pretrained(folder)
    ingest(path := tmp_path / "local.db", [photos], with_features=["neural"], model=str(folder))
    assert b"my-secret-folder" not in path.read_bytes()
    assert "name that folder" in cbir("search", path, PHOTO, "--by", "neural").stderr
    found = cbir("search", path, PHOTO, "--by", "neural", "--model", folder, "--json")
    assert json.loads(found.stdout)[0]["id"] == 2
    other = value(connect(described), "select neural from images_cbir")
    with pytest.raises(sqlite3.OperationalError):
        similar(connect(path), "images", other, 1)


@needs_extra
def test_a_model_whose_vectors_would_be_random_is_refused(tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.ViTForImageClassification(transformers.ViTConfig(**sizes)).save_pretrained(
        tmp_path
    )
    neural.load_model(SMALL_MODEL)._processor.save_pretrained(tmp_path)
    with pytest.raises(CbirError, match="lacks weights"):
        neural.load_model(str(tmp_path))


@needs_extra
def test_a_model_finds_the_kinds_in_corel(test_data, tmp_path, connect, cbir):
    """On a fifth of the set, since all of it takes minutes on a CPU."""
    files = [f for n, f in enumerate(sorted(test_data.glob("corel1k/*/*.jpg"))) if n % 5 == 0]
    for file in files:
        (folder := tmp_path / "photos" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    ingest(path := tmp_path / "corel.db", [folder.parent], with_features=["neural"])
    figures = json.loads(
        cbir("evaluate", path, "--label", "folder", "--by", "best", "--json").stdout
    )
    assert figures["best"]["map"] >= 0.96
    found = json.loads(cbir("search", path, "--text", "a bus", "--json").stdout)
    assert sum(row["path"].startswith("buses/") for row in found) >= 19


@needs_extra
async def test_the_default_model_searches_by_words(photos, cbir, tmp_path):
    ingest(path := tmp_path / "demo.db", [photos], with_features=["neural"])
    client = Datasette([str(path)]).client
    for words, key in (("A cat", 1), ("a cup of coffee", 2), ("a planet with rings", 5)):
        found = pairs(json.loads(cbir("search", path, "--text", words, "--json").stdout))
        assert found[0][0] == key
        assert (
            pairs((await client.get(f"{GALLERY}.json", params={"_text": words})).json()["rows"])
            == found
        )
    assert 'name="_text"' in (await client.get(GALLERY)).text
