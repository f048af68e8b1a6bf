"""The default method. `method` imports no PyTorch; `modules` does."""
