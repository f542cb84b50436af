"""The main flows, in real Chromium. They share one browser, one server and one store."""
