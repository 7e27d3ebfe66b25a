"""Real Chromium, and one real server that has tokens on."""

import pytest
from servers import PATIENCE, service


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    from browsing import READ, WRITE  # it skips the tests where there is no browser

    database = tmp_path_factory.mktemp("registry") / "db"
    with service("--database", database, "--write-token", WRITE, "--read-token", READ, "--max-body-mb", 1) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    from browsing import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(server, browser, request):
    """Opens the page. No test may cause a script error, break the policy, or reach another address."""
    from browsing import WRITE, settle

    context, faults = browser.new_context(**getattr(request, "param", {})), []
    context.set_default_timeout(1000 * PATIENCE)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: is_fault(message) and faults.append(message.text))
    page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))

    def visit(fragment="#example=patches.txt", token=WRITE):
        if token:
            page.add_init_script(f"sessionStorage['shapegate-token'] ??= '{token}'")
        page.goto(f"{server.url}/{fragment}")
        if token:
            settle(page)
        return page

    visit.page = page
    yield visit
    context.close()
    assert not faults


def is_fault(message):
    return message.type == "error" and "the server responded with a status" not in message.text
