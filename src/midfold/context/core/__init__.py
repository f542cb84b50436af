"""The log, the layout that says where each message stands, and the view derived from both."""
