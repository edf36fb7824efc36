"""The viewer as the output of a cell, in a real Jupyter notebook."""

import json
import os
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.browser

CELL = """
import funcgraph as fg

@fg.function
def repeat(x):
    for _ in fg.range(3):
        x = fg.tanh(x)
    return x

repeat.get_concrete_function(fg.TensorSpec([2]))
"""


@pytest.fixture(scope="module")
def notebook_url(tmp_path_factory):
    """Gives the address of a new notebook that has the cell, on a server of our own."""
    import nbformat

    home = tmp_path_factory.mktemp("jupyter")
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--log-level=ERROR"]
    command = [sys.executable, "-m", "notebook", *flags, "--LabApp.extension_manager=readonly"]
    environment = os.environ | dict.fromkeys(folders, str(home))

    def url_of(name):
        kernel = {"name": "python3", "display_name": "Python"}
        cells = [nbformat.v4.new_code_cell(CELL)]
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, home / f"{name}.ipynb")
        return f"{about['url']}notebooks/{name}.ipynb?token={about['token']}"

    with subprocess.Popen(command, cwd=home, env=environment) as server:
        try:
            # It writes this page after the file that has its address.
            while not any(home.glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            about = json.loads(next(home.glob("jpserver-*.json")).read_text())
            yield url_of
        finally:
            server.terminate()


def test_a_cell_shows_a_viewer_that_works(reader, browser, notebook_url):
    driver = reader.driver
    driver.get(notebook_url(browser))
    # Jupyter drops a cell that is run before it has a kernel.
    reader.wait("return document.body.innerText.includes('(ipykernel)')", seconds=120)
    reader.wait("return document.querySelector('[data-status=idle]') !== null", seconds=120)
    reader.click("[data-command='notebook:run-cell-and-select-next']")
    frame = reader.wait("return document.querySelector('.jp-OutputArea iframe')", seconds=120)
    reader.js("arguments[0].scrollIntoView({ block: 'center' })", frame)
    history = reader.js("return [location.href, history.length]")
    driver.switch_to.frame(frame)
    reader.wait_for_viewer()
    reader.double_click_card("StatelessWhile")
    assert reader.crumbs == ["repeat", "StatelessWhile · body"]
    reader.find("tanh")
    assert "x = fg.tanh(x)" in reader.text(".excerpt .here")
    driver.switch_to.default_content()
    assert reader.js("return [location.href, history.length]") == history
    driver.get("about:blank")
    # Jupyter logs much of its own.
    reader.errors[:] = [error for error in reader.errors if "srcdoc" in str(vars(error))]
