"""ReMP-AD, MuSc and CCB/TSC. The files named after a method import no PyTorch; the rest do."""
