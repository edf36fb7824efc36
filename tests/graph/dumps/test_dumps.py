import html.parser
import itertools
import random
import re
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from google.protobuf import text_format

import funcgraph as fg
from funcgraph.graph.dumps import as_html, safe_file_name
from funcgraph.graph.dumps.drawing import draw
from funcgraph.graph.locations import Location
from support.hostile import ESCAPE, hostile_function
from support.viewer_programs import data_of

SVG = "{http://www.w3.org/2000/svg}"


def traced(function, *specs):
    return fg.function(function).get_concrete_function(*specs)


def looping():
    total = fg.Variable(0.0, name="total")

    def repeat(x):
        for _ in fg.range(3):
            total.assign_add(fg.reduce_sum(x))
            x = fg.tanh(x)
        return x

    return traced(repeat, fg.TensorSpec([2]))


def chain(length):
    trace = fg.create_function("chain")
    x = trace.add_parameter(fg.float32, shape=[2])
    for _ in range(length):
        (x,) = trace.execute("Tanh", [x])
    return trace.finalize([x])


def tangle(seed, size):
    rng, trace = random.Random(seed), fg.create_function("tangle")
    values = [trace.add_parameter(fg.float32, shape=[]) for _ in range(3)]
    for _ in range(size):
        nearby = values[-rng.choice([2, 8, len(values)]) :]
        values += trace.execute("AddN", rng.choices(nearby, k=rng.randint(1, 4)))
    return trace.finalize(values[-2:])


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], text
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    @property
    def data(self):
        return data_of(self.text)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (np.float32([0.1, -2, 1e-7]), "[0.1, -2.0, 1e-07]"),
        (np.float64(0.1 + 0.2), "0.30000000000000004"),
        (np.float16([np.nan, -np.inf, -0.0]), "[nan, -inf, -0.0]"),
        (np.array(1.5, fg.bfloat16.as_numpy_dtype), "1.5"),
        (np.complex64(1 - 0.1j), "(1.0-0.1j)"),
        (np.array([[True], [False]]), "[[True], [False]]"),
        (np.uint64(2**64 - 1), "18446744073709551615"),
        ([b"a  b", b"\xff\n"], r"[b'a  b', b'\xff\n']"),
        (b"x" * 1000, "<1000 bytes>"),
        (np.zeros([3, 0]), "[]"),
        (np.arange(640), "<640 values>"),
    ],
)
def test_text_shows_constants_exactly_or_in_summary(value, shown):
    with np.printoptions(precision=1, legacy="1.13"):
        assert f"Const(value={shown})" in traced(lambda: fg.constant(value)).dump()


@pytest.mark.parametrize("format", ["text", "dot", "svg", "html", "stablehlo", "hlo"])
def test_a_large_constant_does_not_make_a_large_dump(format):
    def scaled(size):
        weights = np.random.default_rng(0).random(size, np.float32)
        return traced(lambda x: x * weights, fg.TensorSpec([size])).dump(format)

    assert len(scaled(100_000)) < len(scaled(100)) + 500


@pytest.mark.slow
def test_dumps_are_the_same_in_every_process():
    program = """
import funcgraph as fg
v = fg.Variable(1.0)
@fg.function
def f(x):
    with fg.device("CPU:0"):
        y = fg.py_function(abs, [x * v], fg.float32)
    return fg.cond(x > 0, lambda: y + fg.random.normal([]), lambda: v.assign_add(x))
f = f.get_concrete_function(fg.TensorSpec([]))
for format in "text", "dot", "svg", "html":
    print(ascii(f.dump(format)), ascii(f.dump(format, optimized=True)))
"""
    first, second = (subprocess.check_output([sys.executable, "-c", program]) for _ in range(2))
    assert first == second
    assert b"EagerPyFunc" in first


