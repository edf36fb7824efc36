"""What the viewer shows, in a desktop's window. `make test-browser` runs these."""

import pytest

import funcgraph as fg
from support import viewer_programs
from support.hostile import ESCAPE, hostile_function

pytestmark = pytest.mark.browser
BODY = ["sample", "StatelessWhile · body"]


def test_a_click_shows_attrs_source_inputs_and_users(show, sample):
    page = show(sample)
    page.click_card("square")
    assert page.selected == "square"
    assert 'transpose_b=True, name="square")' in page.text(".excerpt .here")
    for part in ["programs.py:", "transpose_b True", "device /job:worker/task:1", "b x float32"]:
        assert part in page.text("#details")
    page.click("#details .row", "StatelessWhile")
    assert page.selected == "StatelessWhile"
    page.press("ESCAPE")
    assert page.selected is None
    assert page.js("return performance.getEntriesByType('resource')") == []


def test_drag_pans_wheel_zooms_and_fit_undoes_both(show, sample):
    page = show(sample)
    start, (x, y) = page.box("square"), page.middle("square")
    page.drag((x, y), (x + 60, y + 30))
    assert page.middle("square") == pytest.approx((x + 60, y + 30), abs=0.1)
    assert page.selected is None
    page.wheel((x + 60, y + 30), -200)
    page.wait("return !document.getElementById('minimap').hidden")
    assert page.middle("square") == pytest.approx((x + 60, y + 30), abs=1)
    assert page.box("square")[2] > 1.2 * start[2]
    page.click("#fit")
    assert page.box("square") == pytest.approx(start)


def test_search_finds_whatever_a_node_shows(show, sample):
    page = show(sample)
    assert (page.search("zzz"), page.text("#matches")) == ([], "0 matches")
    variable, read = page.search("weights")[:2]
    assert variable == "weights" and read.endswith("/ReadVariableOp")
    assert "PartitionedCall" in page.search("describe")
    assert "Identity" in page.search("same =")
    assert page.search("matmul task:1") == ["square"]
    assert {"square", "squash"} <= set(page.search("transpose_b tanh"))
    assert "for some of the words" in page.text("#matches p")
    assert page.search("viewer_programs.py:2") == []
    assert page.search("viewer_programs.py:26") == ["unused"]
    page.find("TANH")
    assert (page.crumbs, page.selected) == (BODY, "squash")
    page.search("const value=3")
    page.click("#matches .row")
    assert page.selected.startswith("Const")


def test_every_row_of_a_long_list_can_be_reached(show):
    function = fg.function(lambda x: fg.add_n([fg.tanh(x) for _ in range(162)]))
    page = show(function.get_concrete_function(fg.TensorSpec([])).dump("html"))
    assert len(page.search("tanh_")) == 100
    page.click("#matches .more", "Show 61 more")
    page.click("#matches .row", "Tanh_161")
    assert page.selected == "Tanh_161"
    page.find("x")
    page.element("#details .more", "Show 62 more").send_keys(" ")
    assert page.texts(":focus .name") == ["Tanh_100"]
    assert page.texts("#details .name")[-1] == "Tanh_161"


def test_the_keyboard_alone_walks_the_graph(show, sample):
    page = show(sample)
    page.press("ENTER")
    assert page.selected
    page.find("Identity")
    page.press("UP")
    assert page.selected == "x"
    page.find("square")
    page.press("DOWN", "ENTER")
    assert page.crumbs == BODY
    page.press("BACKSPACE", "?")
    assert page.selected == "StatelessWhile"
    assert "Clear the selection" in page.text("#keys")
    page.press("ESCAPE")


def test_tab_goes_on_from_the_control_that_was_pressed(show, sample):
    page = show(sample)

    def press_then_tab(selector, text):
        page.js("arguments[0].focus()", page.element(selector, text))
        page.press("ENTER", "TAB")
        return page.js("return document.activeElement.id") or page.text(":focus")

    assert press_then_tab("#stages .row", "inline").startswith("prune")
    assert press_then_tab("#colour-by button", "Device") == "Region"
    assert press_then_tab("#sides button", "Before") == "After"
    page.find("squash")
    assert press_then_tab("#breadcrumb button", "sample") == "search"
    page.find("square")
    assert press_then_tab("#details .row", "Identity") == "input x float32[2,2]"
    page.press("ESCAPE")
    ring = "return getComputedStyle(document.querySelector('#graph:focus')).outlineStyle"
    assert page.js(ring) == "solid"


def test_each_pass_shows_what_it_did(show, sample):
    page = show(sample)
    page.press("]")
    assert page.texts("#legend span:has(.mark)") == ["+added", "\N{MINUS SIGN}removed", "~changed"]
    page.press("]")
    assert page.text("#stages [aria-current=true]").startswith("prune")
    page.click("#changes .row", "unused")
    assert "This pass removed it." in page.text("#details")
    assert page.text("#sides [aria-pressed=true]") == "Before"
    page.click("#stages .row", "simplify")
    page.click("#changes .row", "square")
    assert page.text("#details dd .removed").endswith(" Identity, x")
    assert page.text("#details dd .added") == "+ x, x"


def test_an_open_loop_stays_open_through_the_passes(show, sample):
    page = show(sample)
    page.find("squash")
    place = page.middle("squash")
    page.press("]" * 20)
    assert (page.crumbs, page.selected) == (BODY, "squash")
    assert page.middle("squash") == pytest.approx(place, abs=150)


