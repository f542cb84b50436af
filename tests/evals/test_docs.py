import re

from midfold.evals import evaluate
from tests.docs.examples import ROOT, run_examples
from tests.evals.recordings import recording, save


def test_the_pytest_example_passes():
    run_examples("docs/evals.md")["test_short_sessions_are_remembered"]()


def test_the_yaml_example_is_read(tmp_path):
    page = (ROOT / "docs/evals.md").read_text(encoding="utf-8")
    probes = save(tmp_path, re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1], "probes.yaml")
    report = evaluate(save(tmp_path, recording()), probes, strategies=["full"]).to_json()
    assert report["strategies"]["full"]["by_turn"] == {"12": 100, "33": 100}
