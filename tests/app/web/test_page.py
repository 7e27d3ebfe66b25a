"""The page in real Chromium: reading a source, and trying shapes on it."""

import io
import json
import re
import zipfile

import pytest
from browsing import (
    AUTHORIZED,
    READ,
    WRITE,
    cell_position,
    colour_at,
    drop,
    expect,
    guards,
    paste,
    set_range,
    settle,
    shown,
)
from contract_cases import IMAGE_TRACE, written
from needs import need_module

from shapegate.datasets import example_path
from shapegate.frontends import read
from shapegate.guards import minimize
from shapegate.guards.contracts import Contract, make_contract


def test_only_the_files_need_no_token(server):
    policy = server.http.get("/").raise_for_status().headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert server.http.get("/page/main.js").headers["content-type"].startswith("text/javascript")
    for method, path in [("GET", "/v1/examples"), ("POST", "/page/overview"), ("POST", "/page/witness?guard=0")]:
        assert server.http.request(method, path).status_code == 401
    assert server.http.get("/v1/examples/loading.py", headers=AUTHORIZED).status_code == 404


@pytest.mark.slow
def test_a_first_visit_asks_for_a_token_and_saving_for_the_write_token(visit, server):
    page = visit("", token=None)
    for token, reason in [("wrong", "read token or"), (READ, "not accepted")]:
        expect(page.locator("#token-reason")).to_contain_text(reason)
        expect(page.get_by_label("Token", exact=True)).to_be_focused()
        page.keyboard.type(f"{token}\n")
    trace = read(example_path("resnet18.smt2"))
    counts = f"{len(trace.assertions):,} assertions → {len(minimize(trace).guards)} guards"
    expect(page.locator("h1")).to_have_text(f"{counts}, each shown necessary, no z3 call")
    expect(page.locator("#basis")).to_contain_text("One traced path")

    page.get_by_role("button", name="Save").click()
    expect(page.locator("#token-reason")).to_contain_text("needs the write token")
    page.keyboard.type(f"{WRITE}\n")
    expect(page.locator("#save-status")).to_have_text("Saved resnet18, version 1.")
    stored = server.http.get("/v1/contracts/resnet18", headers=AUTHORIZED).text
    assert stored == make_contract(trace, strided=True, source=example_path("resnet18.smt2")).to_text()

    page.locator("#library optgroup[label='Stored contracts'] option", has_text="resnet18").wait_for(state="attached")
    page.select_option("#library", label="resnet18")
    expect(page.locator("h1")).to_have_text(f"{len(minimize(trace).guards)} guards, each shown necessary")


@pytest.mark.slow
def test_a_guard_opens_to_its_origin_and_witness_and_layout_guards_go_with_a_switch(visit):
    page = visit("#example=resnet18.smt2")
    listed = guards(page).all_inner_texts()
    assert "x.shape[2] >= 33" in listed
    assert not any("stride" in guard for guard in listed)
    page.get_by_text("layout guards").click()
    expect(guards(page).last).to_contain_text("x.stride(")
    layout_guards = guards(page).count() - len(listed)

    guard = page.locator(".guard", has_text="x.shape[2] >= 33")
    guard.locator("summary").press("Enter")
    guard.get_by_role("button", name="Try it").click()
    expect(page.locator("#verdict")).to_contain_text("x.shape[2] is 32, but must be at least 33")
    page.get_by_role("button", name="Use this instead").click()
    expect(page.get_by_label("x", exact=True)).to_have_value(shown(8, 3, 33, 224))
    guard.get_by_role("button", name="line").first.click()
    assert page.evaluate("getSelection().toString()").startswith("(assert")

    switch = page.locator(".switch", has_text="contiguous")
    expect(switch).to_contain_text(f"Saves {layout_guards} guards, and gives up requests such as x = ")
    switch.get_by_role("switch").press("Space")
    expect(page.locator("h1")).to_contain_text(f"→ {len(listed) + 1} guards")  # the shape shows the 3 channels
    expect(switch.get_by_role("switch")).to_be_checked()
    expect(switch.get_by_role("switch")).to_be_focused()


