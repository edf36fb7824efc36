"""The viewer on a phone, a tablet and a desktop."""

import pytest

pytestmark = [pytest.mark.browser, pytest.mark.parametrize("width", [390, 1024, 1280])]

# The texts that are cut short, lie off the screen's sides, or are under something else.
_UNREADABLE = """
  return [...document.querySelectorAll(arguments[0])].filter((x) => {
    x.scrollIntoView({ block: "nearest" });
    const { left, right, top, bottom } = x.getBoundingClientRect();
    const isOnTop = (at) => x.contains(document.elementFromPoint(at, (top + bottom) / 2));
    return x.scrollWidth > x.clientWidth + 1 || !isOnTop(left + 3) || !isOnTop(right - 3);
  }).map((x) => x.textContent);
"""


def test_a_double_click_opens_a_loop_where_the_panel_will_be(show, sample, width):
    page = show(sample)
    corner = page.js("return [innerWidth - 60, innerHeight - 230]")
    page.drag(page.middle("StatelessWhile"), corner)
    page.double_click_card("StatelessWhile")
    assert (page.crumbs, page.selected) == (["sample", "StatelessWhile · body"], None)
    page.click("#breadcrumb button", "sample")
    assert (page.crumbs, page.selected) == (["sample"], "StatelessWhile")
    assert page.is_in_sight("StatelessWhile")
    page.press("ESCAPE", "f")
    page.drag(page.middle("square"), corner)
    page.click_card("square")
    assert page.selected == "square" and page.is_in_sight("square")


@pytest.mark.parametrize("browser", ["chromium"])
def test_a_double_tap_opens_a_loop(show, sample, width):
    page = show(sample)
    page.pointer(page.middle("StatelessWhile"), lambda finger: finger.click().click(), "touch")
    page.wait("return viewer.path.length === 1")


def test_the_panel_the_breadcrumb_and_the_matches_can_be_read(show, sample, width):
    page = show(sample)
    page.find("phone AddV2")
    assert page.js("return document.getElementById('graph').clientWidth") >= min(width, 480)
    assert page.js(_UNREADABLE, "#details :is(h1, p, dd)") == []
    page.find("squash")
    assert len(page.crumbs) == 2
    assert page.js(_UNREADABLE, "header :is(button, input), #details .row > *, #fit") == []
    assert len(page.search("s")) > 10
    # A wide window cuts the start off a long name, and has a tooltip for it.
    assert page.js(_UNREADABLE, "#matches .name" if width == 390 else "#matches .row") == []
    assert page.js("return document.documentElement.scrollWidth") == width
