"""Checks an installed midfold-engine, in an environment that holds nothing else.

`make test-engine` runs it.
"""

import importlib
import subprocess
import sys
import tempfile
import unittest
from importlib.metadata import distributions
from pathlib import Path

from midfold import Memory, MidfoldError, Session


class EngineAlone(unittest.TestCase):
    def test_nothing_else_is_installed(self):
        self.assertEqual([each.name for each in distributions()], ["midfold-engine"])

    def test_a_conversation_is_folded_recalled_and_remembered(self):
        history = []
        for n in range(300):
            history.append({"role": "user", "content": f"What happened to order {7000 + n}?"})
            history.append({"role": "assistant", "content": f"Order {7000 + n}: error E{n * 37}."})
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        memory = Memory(folder / "memory.db")
        session = Session(2_000, store=folder / "log.db", memory=memory)
        view = session.fit(history)
        self.assertTrue(view.tokens <= 2_000 < view.history_tokens)
        self.assertIn("E1554", session.recall(query="order 7042"))
        self.assertIn("E1554", memory.search("E1554")[0].text)

    def test_each_adapter_names_its_extra(self):
        for extra in ("pydantic-ai", "langchain", "openai-agents"):
            with self.assertRaisesRegex(ImportError, rf"midfold-engine\[{extra}\]"):
                importlib.import_module(f"midfold.adapters.{extra.replace('-', '_')}")

    def test_stores_name_their_extras(self):
        with self.assertRaisesRegex(MidfoldError, r"midfold-engine\[postgres\]"):
            Session(2_000, store="postgresql:///unused")
        with self.assertRaisesRegex(MidfoldError, r"midfold-engine\[embeddings\]"):
            Memory(embeddings=True).search("anything")

    def test_the_rest_names_the_full_distribution(self):
        with self.assertRaisesRegex(ImportError, "needs the full midfold"):
            importlib.import_module("midfold.evals")
        script = Path(sys.executable).with_name("midfold")
        for command in ([script], [sys.executable, "-m", "midfold"]):
            result = subprocess.run([*command, "scan"], capture_output=True, text=True)
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, r"\AThe midfold command needs the full midfold.*\n\Z")


if __name__ == "__main__":
    unittest.main()
