"""The docs' examples run, and the docs name everything that a user can reach."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields

import click
import pytest
import yaml

import datasette_cbir
from datasette_cbir import plugins
from datasette_cbir.catalog.names import Part
from datasette_cbir.cli import cbir as group
from datasette_cbir.sql_functions import NAMES
from datasette_cbir.web.routes import VIEWS
from datasette_cbir.web.settings import Settings
from tests.support import PHOTO, ROOT, code_blocks

PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]


def examples(language, *pages):
    return [block for page in pages for block in code_blocks(page, language)]


def missing(names, page, form="`{}"):
    text = (ROOT / "docs" / page).read_text()
    return [name for name in names if not re.search(re.escape(form.format(name)) + r"\b", text)]


@pytest.fixture
def workplace(demo_db, tmp_path, monkeypatch):
    """A folder with the `photos` and `photos.db` that the examples speak of."""
    shutil.copy(demo_db, tmp_path / "photos.db")
    shutil.copytree(PHOTO.parent, tmp_path / "photos" / "everyday")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("sql", examples("sql", *PAGES))
def test_each_query_gives_rows(conn, sql):
    rows = conn.execute(sql).fetchall()
    assert rows and None not in rows[0]


@pytest.mark.parametrize(
    "line", "".join(examples("bash", "README.md", "docs/commands.md")).splitlines()
)
def test_each_command_runs(workplace, cbir, line):
    result = cbir(*shlex.split(line.removeprefix("datasette cbir")))
    assert result.exit_code == 0 and result.output


@pytest.mark.parametrize(
    "code",
    [examples("python", "docs/extending.md")[-1], *examples("python", "docs/file-format.md")],
)
def test_each_program_runs(workplace, code):
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_demo_builds_and_its_canned_queries_show_the_right_pictures(tmp_path, connect):
    runpy.run_path(ROOT / "demo_db" / "serve.py")["build"](tmp_path / "demo.db")
    conn = connect(tmp_path / "demo.db")
    assert not conn.execute("select * from images where license is null").fetchall()
    thumbnails = dict(conn.execute("select id, thumbnail from images_cbir_thumbnails"))
    metadata = yaml.safe_load((ROOT / "demo_db" / "metadata.yml").read_text())
    for name, query in metadata["databases"]["demo"]["queries"].items():
        blank = dict.fromkeys(re.findall(r":(\w+)", query["sql"]), "")
        cursor = conn.execute(query["sql"], blank)
        rows = cursor.fetchall()
        assert len(rows) > 1, name
        if cursor.description[1][0] == "thumbnail":
            assert [row[1] for row in rows] == [thumbnails[row[0]] for row in rows], name


@pytest.mark.parametrize("name", group.commands)
def test_each_command_and_option_is_documented(name):
    options = [
        p.opts + p.secondary_opts
        for p in group.commands[name].params
        if isinstance(p, click.Option)
    ]
    page = "ingest.md" if name == "ingest" else "commands.md"
    assert not missing([name], page, "datasette cbir {}")
    assert not missing([option for spellings in options for option in spellings], page)


def test_each_function_method_table_and_python_name_is_documented():
    assert not missing(NAMES, "sql.md")
    assert not missing([name.removesuffix("-cosine") for name in plugins.methods()], "methods.md")
    assert not missing(Part, "file-format.md", "`T{}")
    assert not missing(
        [c for f in plugins.features().values() for c in f.columns], "file-format.md"
    )
    public = [*datasette_cbir.__all__, *datasette_cbir._MODULE_OF]
    assert not missing(public, "extending.md", "{}")


def test_each_page_and_setting_is_documented():
    pages = [found[1] for pattern in VIEWS if (found := re.search(r"\)/([a-z]+)", pattern))]
    assert "similar" in pages and not missing(pages, "pages.md", "`CATALOG/{}")
    assert not missing([each.name for each in fields(Settings)], "pages.md")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / (path or (ROOT / page).name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
