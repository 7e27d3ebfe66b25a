"""An answer that comes late undoes nothing that the user has done since."""

import json

from browsing import cell_position, expect, held, paste, set_range, settle
from contract_cases import IMAGE_TRACE


def test_the_map_and_the_form(visit):
    page = visit()
    field, rows, columns = (
        page.get_by_label("x", exact=True),
        page.locator("#rows-range"),
        page.locator("#columns-range"),
    )
    with held(page, "**/v1/map") as sent:
        page.click("#paste")
        page.fill("#text", json.dumps(IMAGE_TRACE))
        page.press("#text", "Control+Enter")
        sent()
        expect(page.get_by_role("button", name="64")).to_be_disabled()
    settle(page)

    with held(page, "**/v1/map") as sent:
        with held(page, "**/page/check"):
            field.fill("2x3x1024x2048")
            page.get_by_role("button", name="64").click()
        sent(2)
    settle(page)
    assert (rows.input_value(), columns.input_value()) == ("992..1055", "2016..2079")

    with held(page, "**/page/check"):
        field.fill("2x3x32x32")
        rows.fill("900..999")
        columns.fill("7")  # and the user is still typing
    settle(page)
    assert (rows.input_value(), columns.input_value()) == ("900..999", "7")
    set_range(page, "columns", "70..79")
    expect(page.locator("#legend")).to_contain_text("0 of 1,000 admitted")

    with held(page, "**/v1/map") as sent:
        page.click("#cells", position=cell_position(page, 950, 75))
        sent()
        field.fill("2x3x48x48")
    settle(page)
    assert field.input_value() == "2x3x48x48"

    axes = page.input_value("#rows"), page.input_value("#columns")
    with held(page, "**/v1/map"):
        for axis in reversed(axes):
            page.select_option("#rows", axis)
    settle(page)
    assert (page.input_value("#rows"), page.input_value("#columns")) == axes


def test_assumptions_exports_and_saving(visit):
    page = visit()
    paste(page, json.dumps(IMAGE_TRACE))
    field, positive = page.get_by_label("x", exact=True), page.locator("#switches [value=positive]")
    with held(page, "**/page/overview*"):
        positive.check()
        page.fill("#condition", "b <= 8")
        page.press("#condition", "Enter")
        field.fill("2x3x32")
    settle(page)
    expect(page.locator(".switch", has_text="b <= 8").get_by_role("switch")).to_be_checked()
    expect(positive).to_be_checked()

    with page.expect_download() as download, held(page, "**/page/check"):
        page.keyboard.type("0x320")
        page.get_by_role("button", name="trtexec").click()
    assert "--optShapes=x:2x3x320x320" in download.value.path().read_text()

    with held(page, "**/v1/contracts/first?*"):
        for name in ("first", "second"):
            page.fill("#save-name", name)
            page.press("#save-name", "Enter")
        expect(page.locator("#save-status")).to_contain_text("Saved second")
        page.uncheck("#refuse-narrowing")
    page.locator("#library option", has_text="first").wait_for(state="attached")
    expect(page.locator("#save-status")).to_contain_text("Saved second")
    expect(page.locator("#refuse-narrowing")).not_to_be_checked()


def test_a_question_that_was_declined_is_not_asked_again(visit):
    with held(visit.page, "**/v1/examples/*"):
        page = visit(token=None)
        page.click("#token-cancel")
        expect(page.locator("#library")).to_contain_text("could not be listed")
    expect(page.locator("#error")).to_contain_text("needs a token")
    expect(page.locator("#token-dialog")).to_be_hidden()