def test_text_keeps_each_node_on_one_line():
    header, constant, join, result = hostile_function().dump().encode().decode().splitlines()
    assert header.startswith(f"def '{ESCAPE}\"\\\\\\'&amp;$title\\x00\\n\\u2028\\udcff../'(")
    assert r"""b'"\\\x00\xff  <!--'""" in constant
    assert join.endswith(r'# a\n<b>"\\udcff.py:2')
    assert result.startswith("  return ")


def test_tensorflow_parses_a_pbtxt_with_odd_strings(tf):
    parsed = text_format.Parse(hostile_function().dump("pbtxt"), tf.compat.v1.GraphDef())
    assert parsed.node[1].attr["value"].tensor.string_val[1] == b'"\\\0\xff  <!--'


def graphviz_texts(dot):
    import pygraphviz

    picture = pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot")
    return [text.text for text in ElementTree.fromstring(picture).iter(f"{SVG}text")]


def test_graphviz_draws_every_function():
    texts = graphviz_texts(looping().dump("dot"))
    assert {"repeat", "while_body", "body=while_body", "Tanh", "result 0"} <= set(texts)


def test_graphviz_shows_odd_names_as_text():
    texts = graphviz_texts(hostile_function().dump("dot"))
    assert f"separator=b'{ESCAPE}'" in texts
    assert hostile_function().dump().startswith(f"def {texts[0]}(")


def test_svg_shows_odd_names_as_text():
    picture = ElementTree.fromstring(hostile_function().dump("svg").encode())
    tags = {element.tag.removeprefix(SVG) for element in picture.iter()}
    assert tags == {"svg", "g", "rect", "path", "text", "title"}
    assert ESCAPE in picture.find(f"{SVG}text").text


def test_svg_folds_constants_and_variables_into_their_users():
    texts = [t.text for t in ElementTree.fromstring(looping().dump("svg")).iter(f"{SVG}text")]
    assert {"repeat", "while_body", "Tanh", "◆ total", "reduction_indices = [0]"} <= set(texts)


def test_svg_colours_by_device():
    def spread(x):
        with fg.device("/job:a"):
            y = fg.exp(x)
        with fg.device("/job:b"):
            return fg.tanh(fg.sin(y))

    picture = ElementTree.fromstring(traced(spread, fg.TensorSpec([])).dump("svg"))
    cards = [group for group in picture.iter(f"{SVG}g") if group[0].tag == f"{SVG}title"]
    colour = {card[2].text: card[1].get("fill") for card in cards}
    key = {text.text: text.get("fill") for text in picture.findall(f"{SVG}text")}
    assert key["■ /job:a"] == colour["Exp"] != colour["Sin"] == colour["Tanh"] == key["■ /job:b"]


def test_page_has_the_same_elements_whatever_the_names():
    odd, plain = (Page(f.dump("html").encode().decode()) for f in (hostile_function(), chain(1)))
    assert odd.tags == plain.tags
    assert ESCAPE in odd.data["functions"][0]["name"]
    assert not any({"src", "href"} & attrs.keys() for _, attrs in odd.tags)


@pytest.mark.parametrize(("optimized", "stage"), [(False, 0), (True, -1)])
def test_page_opens_at_the_stage_that_was_asked_for(engine, optimized, stage):
    data = Page(traced(lambda x: fg.exp(x), fg.TensorSpec([2])).dump("html", optimized)).data
    assert data["stages"][data["opensAt"]] == data["stages"][stage]
    ops = [card.get("op") for card in data["functions"][data["stages"][stage]["root"]]["cards"]]
    assert ops[1] == ("XlaCallModule" if optimized and engine == "mlir" else "Exp")


def test_page_holds_a_graph_that_no_pass_changes_only_once():
    assert len(Page(chain(3).dump("html")).data["functions"]) == 1


def test_page_quotes_the_program_but_no_other_file(tmp_path):
    secret = tmp_path / "secret.py"
    secret.write_text("password = 'hunter2'\n")
    graph = chain(2).body
    graph.nodes[0].location = Location(str(secret), 1, "f")
    quoted = str(Page(as_html([("loaded", graph)])).data["sources"])
    assert "secret.py:1" in quoted and "hunter2" not in quoted
    assert '(x,) = trace.execute("Tanh", [x])' in quoted


