"""The tables that SQL reads, described for a model."""

SPANS = {
    "trace_id, span_id, parent_id": "a root's parent_id is NULL",
    "name, service": "the operation, and what ran it",
    "kind": "llm, tool, agent, chain, retriever, embedding, or else server, client, producer, "
    "consumer or internal",
    "start_ns, duration_ns": "nanoseconds, the start since 1970; the duration is NULL if unknown",
    "is_error, status_message": "the error status; a tool may instead return its error in output",
    "model, response_id": "of a model call",
    "input_tokens, output_tokens": "on one span a call, so sums are right; they include cached "
    "and thinking tokens",
    "cached_tokens, cache_write_tokens, cache_write_1h_tokens": "the parts of input_tokens read "
    "from the prompt cache, written to it, and of those written for an hour",
    "cost": "US dollars, as recorded or at list prices; NULL if unknown",
    "session_id, user_id": "the same on all spans of a trace",
    "input, output": "text or JSON: a prompt and its reply, a tool's arguments and its result",
    "attributes, resource": "JSON objects with flat, dotted keys: the span's and its process's",
    "events": "a JSON list of {name, time_ns, attributes}",
    "source": "the import that brought it",
}
LOGS = {
    "time_ns, trace_id, span_id, service, source": "as in spans; NULL if unknown",
    "severity": "TRACE, DEBUG, INFO, WARN, ERROR or FATAL",
    "body, pattern": "the line, and the same with its values as <*>, to group by",
    "attributes, resource": "JSON objects",
}
ANNOTATIONS = {
    "name, trace_id, span_id": "a label from augment, and what it is on; no span_id for a trace",
    "value, number": "the label as text, and as a number if it is one",
    "model, instruction": "who gave it, and what was asked",
}
TABLES = {"spans": SPANS, "logs": LOGS, "annotations": ANNOTATIONS}

# Each column named is a chance for a small model to go wrong.
BRIEF = (
    "One SELECT over spans(trace_id, span_id, parent_id, name, service, kind, start_ns, "
    "duration_ns, is_error, status_message, model, input_tokens, output_tokens, cost, input, "
    "output, attributes, events)."
)
FULL = "One SELECT over these tables.\n" + "".join(
    f"{table}: {'. '.join(f'{names}: {meaning}' for names, meaning in columns.items())}.\n"
    for table, columns in TABLES.items()
)
