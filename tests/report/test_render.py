"""Test report.html, rendered from the stored notebooks, in a real browser."""

import pytest
from lab import find_chromium
from playwright.sync_api import sync_playwright

from spklib.report import notebooks, render

DESKTOP_VIEWPORT = {"width": 1280, "height": 720}
PHONE_VIEWPORT = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def page(tmp_path_factory, need):
    need(find_chromium(), "Chromium on PATH")
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_bytes(render.render_html(notebooks.find_notebooks()))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.goto(path.as_uri())
        page.evaluate("document.fonts.ready")
        yield page


def assert_no_element_matches(page, selector, condition):
    """Assert that `selector` finds elements, and that the JavaScript `condition` is false for each element `e`."""
    elements = page.locator(selector)
    assert elements.count() > 0
    matches = elements.evaluate_all(f"all => all.filter(e => {condition}).map(e => e.textContent.slice(0, 60))")
    assert matches == []


@pytest.mark.parametrize("viewport", [DESKTOP_VIEWPORT, PHONE_VIEWPORT], ids=["desktop", "phone"])
def test_render_html_fits_viewport(page, viewport):
    page.set_viewport_size(viewport)
    assert page.locator("h1.title").bounding_box()["y"] < 100
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    assert_no_element_matches(page, "math[display=block]", "e.scrollHeight > e.clientHeight + 1")
    verdict_headers = "th:text-is('Verdict'), th:text-is('Overall')"
    assert_no_element_matches(page, verdict_headers, "e.getBoundingClientRect().right > innerWidth")


def test_render_html_needs_no_scrolling_in_equations_on_desktop(page):
    page.set_viewport_size(DESKTOP_VIEWPORT)
    assert_no_element_matches(page, "math[display=block]", "e.scrollWidth > e.clientWidth + 1")


def test_render_html_embeds_maths_font(page):
    assert page.evaluate("[...document.fonts].map(font => font.status)") == ["loaded"]


def test_render_html_embeds_every_image_with_alt_text(page):
    assert_no_element_matches(page, "img", "e.alt.length < 20 || !e.naturalWidth")


def test_render_html_keeps_caption_next_to_its_figure(page):
    gap = "e.getBoundingClientRect().top - e.previousElementSibling.getBoundingClientRect().bottom"
    assert_no_element_matches(page, ".figure-block .caption", f"{gap} > 12")


def test_render_html_resolves_every_link(page):
    assert_no_element_matches(page, "a", "!document.getElementById(decodeURIComponent(e.hash.slice(1)))")
    assert page.locator(".listing a").count() > 100


def test_render_html_embeds_audio_in_every_player(page):
    page.wait_for_function("() => [...document.querySelectorAll('audio')].every(player => player.duration > 1)")
    assert page.locator("audio").count() > 10


def get_red_component(page, css_property):
    colour = page.evaluate(f"getComputedStyle(document.body).{css_property}")
    return int(colour.removeprefix("rgb(").split(",")[0])


def test_render_html_supports_dark_colour_scheme(page):
    page.emulate_media(color_scheme="dark")
    assert get_red_component(page, "backgroundColor") < 50
    assert get_red_component(page, "color") > 200