def places(function, stage=0):
    """By function and node, the region and the reason that the page gives."""
    data = Page(function.dump("html")).data
    pending, found = [data["stages"][stage]["root"]], {}
    for shown in (data["functions"][index] for index in pending):
        for card in shown["cards"]:
            found[shown["name"], card["name"]] = card.get("region"), card.get("reason")
            pending += [index for _, index in card.get("calls", ())]
    return found


def test_page_has_a_region_for_each_module_of_stablehlo():
    def spread(x):
        with fg.device("/job:worker/task:0"):
            y = fg.exp(x)
        with fg.device("/job:worker/task:1"):
            return fg.tanh(y)

    function = traced(spread, fg.TensorSpec([2]))
    found = places(function)
    assert [found["spread", op][0] for op in ("Exp", "Tanh")] == ["compiled 0", "compiled 1"]
    assert function.dump("stablehlo").count("module @") == 2


def test_page_places_calls_before_they_are_inlined(engine):
    @fg.function
    def show(x):
        fg.exp(x)
        return fg.strings.as_string(fg.sin(x))

    def outer(x):
        return show(x), fg.function(fg.cos)(fg.strings.to_number(show(x + 1)))

    found = places(traced(outer, fg.TensorSpec([])))
    region, reason = found["show", "AsString"]
    assert region == "host 1" and reason
    assert found["outer", "PartitionedCall"] == (region, f"show holds AsString, and {reason}")
    assert found["outer", "PartitionedCall_2"] == ("compiled 2", None)
    assert found["show", "Sin"] == ("compiled 0", None)
    assert found["show", "Exp"] == ("removed by a pass", None)


@pytest.mark.parametrize("stage", [0, -1])
def test_page_gives_each_host_node_of_a_loop_a_reason(stage):
    def chatty(x):
        for _ in fg.range(3):
            x = fg.tanh(x)
            fg.print("now", x)
        return x

    found = places(traced(chatty, fg.TensorSpec([])), stage)
    assert found["while_body", "Tanh"] == ("compiled 0", None)
    assert found["while_body", "PrintV2"] == ("host 1", "it prints")
    assert all(reason for region, reason in found.values() if (region or "").startswith("host"))


