"""One idea to a file: plain tensors in and out.

Everything here that runs at scoring time is traced once for all sizes, so it never turns a size or a
value into a Python number, and never branches on one.
"""