def test_trying_shapes_by_form_mouse_and_keyboard(visit):
    page = visit()
    paste(page, json.dumps(IMAGE_TRACE))
    expect(page.locator("#outputs")).to_contain_text("[b, h // 16, w // 16]")
    field, verdict, cells = page.get_by_label("x", exact=True), page.locator("#verdict"), page.locator("#cells")
    field.fill("(2, 3, 50, 32)")
    expect(verdict).to_contain_text("x.shape[2] is 50, but")
    page.get_by_role("button", name="Use this instead").click()
    expect(verdict).to_contain_text("Admitted")
    expect(verdict).to_contain_text(shown(2, 3, 2))
    expect(field).to_have_value(shown(2, 3, 48, 32))
    page.get_by_role("button", name="64").click()
    settle(page)

    assert colour_at(page, cell_position(page, 32, 48)) == [0x0B, 0x7A, 0x69]
    assert colour_at(page, cell_position(page, 32, 47)) != [0x0B, 0x7A, 0x69]
    cells.hover(position=cell_position(page, 32, 47))
    expect(page.locator("#readout")).to_contain_text("w = 47breaks w % 16 == 0")
    cells.click(position=cell_position(page, 32, 47))
    expect(verdict).to_contain_text("x.shape[3] is 47")
    for key in ("ArrowRight", "Shift+ArrowUp", "Enter"):
        cells.press(key)
    expect(field).to_have_value(shown(2, 3, 48, 48))

    page.get_by_role("button", name="512").click()
    expect(page.locator("#legend")).to_contain_text(f"{len(range(32, 512, 16)) ** 2} of 262,144 admitted")
    page.select_option("#rows", label="none")
    page.select_option("#columns", label="b")
    set_range(page, "columns", "0..99")
    expect(page.locator("#legend")).to_contain_text("32 of 100 admitted")
    set_range(page, "columns", "0..99999")
    expect(page.locator("#map-error")).to_contain_text("limit of 2048")
    field.fill("2x3xlarge")
    expect(verdict).to_contain_text("Write x in whole numbers")


@pytest.mark.slow
def test_huge_sizes_stay_exact(visit):
    page, size = visit(), 2**62 + 1
    paste(page, written({"x": ["n"]}, [f"n % 10 == {size % 10}", f"n >= {size}"]).to_text())
    expect(page.get_by_label("x", exact=True)).to_have_value(str(size))
    page.press("#cells", "ArrowRight")
    expect(page.locator("#readout")).to_contain_text(f"n = {size + 1}breaks")
    page.press("#cells", "Enter")
    expect(page.locator("#verdict")).to_contain_text(f"is {size + 1}, but")
    page.get_by_role("button", name="Use this instead").click()
    expect(page.locator("#verdict")).to_contain_text("Admitted")


@pytest.mark.slow
def test_assuming_downloading_and_refusing_to_narrow(visit):
    page = visit("#example=unet.smt2")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#save-status")).to_contain_text("version 1")
    page.fill("#condition", "x.shape[1] == 4")
    page.press("#condition", "Enter")
    expect(page.locator("#assume-error")).to_contain_text("no valid input")
    page.fill("#condition", "x.shape[0] <= 8")
    page.press("#condition", "Enter")
    expect(page.locator(".switch", has_text="x.shape[0] <= 8")).to_contain_text(
        f"gives up requests such as x = {shown(9, 3)}"
    )
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#save-status")).to_contain_text("this narrows version 1")

    files = {}
    for button in page.locator("#exports button").all():
        with page.expect_download() as download:
            button.click()
        files[button.inner_text()] = download.value.path().read_text()
    assert len(set(files.values())) == 7
    expect(page.locator("#export-status")).to_contain_text("x.shape[2] % 8 == 0")  # trtexec loses it
    exec(files["Python"], exported := {})
    for admits in (exported["admits"], Contract.parse(files["Contract"]).admits):
        assert [admits({"x": [batch, 3, 64, 64]}) for batch in (8, 9)] == [True, False]


