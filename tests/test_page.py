"""The HTML report, in Chromium."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from helpers import AWKWARD_NAMES, logits, outside, random_layers, saved_model, write_csv

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    chromium = outside(shutil.which("chromium"), "Chromium")
    outside(getattr(find_spec("playwright"), "origin", None), "the `browser` extra")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def open_page(browser, cli):
    """Runs a command with --report. The page may raise no error and request nothing."""
    context, faults = browser.new_context(), []

    def run(*command, width=1100):
        result = cli(*command, "--report page.html --format json").json
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        address = Path("page.html").resolve().as_uri()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith((address, "data:")) or faults.append(request.url),
        )
        page.goto(address)
        return page, result

    yield run
    context.close()
    assert not faults


def table_model(inputs, classes, names=None):
    layers, random = random_layers(inputs, 8, classes), np.random.default_rng(0)
    features = random.normal(size=(3000, inputs))
    saved_model(layers, scale="none", class_names=names)
    np.savez(
        "data.npz",
        x=features,
        y=(logits(layers, features) + random.gumbel(size=(3000, classes))).argmax(axis=1),
    )
    return "evaluate --weights net.json --data data.npz"


def test_a_cell_shows_its_samples_by_click_and_by_keyboard(open_page):
    page, result = open_page("evaluate --example")
    matrix = result["confusion_matrix"]
    assert page.locator("#heat tbody td").all_inner_texts() == [str(count) for row in matrix for count in row]
    page.locator("#heat tbody tr").nth(4).locator("td").nth(1).click()
    assert page.locator("#chosen img").count() == matrix[4][1] > 0
    assert (
        page.locator("#chosen img").first.evaluate("image => image.decode().then(() => image.naturalWidth)")
        == 8
    )
    for key in "Shift+Tab", "Tab", "ArrowUp", "ArrowRight", "ArrowRight", "Enter":
        page.keyboard.press(key)
    assert page.locator("#chosen h3").inner_text().startswith(f"3 predicted as 3: {matrix[3][3]}")
    sources = page.locator("#gallery img").evaluate_all("images => images.map(image => image.alt)")
    assert sources[:5] == [f"row {row}" for row in result["most_confident_mistakes"]]
    assert page.locator("#roc .line").count() == page.locator("#precision_recall .line").count() == 10
    assert page.locator("#reliability rect").count() == sum(
        each["samples"] > 0 for each in result["calibration"]
    )


def test_light_dark_and_print(open_page):
    page, _ = open_page("evaluate --example")
    backgrounds = []
    for media, scheme in ("screen", "light"), ("screen", "dark"), ("print", "dark"):
        page.emulate_media(media=media, color_scheme=scheme)
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds[0] == backgrounds[2] != backgrounds[1]


@pytest.mark.parametrize("classes", [2, 10, 100, 130])
def test_a_phone_never_scrolls_sideways(open_page, classes):
    page, _ = open_page(table_model(6, classes), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("#heat tbody tr").count() == min(classes, 100)
    assert page.locator("#chosen .card dd").count() >= 6


def test_two_inputs_give_a_boundary_that_agrees_with_the_points(open_page):
    page, _ = open_page(table_model(2, 3), "--limit 300")
    agreement = page.evaluate("""[...document.querySelectorAll('#boundary .point:not(.wrong)')].map(point =>
        document.querySelector(`.region.${point.classList[1]}`).isPointInFill(
            new DOMPoint(point.cx.baseVal.value, point.cy.baseVal.value)))""")
    assert len(agreement) > 100
    assert np.mean(agreement) > 0.97


def test_names_stay_text(open_page):
    names = [*AWKWARD_NAMES, "</template></script><script>throw 1</script>", '"><img src=x>']
    page, _ = open_page(table_model(2, 7, names))
    assert page.locator("#heat tbody th").all_text_contents() == names
    page, result = open_page("compare net.json net.json --data data.npz", width=360)
    assert page.locator("tbody th").all_text_contents() == names
    assert page.locator(".verdict").inner_text() == result["verdict"]


def test_a_regressors_dots_lie_where_its_rows_do(open_page):
    random, names = np.random.default_rng(0), ["<b>", "<img src=x>" + "w" * 80]
    labels = random.normal([1e9, 0], [1, 1e-9], (3000, 2))
    saved_model([(np.eye(2), np.array([0.5, -5e-10]))], scale="none", regression=True)
    write_csv("data.csv", [["a", "b", *names], *np.hstack([labels, labels])])
    data = ["--data", "data.csv", "--label-column", ",".join(names)]
    page, result = open_page("evaluate --weights net.json", data, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".scatter h3").all_text_contents() == names
    for at, side in enumerate([1, -1]):  # the first target is predicted too high, and the second too low
        fit, residuals = (
            np.array(re.findall(r"M(\S+) (\S+?)h0", dots.nth(at).get_attribute("d")), float)
            for dots in (page.locator(".fit .dots.c0"), page.locator(".residuals .dots.c0"))
        )
        assert len(fit) == len(residuals) == 1000
        assert (side * (100 - fit.sum(axis=1)) > 0).all()
        assert (side * (50 - residuals[:, 1]) > 0).all()
    assert (
        page.locator("#gallery figcaption")
        .first.inner_text()
        .endswith(f"row {result['worst_rows'][0]['row']}")
    )
    page, result = open_page("compare net.json net.json", data, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("tbody th").all_text_contents() == names
    assert page.locator(".verdict").inner_text() == result["verdict"]


def test_cards_show_categories_by_name(open_page):
    weights = [(np.array([[1.0, 0], [0, 1], [0, 2]]), np.zeros(2))]
    long_name = "w" * 200
    saved_model(weights, scale="none", fill="0", feature_names=["age", "town_<b>", f"town_{long_name}"])
    write_csv("data.csv", [["town", "age", "label"], ["<b>", "", 0], [long_name, 0.5, 0]])
    page, _ = open_page("evaluate --weights net.json --data data.csv", width=360)
    assert {"<b>", "(gap)", "0.5"} < set(page.locator("#gallery dd").all_text_contents())
    assert "1 in age" in page.locator(".pairs").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
