from hypothesis import given
from hypothesis import strategies as st

from midfold.traces.analysis.timing import critical_path, self_time
from tests.analysis.building import MS, chain, span, tree_of

IDS = st.sampled_from("abcdefgh")
ANY_SPANS = st.lists(
    st.builds(
        span,
        IDS,
        st.none() | IDS | st.just("lost"),
        st.integers(0, 50),
        st.none() | st.integers(-5, 50),
        kind=st.sampled_from(["client", "server", "internal"]),
        service=st.sampled_from(["x", "y", None]),
    ),
    min_size=1,
    max_size=14,
    unique=True,
)


def shape(tree):
    return [(node.span.span_id, node.depth, node.marks) for node in tree.nodes]


def path_ms(tree):
    return {node.span.span_id: ns / MS for node, ns in critical_path(tree).items()}


@given(ANY_SPANS)
def test_any_spans_make_one_tree_whatever_their_order(spans):
    tree = tree_of(spans)
    assert len(set(tree.nodes)) == len(spans)
    reverse = tree_of(spans[::-1])
    assert [(n.span, n.depth) for n in tree.nodes] == [(n.span, n.depth) for n in reverse.nodes]


@given(ANY_SPANS)
def test_the_critical_path_adds_up_to_the_root(spans):
    tree = tree_of(spans)
    parts = critical_path(tree).values()
    assert sum(parts) == tree.root.duration_ns
    assert min(parts) >= 0
    assert all(0 <= self_time(node) <= node.duration_ns for node in tree.nodes)


def test_broken_records_are_kept_and_marked():
    tree = tree_of(
        [
            span("orphan", "lost", 0),
            span("root", None, 10, None),
            span("early", "root", 5, 20),
            span("ping", "pong", 30),
            span("pong", "ping", 31),
            span("self", "self", 40),
        ]
    )
    assert shape(tree) == [
        ("root", 0, ["no end time"]),
        ("early", 1, ["clock skew"]),
        ("orphan", 0, ["parent missing"]),
        ("ping", 0, ["parent cycle"]),
        ("pong", 1, []),
        ("self", 0, ["parent cycle"]),
    ]
    assert tree.root.duration_ns == 15 * MS


def test_a_chain_5000_deep():
    tree = tree_of(chain(5000))
    assert tree.nodes[-1].depth == 4999
    assert set(path_ms(tree).values()) == {2}


def test_zipkin_halves_nest_and_children_go_under_the_callee():
    tree = tree_of(
        [
            span("root"),
            span("call", "root", 2, 6, kind="server", service="db"),
            span("call", "root", 1, 8, kind="client"),
            span("read", "call", 3, 1, service="db"),
        ]
    )
    assert [(n.span.kind, n.depth) for n in tree.nodes[1:]] == [
        ("client", 1),
        ("server", 2),
        ("internal", 3),
    ]


def test_the_path_takes_the_slower_of_parallel_calls():
    tree = tree_of(
        [
            span("root", None, 0, 100),
            span("auth", "root", 0, 10),
            span("quick", "root", 10, 30),
            span("slow", "root", 10, 80),
            span("query", "slow", 20, 50),
        ]
    )
    assert path_ms(tree) == {"root": 10, "auth": 10, "slow": 30, "query": 50}
    assert self_time(tree.root) == 10 * MS


def test_work_after_the_parent_ended_is_not_on_the_path():
    tree = tree_of([span("root", None, 0, 10), span("email", "root", 20, 500)])
    assert path_ms(tree) == {"root": 10}


def test_a_call_that_the_next_did_not_wait_for_is_not_on_the_path():
    tree = tree_of(
        [span("root", None, 0, 100), span("a", "root", 0, 70), span("b", "root", 50, 50)]
    )
    assert path_ms(tree) == {"root": 50, "b": 50}


def test_a_skewed_child_keeps_its_length():
    tree = tree_of([span("root", None, 100, 50), span("child", "root", 20, 40)])
    assert path_ms(tree) == {"root": 10, "child": 40}