def test_a_dropped_model_and_sizes_that_follow(visit):
    need_module("onnx", load=False)
    page = visit()
    drop(page, "größe.onnx", example_path("masked.onnx").read_bytes())
    expect(page.locator(".badge")).to_have_text("The model's own rules")
    assert "16777216" not in page.inner_text("#guards")
    for guard in page.locator(".guard").all():
        guard.locator("summary").click()
        [axis] = set(re.findall("height|width", guard.locator("summary code").inner_text()))
        expect(guard.locator("li code").first).to_contain_text(axis)
    page.get_by_label("mask", exact=True).fill("1x1x4x4")
    expect(page.get_by_label("x", exact=True)).to_have_value(shown(1, 3, 4, 4))
    page.get_by_role("button", name="64").click()
    settle(page)
    expect(page.locator("#follows")).to_contain_text("in mask")
    page.click("#cells", position=cell_position(page, 8, 12))
    expect(page.get_by_label("mask", exact=True)).to_have_value(shown(1, 1, 8, 12))
    page.uncheck("#follow")
    expect(page.locator("#legend")).to_contain_text("1 of 4,096 admitted")
    page.fill("#condition", "batch <= 32")
    page.press("#condition", "Enter")
    expect(page.locator(".badge")).to_have_text("Narrowed by your assumptions")


@pytest.mark.slow
def test_a_dropped_archive_that_is_partly_understood(visit):
    size = {"as_expr": {"expr_str": "Symbol('s0', positive=True, integer=True)", "hint": {"as_int": 8}}}
    tensor = {"dtype": 7, "sizes": [size], "strides": [{"as_int": 1}]}
    signature = {"input_specs": [{"user_input": {"arg": {"as_tensor": {"name": "x"}}}}], "output_specs": []}
    program = {
        "graph_module": {"graph": {"nodes": [], "tensor_values": {"x": tensor}}, "signature": signature},
        "range_constraints": {"s0": {"min_val": 4, "max_val": 64}},
        "guards_code": ["(L['x'].size()[0] % 4) == 0", "mystery(L['x'])"],
    }
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("root/models/model.json", json.dumps(program))
    page = visit()
    drop(page, "model.pt2", stream.getvalue())
    expect(page.locator("#basis")).to_contain_text("Partial result")
    expect(page.locator("#verdict")).to_contain_text("may still fail")
    expect(page.locator("#legend")).to_contain_text("16 of")


@pytest.mark.slow
def test_choosing_among_the_compilations_of_a_log(visit):
    prefix = "I0102 03:04:05.678000 91 torch/fx/experimental/symbolic_shapes.py:100]"
    lines = [
        f"{prefix} [0/{number}] {line}"
        for number, guard in enumerate(["s7 < 9", "s7 > 11"])
        for line in [
            "create_env",
            f"create_symbol s7 = {8 + 4 * number} for L['x'].size()[0] [2, int_oo] (a.py:1 in make)",
            f"eval {guard} [guard added] y = f(x)  # net.py:1 in run (b.py:9 in view)",
            "produce_guards",
        ]
    ]
    page = visit()
    paste(page, "\n".join(lines))
    expect(guards(page)).to_have_text(["x.shape[0] >= 12"])
    page.select_option("#compilation", "0/0")
    expect(guards(page)).to_have_text(["2 <= x.shape[0] <= 8"])
    page.select_option("#compilation", "0/*")
    settle(page)
    set_range(page, "columns", "0..19")
    expect(page.locator("#legend")).to_contain_text("15 of 20 admitted")


