import re

from playwright.sync_api import expect

from tests.analysis.agents import shopper
from tests.analysis.building import chain, span
from tests.page.site import CHARGE, CHECKOUT, LLM, MARKUP
from tests.support.nightly import big_trace

NAMES = "[role=treeitem] .name"


def selected(page):
    return page.get_by_role("treeitem", selected=True)


def test_the_waterfall_marks_and_filters_and_span_text_stays_text(page):
    page.goto(f"/?trace={CHECKOUT}&span={LLM}&hide=transcript")
    names = page.locator(NAMES)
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
    page.get_by_role("button", name="All spans").click()
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    expect(names).to_have_text(["POST /checkout"])
    assert page.evaluate("window.planted") is None


def test_a_deep_trace_with_shared_ids_shows_the_span_that_is_meant(page, store):
    call = {"id": "abc123", "parent": "s39", "error": True, "trace": "zipkin"}
    spans = [
        *chain(40, trace="zipkin"),
        span(start=39, ms=2, name="call", service="web", kind="client", **call),
        span(
            start=40,
            ms=1,
            name="serve",
            service="db",
            kind="server",
            attributes={"code": 404},
            **call,
        ),
        span("late", "s5", 9_000, 4_000, trace="zipkin"),
    ]
    store.add(spans, source="test")
    page.goto("/?span=abc123")
    expect(selected(page)).to_contain_text("serve")
    edges = [page.locator(f"#row-{n} .name").bounding_box()["x"] for n in (37, 38, 39)]
    assert edges[0] + 3 < edges[1] < edges[2] - 3
    page.get_by_role("button", name="web client").click()
    expect(page).to_have_url(re.compile("record="))
    page.reload()
    expect(selected(page)).to_contain_text("call")
    expect(page.locator(".span-facts")).to_contain_text("Serviceweb")

    page.get_by_role("button", name="Errors").click()
    expect(page.locator(NAMES)).to_have_text(["call", "serve"])
    page.get_by_role("searchbox").fill("404")
    expect(page.locator(NAMES)).to_have_text(["serve"])
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Critical path").click()
    page.get_by_label("Order of spans").select_option("Most self time")
    expect(page.locator(NAMES).first).to_have_text("late")
    label = page.locator("#row-0 .label")
    width = label.bounding_box()["width"]
    page.get_by_label("Resize the names").press("ArrowRight")
    assert label.bounding_box()["width"] > width + 20


def test_an_open_trace_takes_in_its_root_when_that_arrives(page, store):
    store.add([span("child", "root", 1, trace="live")], source="test")
    page.goto("/?trace=live&span=child")
    expect(page.locator(NAMES)).to_have_text(["child"])
    store.add([span("root", None, 0, 50, trace="live", error="timed out")], source="test")
    expect(page.locator(".span-row.failed .name")).to_have_text(["root"])
    expect(selected(page)).to_contain_text("child")


def test_a_session_opens_as_a_transcript_with_its_prompts_and_cache_breaks(page, store):
    first = shopper("turn1", session_id="visit", system="Be polite. " * 1_000)
    second = first.next_trace("turn2").user(MARKUP).reply("One.", cached=0.99)
    second.user("And now?").reply("Two.", cached=0, wait=600_000)
    store.add([*first.spans, *second.spans], source="test")
    page.goto("/?session=visit")
    expect(page.locator(".run-step.of-user .recorded")).to_have_text(
        ["Is the red one in stock?", MARKUP, "And now?"]
    )
    expect(page.locator(".window .legend")).to_contain_text("stock results")
    page.get_by_role("button", name="1 failed").click()
    expect(page.locator(".run-step[aria-current]")).to_contain_text("no such table")
    assert page.inner_text(".run-step[aria-current]").count("no such table") == 1
    expect(page.locator(".tick")).to_have_count(2)  # A narrow axis still gives its scale.
    expect(selected(page)).to_contain_text("execute_tool stock")
    page.get_by_role("button", name=re.compile("cache broke.*pause of 10 minutes")).click()
    expect(page).to_have_url(re.compile("trace=turn2&span=turn2-2"))
    expect(page.locator(".run-step.of-reply[aria-current]")).to_contain_text("Two.")


def test_a_recording_with_no_clock_shows_no_times(page, store):
    spans = shopper("chat", service="recorded").spans
    store.add([s._replace(start_ns=n, duration_ns=None) for n, s in enumerate(spans)], source="t")
    page.goto("/?service=recorded")
    expect(page.locator(".traces .row")).to_have_count(1)
    expect(page.get_by_text("Started")).to_be_hidden()
    page.locator(".traces .row").click()
    page.locator(".run-step.of-reply").click()
    expect(page.locator(".span-facts")).to_contain_text("Tokens in")
    assert not re.search(r"\d (ns|µs|ms|s)\b|1970|Duration|Critical", page.inner_text("main"))


def test_a_large_trace_draws_only_what_is_in_sight(page, store):
    trace = big_trace(0, spans=1_000)
    store.add(trace.spans, source="large")
    page.goto(f"/?trace={trace.trace_id}")
    expect(page.get_by_text("1,000 spans")).to_be_visible()
    page.keyboard.press("End")
    expect(page).to_have_url(re.compile("span="))
    page.reload()
    expect(page.locator("#row-999[aria-selected=true]")).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 60
    page.get_by_role("button", name=re.compile(r"^\d+ failed")).click()
    expect(page.locator(".run-step.wrong[aria-current]")).to_be_in_viewport()
    store.prune(sources=["large"])