def outline(scopes, *, depth=1):
    """The titles of the groups in a chain of 70 ops or more, some under each of these scopes."""

    def layered(x):
        for scope in scopes:
            with fg.name_scope(scope):
                for _ in range(1 + 70 // len(scopes)):
                    x = fg.tanh(x)
        return x

    cards = draw(traced(layered, fg.TensorSpec([])).body, {}, in_groups=True).cards
    for _ in range(depth - 1):
        cards = next(card.inside.cards for card in cards if card.inside)
    return [card.title for card in cards if card.inside]


def test_scopes_nest_and_a_lone_one_joins_its_parent():
    scopes = ["net/a", "net/b", "loss/mean"]
    assert outline(scopes) == ["net", "loss/mean"]
    assert outline(scopes, depth=2) == ["a", "b"]


def test_each_variable_has_one_group_for_its_update():
    pairs = [[fg.Variable(0.0, name=f"{kind}{i}") for kind in "vm"] for i in range(40)]

    def update(gradient):
        for variable, momentum in pairs:
            momentum.assign(0.9 * momentum + gradient)
            variable.assign_sub(0.1 * momentum)

    cards = draw(traced(update, fg.TensorSpec([])).body, {}, in_groups=True).cards
    assert [card.title for card in cards if card.inside] == [f"v{i}" for i in range(40)]


def test_gradients_have_the_scopes_of_their_ops():
    def slope(x):
        with fg.GradientTape() as tape:
            tape.watch(x)
            with fg.name_scope("net/layer"):
                y = fg.tanh(x)
        with fg.name_scope("net"):
            return fg.gradients(y, x), tape.gradient(y, x)

    names = [node.name for node in traced(slope, fg.TensorSpec([])).body.nodes]
    wanted = ["net/gradients/layer/TanhGrad", "net/gradients/layer/TanhGrad_1"]
    assert [name for name in names if "TanhGrad" in name] == wanted


def test_a_scope_that_is_entered_twice_is_one_group():
    assert outline(["shared", "other", "shared"]) == ["shared", "other"]


def test_many_scopes_are_grouped_by_their_first_words_unless_they_take_turns():
    blocks = [f"block{block}_conv{layer}" for block in range(3) for layer in range(6)]
    assert outline(blocks) == ["block0_*", "block1_*", "block2_*"]
    assert outline(blocks, depth=2) == blocks[:6]
    turns = [f"{kind}_{layer}" for layer in range(9) for kind in ("dense", "dropout")]
    assert outline(turns) == turns


def test_function_draws_itself_in_a_notebook():
    function = looping()
    ((tag, frame),) = Page(function._repr_html_()).tags
    assert (tag, frame["sandbox"]) == ("iframe", "allow-scripts")
    assert frame["srcdoc"] == function.dump("html")
    assert ElementTree.fromstring(function._repr_svg_()).tag == f"{SVG}svg"
    large = chain(5001)
    assert large._repr_html_() is large._repr_svg_() is None


@pytest.mark.parametrize("format", ["text", "pbtxt", "dot", "svg", "html", "stablehlo", "hlo"])
def test_an_empty_function_dumps(format):
    assert traced(lambda: None).dump(format).strip()


@pytest.mark.parametrize(("seed", "size"), [*((seed, 40) for seed in range(8)), (8, 150), (9, 300)])
def test_cards_do_not_overlap_and_links_go_around_them(seed, size):
    picture = draw(tangle(seed, size).body, {})
    for a, b in itertools.combinations(picture.cards, 2):
        beside = a.x + a.width < b.x or b.x + b.width < a.x
        assert beside or a.y + a.height < b.y or b.y + b.height < a.y
    for link in picture.links:
        source, target, (first, *_, last) = link.source, link.target, link.points
        assert source.x < first[0] < source.x + source.width
        assert target.x < last[0] < target.x + target.width
        assert (first[1], last[1]) == (source.y + source.height, target.y)
        for (x0, y0), (x1, y1) in itertools.pairwise(link.points):
            assert y0 < y1
            for card in picture.cards:
                if y0 < card.y + card.height and card.y < y1:
                    assert max(x0, x1) < card.x or card.x + card.width < min(x0, x1)


def test_every_input_is_linked_or_noted():
    picture = draw(tangle(0, 300).body, {})
    linked = {(link.source.node, link.target) for link in picture.links}
    far = [
        (c, name, v) for c in picture.cards for name, v in c.operands if (v.node, c) not in linked
    ]
    assert far
    assert all(f"{name} ← {value.name}" in card.lines for card, name, value in far)


def test_a_picture_grows_in_proportion_to_its_graph():
    small, large = (len(tangle(0, size).dump("svg")) for size in (300, 3000))
    assert large < 12 * small


@pytest.mark.slow
def test_a_chain_of_100_000_nodes_dumps():
    function = chain(100_000)
    for format in ("text", "pbtxt", "dot"):
        assert "Tanh_99999" in function.dump(format)
    assert "Tanh_99999" in str(data_of(function.dump("html")))


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../../x", "/etc/x", "a\\b", "-rf", "a\0\n\udcff", "NUL.txt", "é" * 300]
)
def test_file_names_are_one_harmless_component(name):
    safe = safe_file_name(name)
    assert re.fullmatch(r"\w[\w.-]{0,79}", safe, re.ASCII)
    assert ".." not in safe and not safe.lower().startswith("nul")


def test_file_names_keep_what_tells_them_apart():
    assert safe_file_name("train_step-2.html") == "train_step-2.html"
    first, second = (safe_file_name("x" * 300 + end) for end in "ab")
    assert first != second and len(first) == 80