def test_colours_tell_devices_and_regions_apart(show, sample):
    page = show(sample)
    page.click("#colour-by button", "Device")
    assert page.texts("#legend > span") == ["/job:worker/task:1", "anywhere"]
    square, loop, call = map(page.paint_of, ["square", "StatelessWhile", "PartitionedCall"])
    assert square != loop == call
    page.press("c")
    names = ["square", "StatelessWhile", "PartitionedCall", "unused", "x"]
    assert len({tuple(page.paint_of(name)) for name in names}) == 5
    legend = ["compiled 0", "compiled 1", "host 2", "removed by a pass", "input or result"]
    assert page.texts("#legend > span") == legend
    page.click_card("PartitionedCall")
    assert "region host 2 because describe holds AsString, and it " in page.text("#details")


@pytest.mark.parametrize("browser", ["chromium"])
def test_the_theme_follows_the_system_and_the_reader(show, sample):
    page = show(sample)
    assert min(page.paint_of("square")[:3]) > 200
    dark = {"name": "prefers-color-scheme", "value": "dark"}
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [dark]})
    try:
        page.wait("return document.documentElement.dataset.theme === 'dark'")
        assert max(page.paint_of("square")[:3]) < 100
        page.press("t")
        assert min(page.paint_of("square")[:3]) > 200
    finally:
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


# For each text: itself, and its colour and its background's as they come out on the screen.
_TEXT_COLOURS = """
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const over = (colour, opacity = 1) => {
    Object.assign(pen, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
  };
  const styles = (x) => (x ? [...styles(x.parentElement), getComputedStyle(x)] : []);
  const hasText = (x) => [...x.childNodes].some((y) => y instanceof Text && y.data.trim());
  return [...document.body.querySelectorAll("*")]
    .filter((x) => hasText(x) && x.checkVisibility())
    .map((x) => {
      const behind = styles(x).map((style) => over(style.backgroundColor)).at(-1);
      const opacity = styles(x).reduce((product, style) => product * style.opacity, 1);
      return [x.textContent, over(getComputedStyle(x).color, opacity), behind];
    });
"""


def contrast(*colours):
    """As WCAG 2 defines it."""

    def luminance(colour):
        scaled = [channel / 255 for channel in colour]
        r, g, b = (x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in scaled)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b

    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_enough_contrast(show, sample, theme):
    page = show(sample, f"#theme={theme}&pass=inline&side=after&node=square")
    page.press("/", "s")
    texts = page.js(_TEXT_COLOURS)
    assert {"reuse_reads", "Source"} <= {text for text, *_ in texts}
    assert [text for text, *colours in texts if contrast(*colours) < 4.5] == []


def test_back_forward_and_reload_keep_the_place_and_the_theme(show, sample):
    page = show(sample)
    page.press("t]c")
    page.double_click_card("StatelessWhile")
    page.click_card("squash")
    page.press("+")
    place = page.box("squash")
    page.wait("return /node=squash&view=/.test(location.hash)")
    page.driver.refresh()
    page.wait_for_viewer()
    assert (page.crumbs, page.selected) == (BODY, "squash")
    assert page.box("squash") == pytest.approx(place, abs=2)
    page.driver.back()
    page.wait("return viewer.path.length === 0")
    assert page.text("#stages [aria-current=true]").startswith("inline")
    assert page.text("#colour-by [aria-pressed=true]") == "Device"
    assert max(page.paint_of("square")[:3]) < 100
    page.driver.forward()
    page.wait("return viewer.path.length === 1")
    assert page.selected == "squash"


def test_a_fragment_that_fits_nothing_opens_the_start(show, sample):
    page = show(sample, "#pass=x&side=before&in=y+z&in=&node=%&view=1+2+0&colour=toString&theme=7")
    assert (page.crumbs, page.selected) == (["sample"], None)
    assert page.is_in_sight("square")


def test_each_transform_can_be_found(show):
    page = show(viewer_programs.transforms().dump("html"))
    page.find("batched")
    assert "0 float32[3,2]" in page.text("#details")
    assert {"jvp/Cos", "jvp/Mul"} <= set(page.search("jvp/"))
    page.find("for_each_row")
    page.press("ENTER")
    assert page.crumbs[-1] == "Unique_for_each_row · body"
    page.find("recompute_grad PartitionedCall")
    page.press("ENTER")
    assert {"Sigmoid", "SigmoidGrad"} <= set(page.titles)


def test_odd_names_stay_text(show):
    page = show(hostile_function().dump("html"))
    page.find("StringJoin")
    assert ESCAPE in page.driver.title and ESCAPE in page.crumbs[0]
    assert ESCAPE in page.text("#details")
    assert page.js("return document.querySelectorAll('img, b').length") == 0


@pytest.mark.parametrize("browser", ["chromium"])
def test_the_page_runs_no_script_but_its_own(show, sample):
    page = show(sample.replace("</body>", "<script>document.title = 'ran'</script></body>"))
    assert page.driver.title == "sample · funcgraph"


def test_an_empty_function_takes_every_key(show):
    page = show(fg.function(lambda: None).get_concrete_function().dump("html"))
    page.press("ENTER", "DOWN", "BACKSPACE", "]b[cf+-")
    assert page.text("#breadcrumb").endswith("0 nodes")


@pytest.mark.parametrize("browser", ["chromium"])
def test_only_what_is_in_view_of_5000_nodes_is_drawn(show):
    @fg.function
    def deep(x):
        for _ in range(2500):
            x = x + fg.tanh(x)
        return x

    page = show(deep.get_concrete_function(fg.TensorSpec([2])).dump("html"))
    assert page.text("#breadcrumb").endswith("5,000 nodes")
    page.find("Tanh_2000")
    page.press("ESCAPE")
    page.click_card("AddV2_2000")
    assert page.selected == "AddV2_2000"
    count_texts = """
      let count = 0;
      viewer.camera.canvas.getContext("2d").fillText = () => count++;
      viewer.paint();
      return count;"""
    assert 0 < page.js(count_texts) < 200
