"""The main flows, in real Chromium, against a scripted model."""

import json
import os
import re

import pytest
from playwright.sync_api import expect

from midfold.memory.settings import open_memory
from midfold.traces import synthetic
from tests.page.site import CHARGE, CHECKOUT, LLM, MARKUP, Held, ask, shop
from tests.support.browser import LAPTOP, chromium, find_chromium
from tests.support.provider import call

PATIENCE = 60_000
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
RENDER = """async (text) => {
  const { markdown } = await import("./page/chat/markdown.js");
  return markdown(text).map((node) => node.outerHTML).join("");
}"""


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, client):
    """Any script error, breach of the policy or request for something foreign fails the test."""
    origin, faults, requests = str(client.base_url), [], []
    with browser.new_context(viewport=LAPTOP, base_url=origin) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not faults
    assert all(re.match(rf"{origin}/(\?|$|api/|page/)", url) for url in requests), requests


def send(page, question):
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def selected(page):
    return page.get_by_role("treeitem", selected=True)


def test_an_empty_store_offers_the_demo_and_findings_lead_to_their_span(page, client):
    page.goto("/")
    expect(page.get_by_text(f"{client.base_url}/v1/traces")).to_be_visible()
    page.get_by_role("button", name="Load the demo traces").click()
    page.get_by_label("Findings").get_by_role("link").first.click()
    expect(selected(page)).to_contain_text("origin")
    expect(page.get_by_label("Span detail", exact=True)).to_contain_text("PoolTimeout")


def test_a_dropped_file_is_imported_and_the_list_filters_by_address(page):
    page.goto("/")
    page.evaluate(DROP, ["notes.txt", "Dear diary"])
    expect(page.get_by_role("status")).to_contain_text("Skipped notes.txt")
    page.evaluate(DROP, ["shop.json", json.dumps(synthetic.to_otlp(shop()))])
    rows = page.locator(".traces .row")
    expect(rows).to_have_count(2)
    page.keyboard.press("/")
    page.keyboard.type("kettle")
    expect(rows).to_have_text([re.compile("POST /checkout")])
    page.reload()
    rows.click()
    page.get_by_label("All traces").click()
    expect(page.get_by_role("searchbox")).to_have_value("kettle")
    page.get_by_role("link", name="Traces", exact=True).click()
    expect(rows).to_have_count(2)
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_the_waterfall_marks_and_filters_and_span_text_stays_text(page, store):
    page.goto(f"/?trace={CHECKOUT}&span={LLM}")
    names = page.locator("[role=treeitem] .name")
    expect(names).to_have_text(["POST /checkout", "chat", "charge", MARKUP])
    expect(page.locator(".span-row.failed .name")).to_have_text(["POST /checkout", "charge"])
    expect(page.locator(".message .said")).to_have_text(
        [f"Pay for my kettle {MARKUP}", "Paying now."]
    )
    page.get_by_role("button", name="Critical path").click()
    expect(names).to_have_text(["POST /checkout", "chat", "charge"])
    page.keyboard.press("e")
    expect(page).to_have_url(re.compile(f"span={CHARGE}"))
    page.keyboard.press("z")
    expect(page.locator(".tick").last).to_have_text("500 ms")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    expect(names).to_have_text(["POST /checkout"])
    assert page.evaluate("window.planted") is None


def test_a_large_trace_draws_only_what_is_in_sight(page, empty_store):
    trace = synthetic.big_trace(0, spans=10_000)
    empty_store.add(trace.spans, source="test")
    page.goto(f"/?trace={trace.trace_id}")
    expect(page.get_by_text("10,000 spans")).to_be_visible()
    page.keyboard.press("End")
    expect(page).to_have_url(re.compile("span="))
    page.reload()
    expect(page.locator("#row-9999[aria-selected=true]")).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 60


def test_asking_about_a_span_shows_live_work_survives_a_reload_and_cites(page, store, provider):
    answer = f"**Declined** in `{CHARGE}`, after span 9999aaaa8888bbbb. {MARKUP}"
    held = Held("The card was declined.")
    provider.script = [call("delegate", task="Read it"), call("span", id=LLM), held, answer, answer]
    page.goto(f"/?trace={CHECKOUT}")
    row = page.get_by_role("treeitem").filter(has_text="chat")
    row.hover()
    row.get_by_label("Ask about this span").click()
    page.keyboard.press("Enter")
    inner_call = page.locator(".subagent .step", has_text=LLM)
    expect(inner_call).to_be_visible()
    page.get_by_label("Question").fill("Half a thought")

    page.route("**/api/follow*", lambda route: route.abort(), times=1)  # The page tries again.
    page.reload()
    expect(inner_call).to_be_visible()
    expect(page.locator(".question")).to_have_text(f"What happened in span {LLM}?")
    expect(page.get_by_label("Question")).to_have_value("Half a thought")
    expect(page.get_by_label("Stop")).to_be_visible()
    held.open()

    expect(page.locator("mark.unverified")).to_have_text("9999aaaa8888bbbb unverified")
    expect(page.locator(".answer")).to_contain_text(MARKUP)
    expect(page.locator(".answer a")).to_have_text([CHARGE])
    expect(page.get_by_text("About 1 trace")).to_be_visible()
    page.locator(".answer a").click()
    expect(selected(page)).to_contain_text("charge")
    page.get_by_role("link", name="Transcript").click()
    expect(page.locator(".answer")).to_have_text("The card was declined.")


