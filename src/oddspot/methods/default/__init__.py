"""The default method. `encoder` and `matcher` import PyTorch, and the rest does not."""
