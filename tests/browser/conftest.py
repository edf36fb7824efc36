import pytest


@pytest.fixture(scope="session")
def readers():
    """Gives the reader of a browser, which starts when it is first asked for."""
    from support import browsers  # Only the `browser` extra has Selenium.

    started = {}

    def reader_of(name):
        if name not in started:
            started[name] = browsers.Reader(getattr(browsers, name)())
        return started[name]

    yield reader_of
    for reader in started.values():
        reader.driver.quit()


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.param


@pytest.fixture
def width():
    return 1280


@pytest.fixture
def reader(readers, browser, width):
    """Fails the test if a page logs anything or throws."""
    reader = readers(browser)
    reader.errors.clear()
    reader.resize(width)
    yield reader
    reader.settle()
    assert [error.text for error in reader.errors] == []


@pytest.fixture
def show(reader, tmp_path):
    """Opens a page from a file."""

    def show(text, fragment=""):
        path = tmp_path / "graph.html"
        path.write_text(text, encoding="utf-8")
        reader.visit(path.as_uri() + fragment)
        return reader

    return show


@pytest.fixture(scope="session")
def sample():
    from support import viewer_programs

    return viewer_programs.sample().dump("html")
