"""Stock browsers, and the viewer in them as a reader uses it."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait

HEIGHTS = {390: 760, 1024: 700, 1280: 800}


def program(*names):
    """Selenium would download a program that it is not given."""
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"These tests need {' or '.join(names)} on PATH."
    return found


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = program("chromium", "chromium-browser"), True
    flags = "headless disable-gpu disable-quic no-first-run force-prefers-reduced-motion"
    flags += " disable-background-networking disable-component-update disable-sync"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program("firefox", "firefox-esr"), True
    options.add_argument("-headless")
    options.set_preference("ui.prefersReducedMotion", 1)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Reader:
    """Sends real keys and pointer events, and reads what is on the screen."""

    def __init__(self, driver):
        self.driver, self.js = driver, driver.execute_script
        self.errors = []
        driver.script.add_javascript_error_handler(self.errors.append)
        driver.script.add_console_message_handler(self.errors.append)

    def resize(self, width):
        size = {"width": width, "height": HEIGHTS[width]}
        tab = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=tab, viewport=size)

    def visit(self, url):
        self.driver.get("about:blank")  # Or a new fragment alone would load nothing.
        self.driver.get(url)
        self.wait_for_viewer()

    def wait(self, script, seconds=30):
        return WebDriverWait(self.driver, seconds, 0.05).until(lambda _: self.js(script))

    def wait_for_viewer(self):
        self.wait("return Boolean(window.viewer)")
        self.settle()

    def settle(self):
        self.js("return new Promise(f => requestAnimationFrame(() => requestAnimationFrame(f)))")

    def texts(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(x => x.checkVisibility()).map(x => x.innerText)"""
        return [" ".join(text.split()) for text in self.js(script, selector)]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def element(self, selector, text=""):
        script = """return [...document.querySelectorAll(arguments[0])]
            .find(x => x.textContent.includes(arguments[1]))"""
        found = self.js(script, selector, text)
        assert found, f"No {selector} holds {text!r}."
        return found

    def click(self, selector, text=""):
        self.element(selector, text).click()

    def press(self, *keys):
        """Each is text to type, or a key's name such as ENTER."""
        typed = [getattr(Keys, key, key) for key in keys]
        ActionChains(self.driver, duration=0).send_keys(*typed).perform()

    def search(self, query):
        """The names that are listed."""
        self.press("ESCAPE", "/", query)
        return self.texts("#matches .name")

    def find(self, query):
        self.press("ESCAPE", "/", query, "ENTER")

    def pointer(self, point, gesture, kind="mouse"):
        """`gesture` is given Selenium's pointer, at that point."""
        actions = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        # Within a frame, drivers agree only on what is relative to an element.
        script = """const { x, y, width, height } = viewer.camera.canvas.getBoundingClientRect();
            return [viewer.camera.canvas, x + width / 2, y + height / 2];"""
        canvas, x, y = self.js(script)
        gesture(actions.pointer_action.move_to(canvas, round(point[0] - x), round(point[1] - y)))
        actions.perform()

    def click_card(self, name):
        self.pointer(self.middle(name), lambda pointer: pointer.click())

    def double_click_card(self, name):
        self.pointer(self.middle(name), lambda pointer: pointer.double_click())

    def drag(self, start, end):
        way = [round(b - a) for a, b in zip(start, end, strict=True)]
        self.pointer(start, lambda x: x.pointer_down().move_by(*way).pointer_up())

    def wheel(self, point, pixels):
        origin = ScrollOrigin.from_viewport(*map(round, point))
        ActionChains(self.driver, duration=0).scroll_from_origin(origin, 0, pixels).perform()

    @property
    def selected(self):
        return self.text("#details h1") or None

    @property
    def crumbs(self):
        return self.texts("#breadcrumb button")

    @property
    def titles(self):
        """Of the cards in the picture, from the top down."""
        return self.js(
            "return viewer.picture.cards.toSorted((a, b) => a.y - b.y).map(x => x.title)"
        )

    def box(self, name):
        """A card's left, top, width and height, in the page's pixels."""
        script = """
          const card = viewer.shown.byName.get(arguments[0]);
          const { view, scale, canvas } = viewer.camera;
          const { left, top } = canvas.getBoundingClientRect();
          return [left + (card.x - view.x) * scale, top + (card.y - view.y) * scale,
                  card.width * scale, card.height * scale];"""
        return self.js(script, name)

    def middle(self, name):
        left, top, width, height = self.box(name)
        return left + width / 2, top + height / 2

    def is_in_sight(self, name):
        script = "return document.elementFromPoint(...arguments)?.id"
        return self.js(script, *self.middle(name)) == "graph"

    def paint_of(self, name):
        """The colour of the pixel just inside a card's left edge."""
        left, top, _, height = self.box(name)
        script = """
          viewer.paint();
          const graph = viewer.camera.canvas, { left, top } = graph.getBoundingClientRect();
          const pen = new OffscreenCanvas(1, 1).getContext("2d");
          pen.drawImage(graph, Math.round(left - arguments[0]), Math.round(top - arguments[1]));
          return [...pen.getImageData(0, 0, 1, 1).data];"""
        return self.js(script, left + 4, top + height / 2)
