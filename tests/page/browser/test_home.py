import json
import re

import pytest
from playwright.sync_api import expect

from midfold.traces.store import open_spans
from tests.analysis.building import span
from tests.analysis.shop import lines, requests
from tests.page.site import CHECKOUT, shop, site
from tests.support.otlp import to_otlp

DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
HIDDEN_EDGES = """() => [...document.querySelectorAll(".edge")].filter((edge) => {
  const middle = edge.getPointAtLength(edge.getTotalLength() / 2);
  const { x, y } = middle.matrixTransform(edge.getScreenCTM());
  return document.elementFromPoint(x, y).closest(".service");
}).map((edge) => edge.textContent)"""


@pytest.fixture
def own_store(tmp_path):
    """For the screens that show a whole store."""
    with open_spans(tmp_path) as store:
        yield store


@pytest.fixture
def own_url(own_store, provider):
    with site(own_store, provider) as client:
        yield str(client.base_url)


def test_an_empty_store_takes_a_dropped_file_and_the_demo(page, own_url):
    page.goto(own_url)
    expect(page.get_by_text(f"{own_url}/v1/traces")).to_be_visible()
    page.evaluate(DROP, ["notes.txt", "Dear diary"])
    expect(page.get_by_role("status")).to_contain_text("Skipped notes.txt")
    page.get_by_role("button", name="Load the demo traces").click()
    expect(page.get_by_text("Behaviour changed at Mar 2")).to_contain_text("11:06")  # in Paris
    expect(page.get_by_label("Findings")).not_to_contain_text("Slowdown")
    page.locator(".suspect").get_by_role("button", name="Ask").click()
    expect(page.get_by_label("Question")).to_have_value(re.compile("payments since .*T10:06"))
    page.get_by_label("Findings").get_by_role("link").first.click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("origin")
    expect(page.get_by_label("Span detail", exact=True)).to_contain_text("PoolTimeout")
    page.go_back()
    page.get_by_role("link", name="Cache break").click()
    expect(page.locator(".run-step", has_text="page: 12")).to_be_in_viewport()
    page.evaluate(DROP, ["shop.json", json.dumps(to_otlp(shop()[:4]))])
    expect(page).to_have_url(re.compile(f"trace={CHECKOUT}"))


def test_a_dragged_range_filters_the_list_and_its_suspect_leads_to_spans_and_logs(
    page, own_store, own_url
):
    slow = requests("new", 70, link={"db": 300})
    own_store.add([*requests("old"), *slow, *lines(slow, "db", "WARN", "disk busy")], source="t")
    page.goto(own_url)
    expect(page.locator(".timeline .onset:visible")).to_be_visible()
    box = page.locator(".timeline .chart").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.6, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 5, box["y"] + 20)
    page.mouse.up()
    expect(page.get_by_text("30 traces in this range compared with the 30 before")).to_be_visible()
    expect(page.locator(".traces .row")).to_have_text([re.compile("new")] * 30)
    expect(page.locator(".suspect strong")).to_have_text(["db"])
    expect(page.locator(".service.likeliest text")).to_have_text("db")
    expect(page.locator(".edge.changed")).to_have_text([re.compile("cart → db")])

    page.get_by_role("link", name="Open a span").click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("HTTP GETcart")
    page.go_back()
    page.get_by_role("button", name="Logs").click()
    expect(page.locator(".log-lines li")).to_have_count(30)
    page.locator(".log-lines a").first.click()
    expect(page.locator(".span-detail .log-lines li")).to_have_text([re.compile("WARNdisk busy")])


def test_no_call_on_the_map_runs_behind_a_service(page, own_store, own_url):
    chain = [
        span(own, parent, service=own)
        for parent, own in ((None, "web"), ("web", "cart"), ("cart", "db"))
    ]
    own_store.add([*chain, span("direct", "web", service="db")], source="t")
    page.goto(own_url)
    page.get_by_text("Service map").click()
    expect(page.locator(".edge")).to_have_count(3)
    assert page.evaluate(HIDDEN_EDGES) == []


def test_the_list_grows_without_repeats_and_back_leads_to_the_same_place(page, store):
    def orders(numbers):
        return [
            span("s", None, n, name=f"order {n}", trace=f"o{n}", service="till") for n in numbers
        ]

    store.add(orders(range(130)), source="test")
    page.goto("/?service=till")
    names = page.locator(".traces .row strong")
    expect(names).to_have_count(100)
    expect(page.get_by_label("Findings")).to_be_visible()
    store.add(orders(range(130, 150)), source="test")
    page.get_by_role("button", name="Show more").click()
    expect(names).to_have_text([f"order {n}" for n in reversed(range(130))])
    names.last.click()
    expect(page.get_by_role("treeitem")).to_have_count(1)
    page.go_back()
    expect(names.last).to_be_in_viewport()
    expect(names.last).to_have_text("order 0")


def test_a_search_opens_on_the_span_that_holds_the_text(page, store):
    spans = [
        span("root", trace="win"),
        span("copy", "root", trace="win", attributes={"to": "C:\\temp"}),
    ]
    store.add(spans, source="test")
    page.goto("/")
    page.get_by_role("searchbox").fill("c:\\temp")
    expect(page.locator(".traces .row")).to_have_count(1)
    page.locator(".traces .row").click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("copy")
    page.wait_for_function("() => CSS.highlights.get('sought')?.size === 1")
    page.get_by_label("All traces").click()
    expect(page.get_by_role("searchbox")).to_have_value("c:\\temp")


def test_the_page_fits_a_small_window_and_a_phone_in_either_theme(page):
    overflowing = """() => [...document.querySelectorAll("button, select, a")]
      .filter((each) => each.getBoundingClientRect().right > innerWidth)
      .map((each) => each.outerHTML)"""
    page.emulate_media(color_scheme="dark")
    page.goto("/?service=payments")
    for width in (1200, 360):
        page.set_viewport_size({"width": width, "height": 740})
        expect(page.locator(".traces .started")).to_be_visible()
        assert page.evaluate(overflowing) == []
    page.goto(f"/?trace={CHECKOUT}&hide=transcript")
    page.get_by_role("treeitem").first.click()
    expect(page.get_by_label("Close the span")).to_be_visible()
    assert page.evaluate(overflowing) == []
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 18, 22)")
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(248, 248, 250)")
