"""Code computes and the model explains: the facts that go before a question."""
