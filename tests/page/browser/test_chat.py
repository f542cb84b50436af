import json
import re

from playwright.sync_api import expect

from midfold.memory.settings import open_memory
from tests.analysis.building import in_a_row, span
from tests.page.site import CHARGE, CHECKOUT, HEALTHY, LLM, MARKUP, Held, ask
from tests.support.provider import call, fail, say

RENDER = """async (text) => {
  const { markdown } = await import("./page/chat/markdown.js");
  return markdown(text).map((node) => node.outerHTML).join("");
}"""


def send(page, question):
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def selected(page):
    return page.get_by_role("treeitem", selected=True)


def test_asking_about_a_span_shows_live_work_survives_a_reload_and_cites(page, provider):
    answer = f"🙁 **Declined** [unverified] in `{CHARGE}`, after span 9999aaaa8888bbbb. {MARKUP}"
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
    page.get_by_role("link", name="Transcript").click()
    expect(page.locator(".question")).to_have_text("Read it")
    expect(page.locator(".elapsed")).to_have_text(re.compile(r"\d+ s"))
    held.open()
    expect(page.locator(".answer")).to_have_text("The card was declined.")
    page.get_by_role("link", name="Back from this subagent").click()

    expect(page.locator("mark.unverified")).to_have_text("9999aaaa8888bbbb unverified")
    expect(page.locator(".answer")).to_contain_text(MARKUP)
    expect(page.locator(".answer a")).to_have_text([CHARGE])
    expect(page.get_by_text("About 1 trace")).to_be_visible()
    page.locator(".answer a").click()
    expect(selected(page)).to_contain_text("charge")


def test_only_ids_are_links_and_a_citation_scrolls_back(page, store, provider):
    rows = in_a_row(80, "row", parent="A", trace="long")
    store.add(
        [span("A", trace="long"), *rows, span("12345678ab", "A", 900, trace="long")], source="t"
    )
    provider.script = [call("span", id="A"), "A retry in span A led to span 12345678."]
    page.goto("/?trace=long")
    send(page, "Why?")
    links = page.locator(".answer a")
    expect(links).to_have_text(["A", "12345678"])
    for _ in range(2):
        page.get_by_role("tree").evaluate("(tree) => (tree.scrollTop = 0)")
        expect(page.locator("#row-0")).to_be_in_viewport()
        links.last.click()
        expect(page.locator("#row-81[aria-selected=true]")).to_be_in_viewport()
    page.locator(".step summary", has_text='id="A"').click()
    page.locator(".step[open] a", has_text="A").first.click()
    expect(page.locator("#row-0[aria-selected=true]")).to_be_in_viewport()


def test_a_question_is_about_the_open_trace_and_not_an_earlier_suggestion(page, client, provider):
    provider.script = "Fine."
    page.goto(f"/?trace={CHECKOUT}&span={LLM}")
    expect(selected(page)).to_be_visible()
    page.keyboard.press("a")
    expect(page.get_by_label("Question")).to_have_value(re.compile(LLM))
    page.get_by_label("All traces").click()
    page.get_by_role("searchbox").fill(HEALTHY.upper())
    page.get_by_role("link", name="GET /ping").click()
    send(page, "Is this trace healthy?")
    expect(page.locator(".answer")).to_have_text("Fine.")
    name = re.search(r"chat=([^&]+)", page.url)[1]
    assert client.get(f"/api/conversation?name={name}").json()["trace_ids"] == [HEALTHY]


def test_a_stalled_or_refused_question_keeps_its_text_and_can_be_retried(page, provider):
    stalled = say("The first half is here, and the second never is.", ends="stalled")
    provider.script = [
        fail(503, retry_after=0.01),
        stalled,
        fail(404, "No such model."),
        "At last.",
    ]
    page.goto(f"/?trace={HEALTHY}")
    page.get_by_label("Question").fill("Take your time")
    page.get_by_label("Send").dblclick(delay=150)
    expect(page.locator(".step", has_text="Asking again")).to_be_visible()
    expect(page.locator(".answer")).to_contain_text("The first")
    page.get_by_label("Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    page.reload()
    expect(page.locator(".answer")).to_contain_text("The first")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".turn .problem")).to_be_visible()
    expect(page.get_by_label("Send")).to_be_visible()
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_text("At last.")).to_be_visible()
    expect(page.locator(".question")).to_have_text(["Take your time"] * 3)


def test_memory_follows_every_change_and_a_deleted_conversation_says_so(page, client, provider):
    provider.script = "Noted."
    for name in ("kept", "gone"):
        ask(client, f"The zebra is {name}", conversation=name, trace=HEALTHY)
    page.goto("/?view=memory&q=zebra&chat=gone")
    expect(page.locator(".question")).to_have_text(["The zebra is gone"])
    with open_memory() as memory:
        memory.remember("A zebra guards the ledger")
    note = page.locator(".entry", has_text="ledger")
    note.get_by_role("button", name="Forget").click()
    page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    expect(note).to_have_count(0)

    client.delete("/api/conversation?name=gone")
    expect(page.locator(".entry", has_text="is gone")).to_have_count(0)
    send(page, "Still there?")
    expect(page.get_by_role("status")).to_contain_text("was deleted")
    expect(page.locator(".turn")).to_have_count(0)
    expect(page.get_by_label("Question")).to_have_value("Still there?")

    page.get_by_label("Saved conversations").click()
    page.get_by_role("link", name="The zebra is kept").click()
    expect(page.locator(".question")).to_have_text(["The zebra is kept"])
    page.get_by_label("Saved conversations").click()
    page.locator(".saved", has_text="kept").get_by_label("Delete this conversation").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator(".turn, .entry")).to_have_count(0)


def test_a_fold_opens_on_the_messages_that_left_the_window(page, client, provider):
    words = ["alpha", "bravo", "charlie", "delta", "echo"]
    provider.script = [f"{word} " + "and so on, " * 500 for word in words]
    for word in words:
        lines = ask(client, f"Tell me of {word}", conversation="long", trace=CHECKOUT)
    view = next(line for line in lines if line["type"] == "Fitted")
    page.goto("/?view=memory&chat=long")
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


def test_markdown_becomes_nodes_and_loads_nothing(page, client):
    url = f"{client.base_url}/planted.png"
    page.goto("/?view=memory")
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
