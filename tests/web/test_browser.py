"""The demo, in headless Chromium."""

import base64
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import pytest
import yaml
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support import GALLERY, PHOTO, ROOT

CHROMIUM = (
    os.environ.get("CBIR_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH or in CBIR_CHROMIUM")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    demo = tmp_path_factory.mktemp("site") / "demo_db"
    shutil.copytree(ROOT / "demo_db", demo, ignore=shutil.ignore_patterns("*.db"))
    shutil.copy(demo / "pictures/seascape/met-11321.webp", demo / "pictures/seascape/z.webp")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, demo / "serve.py", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(1200):
                assert server.poll() is None
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/", trust_env=False)
                    break
                time.sleep(0.25)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser, site):
    """A page that must log no error and ask no other host for anything."""
    page, faults = browser.new_page(base_url=site), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith((site, "data:")) or faults.append(r.url))
    yield page
    page.close()
    assert faults == []


def tiles(page):
    return page.locator(".cbir-grid .cbir-picture img")


def serious_findings(page):
    violations = Axe().run(page).response["violations"]
    return [
        (found["id"], found["nodes"][0]["html"])
        for found in violations
        if found["impact"] in ("serious", "critical")
    ]


def test_from_the_gallery_to_similar_images_to_their_sql(page):
    page.goto(GALLERY)
    page.get_by_alt_text("Coffee cup").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Coffee cup")
    page.get_by_label("Compare by").select_option("layer1")
    page.wait_for_url("**_by=layer1")
    first = tiles(page).first.get_attribute("alt")
    page.get_by_role("link", name="View SQL").click()
    assert "layer_distance" in page.locator("textarea[name=sql]").input_value()
    expect(page.locator("table.rows-and-columns tbody tr").first).to_contain_text(first)


def test_picking_colors_and_shares_and_a_filter(page):
    page.goto(GALLERY)
    page.get_by_role("link", name="teal", exact=True).click()
    page.get_by_role("link", name="black", exact=True).click()
    page.get_by_label("Share of color 1").fill("30")
    page.get_by_label("Ignore plain backdrops").check()
    page.wait_for_url("**:0.3,*_backdrop=ignore")
    page.get_by_text("Filter", exact=True).click()
    page.get_by_label("Column").select_option("maker")
    page.get_by_label("Value").fill("NASA")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**maker__contains=NASA*:0.3,*")
    expect(tiles(page).first).to_be_visible()
    page.locator(".cbir-strip a").first.click()
    expect(page.get_by_text("Best matches for this color")).to_be_visible()


@pytest.mark.parametrize("way", ["choose", "drop", "paste"])
def test_searching_by_ones_own_picture(page, way):
    page.goto(GALLERY)
    if way == "choose":
        page.get_by_label("Search by a picture").set_input_files(PHOTO)
    else:
        page.evaluate(
            """([way, data]) => {
              const transfer = new DataTransfer();
              const bytes = Uint8Array.from(atob(data), (c) => c.charCodeAt(0));
              transfer.items.add(new File([bytes], "a.jpg"));
              document.dispatchEvent(way === "drop"
                ? new DragEvent("drop", { dataTransfer: transfer })
                : new ClipboardEvent("paste", { clipboardData: transfer }));
            }""",
            [way, base64.b64encode(PHOTO.read_bytes()).decode()],
        )
    expect(page.get_by_role("heading", level=1)).to_have_text("Your picture")
    expect(tiles(page).first).to_have_attribute("alt", "Coffee cup")
    page.wait_for_load_state()
    page.get_by_label("Compare by").select_option("layer1")
    expect(page.get_by_text("Lower scores are closer")).to_be_visible()
    expect(page.locator(".cbir-score").first).to_have_text("0.000")
    page.wait_for_load_state()
    assert serious_findings(page) == []


def test_drawing_a_region_and_opening_large(page):
    page.goto(f"{GALLERY}/similar/30")
    box = page.locator("[data-region]").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.2, box["y"] + box["height"] * 0.1)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.7, box["y"] + box["height"] * 0.5)
    page.mouse.up()
    page.wait_for_url("**_region=20%2C10%2C50%2C40")
    expect(page.get_by_role("heading", name="Similar to this region")).to_be_visible()
    page.get_by_role("link", name="Open large").click()
    expect(page.locator("dialog.cbir-large img")).to_have_js_property("naturalWidth", 600)
    page.keyboard.press("Escape")
    expect(page.locator("dialog.cbir-large")).to_have_count(0)


def test_moving_a_threshold_of_the_cascade(page):
    page.goto(f"{GALLERY}/similar/31?_by=cascade")
    page.get_by_label("Medium clusters: within").fill("0.2")
    page.get_by_role("button", name="Apply limits").click()
    page.wait_for_url("**_max_layer2=0.2")
    kept = int(page.locator(".cbir-stages strong").nth(6).inner_text())
    assert 0 < kept < 40
    expect(tiles(page)).to_have_count(kept)
    page.locator("a.cbir-score").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Which colors matched")


def test_arrow_keys_move_through_the_grid(page):
    page.goto(GALLERY)
    page.locator(".cbir-picture").first.focus()
    for key in ("ArrowDown", "ArrowUp", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**/similar/2")


def test_the_grid_is_laid_out_before_any_picture_loads(page, site):
    boxes = "[...document.querySelectorAll('li')].map((li) => li.getBoundingClientRect().toJSON())"
    page.goto(GALLERY, wait_until="networkidle")
    loaded = page.evaluate(boxes)
    page.route("**/thumbnail/**", lambda route: None)
    page.goto(GALLERY, wait_until="domcontentloaded")
    assert page.evaluate(boxes) == loaded


def test_pages_work_without_javascript(browser, site):
    page = browser.new_page(base_url=site, java_script_enabled=False)
    page.goto(GALLERY)
    page.get_by_label("Order").select_option("hue")
    page.get_by_role("button", name="Sort").click()
    page.get_by_role("link", name="Next page").click()
    expect(tiles(page)).to_have_count(49)
    page.get_by_label("Search by a picture").set_input_files(PHOTO)
    page.locator(".cbir-upload button").click()
    expect(tiles(page).first).to_have_attribute("alt", "Coffee cup")
    page.close()


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize(
    "address",
    [
        "/-/cbir",
        *(
            GALLERY + page
            for page in ("", "?_color=teal:0.3,red&maker__contains=a", "?folder=none")
        ),
        *(
            f"{GALLERY}/{page}"
            for page in ("duplicates", "statistics", "figures/31", "match/31?_with=32")
        ),
        f"{GALLERY}/similar/31?_by=cascade",
    ],
)
def test_each_page_is_accessible_and_fits_its_width(page, address, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.goto(address).ok
    assert serious_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_every_canned_query_of_the_demo_finds_something(site):
    metadata = yaml.safe_load((ROOT / "demo_db" / "metadata.yml").read_text())
    queries = metadata["databases"]["demo"]["queries"]
    assert len(queries) >= 8
    with httpx.Client(base_url=site, trust_env=False) as client:
        for name in queries:
            rows = client.get(f"/demo/{name}.json?_shape=array").json()
            assert isinstance(rows, list) and 2 < len(rows) < 30, name
