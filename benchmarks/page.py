"""How long a 512 x 512 map takes: on the page in Chromium, and in the library on a folder of traces or models.

python benchmarks/page.py [FOLDER ...]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from shapegate.datasets import example_names
from shapegate.frontends import read
from shapegate.guards import InputError
from shapegate.guards.contracts import make_contract, shape_map

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from browsing import chromium, settle
from servers import service

# From the click to the frame after the map was painted.
_TIME_ZOOM = """async () => {
    const started = performance.now();
    document.querySelector('#zoom [value="512"]').click();
    do await new Promise(requestAnimationFrame); while (document.getElementById("map-body").ariaBusy === "true");
    await new Promise(requestAnimationFrame);
    return (performance.now() - started) / 1000;
}"""


def on_the_page() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        service("--database", f"{folder}/db") as server,
        chromium() as browser,
    ):
        for name in example_names():
            page = browser.new_page()
            page.goto(f"{server.url}/#example={name}")
            settle(page)
            times = [page.evaluate(_TIME_ZOOM) for _ in range(5)]
            assert "of 262,144 admitted" in page.inner_text("#legend")
            print(f"{name}: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s from click to picture")
            page.close()


def in_the_library(folder: Path) -> None:
    times = {}
    for path in sorted([*folder.glob("*.smt2"), *folder.glob("*.onnx")]):
        try:
            contract = make_contract(read(path), strided=True)
            default = shape_map(contract)
        except InputError:  # it has no axis
            continue
        if default.rows is not None:
            started = time.process_time()
            shape_map(contract, ranges={axis.axis: (1, 512) for axis in (default.rows, default.columns)})
            times[path.name] = time.process_time() - started
    slowest = max(times, key=times.__getitem__)
    print(
        f"{folder}: {len(times)} with two axes, median {statistics.median(times.values()):.2f} s of CPU, "
        f"slowest {times[slowest]:.2f} s ({slowest})"
    )


if __name__ == "__main__":
    on_the_page()
    for argument in sys.argv[1:]:
        in_the_library(Path(argument))
