"""A large function opens as groups that unfold."""

import itertools

import pytest

from support import viewer_programs

pytestmark = pytest.mark.browser
BLOCKS = ["block0_*", "block1_*", "block2_*"]


@pytest.fixture(scope="module")
def step():
    return viewer_programs.training_step().dump("html")


@pytest.mark.parametrize("width", [390, 1280])
def test_a_model_opens_as_layers_that_unfold_in_place(show, step):
    page = show(step)
    assert [title for title in page.titles if title.startswith("block")] == BLOCKS
    assert "optimizer" in page.titles
    page.double_click_card("model/block1_*")
    layers = [f"block1_dense{layer}" for layer in range(8)]
    assert [x for x in page.titles if x.startswith("block")] == [BLOCKS[0], *layers, BLOCKS[2]]
    assert page.is_in_sight("model/block1_dense0/")
    page.click_card("model/block1_dense0/")
    assert "block1_dense0/kernel" in page.texts("#details .name")
    page.click("#details button", "Unfold")
    assert page.is_in_sight("model/block1_dense0/MatMul")
    page.press("BACKSPACE", "BACKSPACE")
    assert page.selected == "model/block1_*" and set(BLOCKS) <= set(page.titles)


def test_a_search_unfolds_the_way_to_its_match_and_a_reload_keeps_that(show, step):
    page = show(step)
    page.find("assignsub block2_dense3/kernel")
    name = page.selected
    assert page.is_in_sight(name)
    assert page.texts("#details .name")[-1] == "optimizer/(block2_dense3/kernel)*"
    page.wait("return location.hash.includes('node=optimizer')")
    page.driver.refresh()
    page.wait_for_viewer()
    assert page.selected == name and page.is_in_sight(name)


def test_unfolded_cards_do_not_overlap_and_links_still_meet_them(show, step):
    page = show(step)
    for query in ["model/block0_dense2/Tanh", "model/block2_dense0/Tanh", "Sqrt_3", "Sqrt_4"]:
        page.find(query)
    script = """
      const edges = (x) => [x.x, x.y, x.x + x.width, x.y + x.height];
      const { cards, links } = viewer.picture;
      return [cards.map((x) => [edges(x), x.group && edges(x.group)]),
              links.map((x) => [edges(x.from), edges(x.to), x.points])];"""
    cards, links = page.js(script)
    for (a, _), (b, _) in itertools.combinations(cards, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
    for card, frame in filter(all, cards):
        assert frame[0] < card[0] < card[2] < frame[2] and frame[1] < card[1] < card[3] < frame[3]
    for source, target, (x0, y0, *_, x1, y1) in links:
        assert source[0] < x0 < source[2] and target[0] < x1 < target[2]
        assert (y0, y1) == (source[3], target[1])


def test_a_group_is_marked_if_a_pass_changes_what_it_holds(show, step):
    page = show(step, "#pass=merge_common&side=after&node=optimizer/")
    assert "This pass changed it." in page.text("#details")
