"""Pixels to tokens, and text to embeddings. `catalog`, `weights` and `hub` import no PyTorch."""
