"""Servers of two scopes that share a store."""

from tests.page.site import ask, site


def test_a_server_lists_reads_and_deletes_in_its_own_scope(store, provider, monkeypatch):
    for scope in ("ada", "bo"):
        monkeypatch.setenv("MIDFOLD_SCOPE", scope)
        with site(store, provider) as client:
            assert client.get("/api/conversations").json() == []
            assert client.delete("/api/conversation?name=c").status_code == 400
            ask(client, f"Why, asks {scope}?", conversation="c")
            [listed] = client.get("/api/conversations").json()
            assert (listed["title"], listed["turns"]) == (f"Why, asks {scope}?", 1)
    assert "asks ada" not in provider.requests[-1].text


def test_an_entry_forgotten_on_the_page_leaves_the_conversation(client, provider):
    ask(client, "The vault code is VX-90817.", conversation="c")
    [entry, *_] = client.get("/api/memory?q=VX-90817").json()["entries"]
    client.delete(f"/api/memory?id={entry['id']}")
    assert "VX-90817" not in client.get("/api/conversation?name=c").text
