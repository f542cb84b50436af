"""The results of a run, as figures, JSON, a terminal table and a web page."""
