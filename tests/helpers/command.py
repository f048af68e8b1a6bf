"""Runs the `oddspot` command, in this process or in a new one."""

import csv
import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from oddspot.cli import main


@dataclass
class Ran:
    status: int
    out: str
    err: str


def oddspot(*words):
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["oddspot", *map(str, words)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return Ran(ended.value.code or 0, out.getvalue(), err.getvalue())


def start(*words, **options):
    command = [sys.executable, "-m", "oddspot", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def rows_in(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))
