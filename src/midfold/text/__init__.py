"""One of each: terms and stems, ids, token counts, and fitting lines to a budget."""
