"""The cues that bad examples teach. They are learned in closed form, in NumPy."""
