"""The page keeps what was typed, saves and downloads what was asked for, and works by touch and on a decoder."""

import json
import re

import pytest
from browsing import AUTHORIZED, READ, cell_position, drop, expect, guards, paste, set_range, settle, shown
from contract_cases import IMAGE_TRACE, written
from needs import need_module

PHONE = {"viewport": {"width": 400, "height": 800}, "has_touch": True, "is_mobile": True}
TRACE = "x.shape[0] % 4 == 0\nx.shape[1] >= 2\nx.shape[1] <= 50"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def assume(page, condition):
    page.fill("#condition", condition)
    press(page, "Assume")


def paste_outside(page, text):
    page.evaluate(
        """text => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text", text);
            document.body.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
        }""",
        text,
    )
    settle(page)


def test_nothing_that_was_typed_is_lost(visit):
    page = visit()
    paste(page, TRACE)
    assume(page, "x.shape[0] <= 8")
    page.fill("#save-name", "mine")
    paste_outside(page, "(12, 7)")
    expect(page.locator("#verdict")).to_contain_text("(assumption x.shape[0] <= 8")
    paste(page, TRACE + "\nx.shape[1] != 9")
    switch = page.locator(".switch", has_text="x.shape[0] <= 8").get_by_role("switch")
    expect(switch).to_be_checked()
    switch.click()
    expect(page.locator("#verdict")).to_contain_text("Admitted")
    page.fill("#text", "not sent yet")

    page.select_option("#library", label="attention.json")
    expect(page.locator("#save-name")).to_have_value("attention")
    for way_back in (page.go_back, page.reload):
        way_back()
        expect(page.get_by_label("x", exact=True)).to_have_value("(12, 7)")
        expect(page.locator("#text")).to_have_value("not sent yet")
        expect(page.locator("#save-name")).to_have_value("mine")
        expect(switch).not_to_be_checked()
    switch.click()
    expect(page.locator("#verdict")).to_contain_text("Refused")
    page.select_option("#library", "#text=1")
    expect(page.locator("#text")).to_have_value(TRACE)


@pytest.mark.slow
def test_options_and_failures_go_with_their_source(visit):
    need_module("onnx", load=False)
    from onnx_models import model

    page = visit()
    unranked = model("g (float[n] x) => (y) { y = Relu(x) }")
    unranked.graph.input[0].type.tensor_type.ClearField("shape")
    drop(page, "unranked.onnx", unranked.SerializeToString())
    expect(page.locator("#error")).to_contain_text("x=N in the field Ranks")
    page.fill("#rank", "x=2")
    press(page, "Find the guards")
    expect(page.locator("#inputs")).to_contain_text("[?, ?]")
    paste(page, "n % 3 == 0")
    expect(guards(page)).to_have_text(["n % 3 == 0"])

    page.evaluate("location.hash = 'example=missing.smt2'")
    expect(page.locator("#error")).to_contain_text("missing.smt2")
    paste(page, "")
    expect(page.locator("#result")).to_be_hidden()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.slow
def test_a_mistake_in_json_is_marked(visit, indent):
    page = visit()
    paste(page, json.dumps({"symbols": {"tokens": {}}, "asserts": ["tokens > 0", "1 < tokns"]}, indent=indent))
    expect(page.locator("#error mark")).to_have_text("tokns")
    paste(page, json.dumps(written({"x": ["n"]}, ["n > 0"]).to_json() | {"basis": "guess"}, indent=indent))
    expect(page.locator("#error mark")).to_have_text('"basis"')


@pytest.mark.slow
def test_saving_keeps_the_name_and_versions_open_by_number(visit, server):
    page, status = visit(), "#save-status"
    paste(page, TRACE)
    page.fill("#save-name", "det/prod")
    press(page, "Save")
    expect(page.locator(status)).to_contain_text("Not saved: a name has")
    page.fill("#save-name", "det-prod")
    press(page, "Save")
    assume(page, "x.shape[0] <= 8")
    press(page, "Save")
    expect(page.locator(status)).to_contain_text("Not saved: this narrows version 1")
    page.uncheck("#refuse-narrowing")
    press(page, "Save")
    expect(page.locator(status)).to_have_text("Saved det-prod, version 2.")
    stored = server.http.get("/v1/contracts", headers=AUTHORIZED).json()["contracts"]
    assert [contract["name"] for contract in stored] == ["det-prod"]

    page.uncheck("#refuse-narrowing")
    page.evaluate("location.hash = 'contract=det-prod&version=1'")
    expect(page.locator("#source-name")).to_have_text("det-prod, version 1")
    expect(page.locator("#switches")).not_to_contain_text("<= 8")
    expect(page.locator("#refuse-narrowing")).to_be_checked()
    page.select_option("#version", "2")
    expect(page.locator("#switches")).to_contain_text("<= 8")


@pytest.mark.slow
def test_every_export_arrives_with_the_ranges_and_the_shape_that_were_typed(visit):
    page, files = visit(), []
    expect(page.locator("#exports button")).to_have_text(["Contract", "Python", "C header", "SMT-LIB"])
    paste(page, json.dumps(IMAGE_TRACE))
    page.get_by_label("x", exact=True).fill("2x3x320x640")
    page.click("#ranges-control summary")
    page.locator("#ranges").get_by_label("h", exact=True).fill("64..1024")
    settle(page)
    page.on("download", lambda download: files.append(download))
    page.evaluate("[...document.querySelectorAll('#exports button')].slice(-3).forEach((button) => button.click())")
    settle(page)
    while len(files) < 3:
        page.wait_for_event("download")
    expect(page.locator("#export-status")).to_contain_text("h % 16 == 0")
    [flags] = [file.path().read_text() for file in files if "trtexec" in file.suggested_filename]
    assert re.fullmatch(r"--minShapes=x:1x3x64x\d+ --optShapes=x:2x3x320x640 --maxShapes=x:\d+x3x1024x\d+\n", flags)


