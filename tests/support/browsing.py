"""Headless Chromium, and what a user does on the page."""

import contextlib
import shutil

from needs import need_module, need_program
from servers import PATIENCE, eventually

sync_api = need_module("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=1000 * PATIENCE)

WRITE, READ = "a-token-that-may-write", "a-token-that-may-read"
AUTHORIZED = {"Authorization": f"Bearer {WRITE}"}


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium-headless-shell") or need_program("chromium")  # the first takes far less CPU
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


def settle(page):
    """Waits until the page shows something, and has no work left."""
    expect(page.locator("#result:visible, #error:visible")).to_have_count(1)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


@contextlib.contextmanager
def held(page, pattern):
    """Requests to these addresses are answered only after the block. Gives a function that waits for so many."""
    routes, is_holding = [], True
    page.route(pattern, lambda route: routes.append(route) if is_holding else route.fallback())
    yield lambda count=1: eventually(lambda: page.evaluate("true") and len(routes) >= count)
    is_holding = False
    for route in routes:
        route.fallback()


def paste(page, text):
    if not page.is_visible("#text"):
        page.click("#paste")
    page.fill("#text", text)
    page.press("#text", "Control+Enter")
    settle(page)


def drop(page, name, data):
    files = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([Uint8Array.from(bytes, (byte) => byte.charCodeAt())], name));
            return transfer;
        }""",
        [name, data.decode("latin-1")],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})
    settle(page)


def set_range(page, side, text):
    page.fill(f"#{side}-range", text)
    page.press(f"#{side}-range", "Enter")
    settle(page)


def cell_position(page, row, column):
    """Where the map shows these sizes."""
    box = page.locator("#cells").bounding_box()

    def share(side, size):
        low, high = map(int, page.input_value(f"#{side}-range").split(".."))
        return (size - low + 0.5) / (high - low + 1)

    return {"x": box["width"] * share("columns", column), "y": box["height"] * (1 - share("rows", row))}


def shown(*sizes):
    return " \N{MULTIPLICATION SIGN} ".join(map(str, sizes))


def guards(page):
    return page.locator(".guard > summary > code:visible")


def colour_at(page, position):
    read = "(canvas, {x, y}) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data].slice(0, 3)"
    return page.locator("#cells").evaluate(read, position)
