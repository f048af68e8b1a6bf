"""Pixels to tokens, and text to embeddings. `catalog` and `weights` import no PyTorch."""