@pytest.mark.slow
def test_a_click_on_a_dot_gives_its_cell(visit):
    page = visit()
    press(page, "512")
    read = """canvas => {
        const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        const {left, top} = canvas.getBoundingClientRect(), said = [];
        for (let pixel = 0; pixel < data.length / 4; pixel++) {
            if (data[4 * pixel] !== 0x0B) continue;
            const [clientX, clientY] = [left + pixel % canvas.width, top + Math.floor(pixel / canvas.width)];
            canvas.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY, pointerType: "mouse"}));
            said.push(document.querySelector("#readout b").textContent);
        }
        return said;
    }"""
    said = page.locator("#cells").evaluate(read)
    assert len(said) >= 9 * 15 * 15
    assert set(said) == {"admitted"}

    set_range(page, "columns", "900..999")
    expect(page.locator("#zoom [aria-pressed=true]")).to_have_count(0)
    press(page, "64")
    expect(page.locator("#columns-range")).to_have_value("918..981")


@pytest.mark.parametrize("visit", [PHONE], indirect=True)
def test_a_phone_with_the_read_token(visit):
    page = visit("#example=patches.txt", token=None)
    page.tap("#token-cancel")
    page.get_by_role("button", name="Sign in").tap()
    page.fill("#token", READ)
    page.get_by_role("button", name="Use token").tap()
    expect(guards(page).first).to_be_in_viewport()
    settle(page)
    page.get_by_role("button", name="Save").tap()
    page.fill("#token", "mistyped")
    page.get_by_role("button", name="Use token").tap()
    expect(page.locator("#token-reason")).to_contain_text("not accepted")
    page.tap("#token-cancel")
    expect(page.locator("#save-status")).to_have_text("Not saved: it needs the write token.")

    paste(page, json.dumps(IMAGE_TRACE))  # the read token still works
    field = page.get_by_label("x", exact=True)
    field.tap()
    top = field.bounding_box()["y"]
    for text in ("2x3", "2x3x", "2x3x200x200:int8"):
        field.fill(text)
        settle(page)
        assert field.bounding_box()["y"] == top
        expect(page.locator("#cells")).to_be_visible()
    page.get_by_role("button", name="Use this instead").tap()
    expect(field).to_have_value(shown(2, 3, 208, 208))
    settle(page)
    page.locator("#cells").scroll_into_view_if_needed()
    top, position = page.locator("#cells").bounding_box()["y"], cell_position(page, 64, 96)
    page.tap("#cells", position={"x": position["x"] + 3, "y": position["y"] - 3})
    expect(field).to_have_value(shown(2, 3, 64, 96))
    settle(page)
    assert page.locator("#cells").bounding_box()["y"] == pytest.approx(top, abs=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_a_decoder(visit):
    from small_decoder import decoder

    page = visit()
    drop(page, "decoder.onnx", decoder(12).SerializeToString())
    cache_name = "past_{0..11}_{key,value}"
    expect(page.locator("#inputs b")).to_have_text(["ids", "mask", cache_name])
    expect(page.locator("#inputs code").last).to_have_text("[batch, past, 4], float32")
    expect(page.locator(".warning")).to_have_count(0)
    listed = page.locator("#guards > .rule > summary > code")
    expect(listed).to_have_text(["total <= 48", "total == past + sequence", "-50 <= ids[...] <= 49"])
    expect(listed.last).to_be_in_viewport()
    assert ".shape" not in page.inner_text("#rules") + page.inner_text("#outputs") + page.inner_text("#map-form")

    ids, mask, cache = (page.get_by_label(name, exact=True) for name in ("ids", "mask", cache_name))
    verdict = page.locator("#verdict")
    cache.fill("1x0x4")
    settle(page)
    ids.fill("4x8")
    expect(mask).to_have_value(shown(4, 8))
    expect(cache).to_have_value(shown(4, 0, 4))
    expect(verdict).to_contain_text("Admitted but")
    page.get_by_label("Values of ids").fill("7")
    expect(verdict.locator("p").first).to_have_text("✓ Admitted")
    ids.fill("4x500")
    page.get_by_role("button", name="Use this instead").click()
    expect(ids).to_have_value(shown(4, 48))
    expect(mask).to_have_value(shown(4, 48))
    settle(page)

    for side in ("rows", "columns"):
        set_range(page, side, "0..9")
    expect(page.locator("#legend")).to_contain_text("90 of 100 admitted")  # all but an empty sequence
    page.click("#cells", position=cell_position(page, 5, 3))
    expect(mask).to_have_value(shown(4, 8))
    expect(cache).to_have_value(shown(4, 5, 4))
    page.get_by_label("Values of ids").fill("50")
    expect(verdict).to_contain_text("is 50, but must be below 50")
    page.uncheck("#ties")
    ids.fill("2x3")
    expect(verdict).to_contain_text("more broken rules, not listed")
