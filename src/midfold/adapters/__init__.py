"""The context engine in other frameworks. Import the module named after yours."""
