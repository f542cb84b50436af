"""The context engine: decides what of a long history the model sees."""
