"""Drive the widget in Chromium and JupyterLab. The tests and the screenshots use this too."""

import ast
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
WATCH = """canvas => canvas.addEventListener("drawn", (event) => {
    canvas.picture = event.detail.picture;
    canvas.frame = event.detail.frame;
})"""


class Lab:
    """An open notebook."""

    def __init__(self, page):
        self.page = page

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, a]) => { await jupyterapp.commands.execute(name, a) }", [name, arguments]
        )

    def python(self, expression):
        """The value of an expression in the notebook's kernel, through JSON."""
        reply = self.page.evaluate(
            """async (code) => {
                const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
                const request = { code: "", user_expressions: { value: code } };
                return (await kernel.requestExecute(request).done).content.user_expressions.value;
            }""",
            f"__import__('json').dumps({expression})",
        )
        assert reply["status"] == "ok", reply
        return json.loads(ast.literal_eval(reply["data"]["text/plain"]))

    def viewer(self, index=0):
        """A widget, once it shows contours, and its canvas."""
        root = self.page.locator(".edgemrf").nth(index)
        root.locator(".indices b").first.wait_for(timeout=120_000)
        canvas = root.locator("canvas.picture")
        canvas.evaluate(WATCH)
        root.get_by_text("Fit view").click()
        return root, canvas

    def on_page(self, canvas, point):
        """Where a (row, col) of the image lies on the page."""
        canvas.scroll_into_view_if_needed()
        x, y = canvas.evaluate("(canvas, point) => canvas.picture.toScreen(point)", list(point))
        box = canvas.bounding_box()
        return box["x"] + x * box["width"] / 440, box["y"] + y * box["width"] / 440


@contextmanager
def jupyterlab(folder, cells, height=768):
    """Start a server on loopback, with no display, and run `cells` in a browser."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    nbformat.write(notebook, folder / "test.ipynb")
    names = ["JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    environment = os.environ | {name: str(folder / "jupyter") for name in names} | {"DISPLAY": ""}
    token = secrets.token_hex(16)
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *("--port=0", f"--IdentityProvider.token={token}", "--LabApp.expose_app_in_browser=True"),
        *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly", "--log-level=ERROR"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            while not (
                files := [f for f in folder.glob("jupyter/jpserver-*.json") if f.stat().st_size]
            ):
                assert server.poll() is None, "JupyterLab did not start"
                time.sleep(0.1)
            port = json.loads(files[0].read_text())["port"]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=QUIET
                )
                page = browser.new_page(viewport={"width": 1366, "height": height})
                page.goto(f"http://127.0.0.1:{port}/lab/tree/test.ipynb?token={token}")
                page.wait_for_function(
                    "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
                    "?.status === 'idle'",
                    timeout=120_000,
                )
                lab = Lab(page)
                lab.command("notebook:run-all-cells")
                yield lab
        finally:
            server.terminate()