@pytest.mark.slow
def test_errors_and_recompiles_are_explained(visit):
    page = visit()
    paste(
        page,
        "Could not guard on data-dependent expression Mod(u0, 3) < 3 (unhinted: Mod(u0, 3) < 3).\n"
        "[0/1] [__recompiles] Recompiling function step in run.py:4\n[0/1] [__recompiles]     - 0/0: warm == True\n",
    )
    expect(page.locator("#advice")).to_contain_text("torch._check(u0 % 3 < 3)")
    expect(page.locator("#advice")).to_contain_text("the flag warm is no longer True")
    expect(page.locator("#result")).to_be_hidden()


@pytest.mark.slow
def test_errors_point_at_their_line(visit):
    page = visit()
    paste(page, "h >= 1\n\nw >= foo(3)\n")
    expect(page.locator("#error")).to_contain_text("line 3, column 6")
    expect(page.locator("#result")).to_be_hidden()
    page.get_by_role("button", name="Go to line 3").click()
    assert page.evaluate("getSelection().toString()") == "w >= foo(3)"
    drop(page, "long.txt", b"h >= 1\n" + b"# a long comment\n" * 20_000 + b"w >= foo(3)")
    expect(page.locator("#error pre")).to_have_text("w >= foo(3)")
    expect(page.locator("#text")).to_have_value("")
    page.set_input_files("#file", {"name": "large.onnx", "mimeType": "text/plain", "buffer": bytes(8 << 20)})
    expect(page.locator("#error")).to_contain_text("larger than the limit of 1 MB")


@pytest.mark.slow
def test_long_work_shows_progress_and_can_be_cancelled(visit):
    page = visit()
    page.route("**/page/overview*", lambda route: None)  # never answered
    page.select_option("#library", label="unet.smt2")
    expect(page.locator("#progress")).to_contain_text("Finding the guards of unet.smt2")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#progress")).to_be_hidden()
    page.unroute_all(behavior="ignoreErrors")
    page.select_option("#library", label="unet.smt2")
    expect(guards(page)).to_contain_text(["x.shape[2] % 8 == 0"])


def test_names_stay_text_on_a_narrow_dark_page(visit):
    name = "<img src=x><b>" + "long" * 30
    trace = {
        "symbols": {"h": {"example": 8}, "w": {"example": 8}},
        "inputs": {name: {"shape": ["h", "w"]}, "__proto__": {"shape": ["h"]}},
        "asserts": ["h % 4 == 0", "h * w >= 8"],
        "outputs": {name: ["h // 4"]},
    }
    page = visit()
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    drop(page, "<i>.json", json.dumps(trace).encode())
    expect(page.locator("#outputs b")).to_have_text(name)
    expect(page.locator("#verdict")).to_contain_text("Admitted")
    page.click("#cells", position=cell_position(page, 12, 20))
    expect(page.get_by_label("__proto__", exact=True)).to_have_value("12")
    assert page.locator("main img, main i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    assert colour_at(page, cell_position(page, 12, 20)) == [0x45, 0xCD, 0xB4]


@pytest.mark.slow
def test_a_model_far_past_the_limit_on_bodies_is_sent_once(visit, tmp_path):
    from onnx_models import write_with_inline_weights

    path, page, sent = tmp_path / "large.onnx", visit(), []
    write_with_inline_weights(path, 3, 2048)
    page.on("request", lambda request: sent.append(request.url))
    page.set_input_files("#file", path)
    expect(guards(page)).to_contain_text(["n % 2 == 0"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Contract", exact=True).click()
    assert download.value.path().read_text() == make_contract(read(path), source=path).to_text()
    assert sum("page/graph" in url for url in sent) == 1


def test_the_description_of_the_api_loads_nothing_from_other_sites(visit):
    page = visit()
    page.goto(page.url.partition("#")[0] + "docs")
    expect(page.get_by_role("button", name="Authorize")).to_be_visible()
    expect(page.locator("[data-path='/v1/minimize']")).to_be_visible()