def test_stopping_then_reopening_and_deleting_a_conversation(page, client, store, provider):
    provider.script = [held := Held("Too late."), "Still here."]
    page.goto("/")
    send(page, "Take your time")
    assert held.reached.wait(60)
    page.get_by_label("Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    held.open()
    expect(page.get_by_label("Send")).to_be_visible()
    send(page, "And now?")
    expect(page.get_by_text("Still here.")).to_be_visible()
    expect(page.get_by_label("Send")).to_be_visible()

    page.get_by_label("New conversation").click()
    expect(page.locator(".turn")).to_have_count(0)
    page.get_by_label("Saved conversations").click()
    page.get_by_role("link", name="Take your time").click()
    expect(page.locator(".question")).to_have_text(["Take your time", "And now?"])
    page.get_by_label("Saved conversations").click()
    page.get_by_label("Delete this conversation").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator(".turn")).to_have_count(0)
    assert (
        client.get("/api/conversations").json() == client.get("/api/memory").json()["entries"] == []
    )


def test_a_fold_opens_on_the_messages_that_left_the_window(page, client, store, provider):
    words = ["alpha", "bravo", "charlie", "delta", "echo"]
    provider.script = [f"{word} " + "and so on, " * 500 for word in words]
    for word in words:
        lines = ask(client, f"Tell me of {word}", conversation="long")
    view = next(line for line in lines if line["type"] == "Fitted")
    page.goto("/?chat=long")
    expect(page.locator(".gauge")).to_have_count(len(words))
    context = page.locator("details.context").last
    expect(context.locator("summary")).to_have_accessible_name(
        re.compile(f"{view['tokens']:,} of {view['budget']:,} .* {view['history_tokens']:,} tokens")
    )
    expect(context.locator(".legend")).to_have_text(re.compile("head.*notes.*recalled.*tail"))
    fold = view["folds"][0]
    context.get_by_role("button", name=fold["action"]).first.click()
    expect(page.get_by_role("dialog")).to_contain_text(fold["reason"])
    expect(page.locator("dialog .message")).to_have_count(fold["messages"])
    expect(page.get_by_role("dialog")).to_contain_text("alpha and so on")
    assert "alpha " + "and so on, " * 400 not in json.dumps(provider.requests[-1].body)


def test_memory_is_browsed_searched_and_forgotten(page):
    with open_memory() as memory:
        memory.remember("Refunds go through the ledger")
        memory.remember("Deploys freeze on Fridays")
        page.goto("/")
        page.keyboard.press("m")
        expect(page.locator(".entry")).to_have_count(2)
        page.get_by_role("searchbox").fill("refund")
        expect(page.locator(".entry")).to_have_text([re.compile("ledger")])
        page.get_by_role("button", name="Forget").click()
        page.get_by_role("dialog").get_by_role("button", name="Forget").click()
        expect(page.locator(".entry")).to_have_count(0)
        assert [entry.text for entry in memory.entries()] == ["Deploys freeze on Fridays"]


def test_the_theme_follows_the_system_until_it_is_switched(page):
    page.emulate_media(color_scheme="dark")
    page.goto("/")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 18, 22)")
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(248, 248, 250)")


def test_markdown_becomes_nodes_and_loads_nothing(page, client):
    url = f"{client.base_url}/planted.png"
    page.goto("/")
    for text, html in {
        "*a* **b** `c*d*` span_id_x 2*3*4": (
            "<p><em>a</em> <strong>b</strong> <code>c*d*</code> span_id_x 2*3*4</p>"
        ),
        "2. a\n   - b\n3. c": '<ol start="2"><li><p>a</p><ul><li><p>b</p></li></ul></li>'
        "<li><p>c</p></li></ol>",
        "# a\n> b\n\n```sql\n<b>\n": "<h3>a</h3><blockquote><p>b</p></blockquote>"
        "<pre>&lt;b&gt;\n</pre>",
        "a|b\n-|-\n1|2": '<div class="table"><table><tr><th>a</th><th>b</th></tr>'
        "<tr><td>1</td><td>2</td></tr></table></div>",
        f"![x]({url})": '<p><span class="faint">[image not shown: x]</span></p>',
        "[x](javascript:go())": "<p>[x](javascript:go())</p>",
    }.items():
        assert page.evaluate(RENDER, text) == html
    assert f"({client.base_url.netloc.decode()})" in page.evaluate(RENDER, f"[safe]({url})")
    assert page.evaluate(RENDER, ">" * 50_000).count("<blockquote>") == 8
