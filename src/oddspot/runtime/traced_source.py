"""Finds out which of the package's source files went into a graph, by watching it being made.

These are the files whose functions ran, and the files that give a value to the names which those functions use,
such as an imported constant or a base class.
"""

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FrameType


def _file_of(module: str, package: Path) -> Path | None:
    top, *parts = module.split(".")
    stem = package.joinpath(*parts)
    files = (stem / "__init__.py", stem.with_suffix(".py")) if top == package.name else ()
    return next((file for file in files if file.is_file()), None)


def _names_in(node: ast.AST) -> set[str]:
    """The names that a statement needs when it is run, which leaves out annotations and the bodies of methods."""
    if isinstance(node, ast.Name):
        return {node.id}
    parts: list[ast.AST | None] = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.ClassDef):
        bases = [base.value if isinstance(base, ast.Subscript) else base for base in node.bases]
        methods = [part for part in node.body if isinstance(part, ast.FunctionDef)]
        parts = [*bases, *(part for part in node.body if part not in methods), *(method.args for method in methods)]
    skipped = (getattr(node, "annotation", None), getattr(node, "returns", None))
    names = {name for part in parts if part and part not in skipped for name in _names_in(part)}
    return names | {node.attr} if isinstance(node, ast.Attribute) else names


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _origins(file: Path, names: set[str], package: Path) -> Iterator[tuple[Path | None, set[str]]]:
    """Where `file` takes these names from: a file, which may be itself, and the names that it needs there."""
    tree = ast.parse(file.read_bytes())
    yield from ((file, _names_in(statement)) for statement in tree.body if _defined_by(statement) & names)
    here = ".".join(file.parent.relative_to(package.parent).parts)
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        parent = resolve_name("." * node.level + (node.module or ""), here) if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            if names & {alias.asname, alias.name.rpartition(".")[2]}:
                # Of a whole module, any of the names may be an attribute.
                module = _file_of(f"{parent}.{alias.name}".lstrip("."), package)
                yield (module, names) if module else (_file_of(parent, package), {alias.name})


def _files_behind(functions: set[CodeType], package: Path) -> set[Path]:
    wanted: dict[Path, set[str]] = defaultdict(set)
    for code in functions:
        wanted[Path(code.co_filename)] |= {*code.co_names, code.co_qualname.partition(".")[0]}
    unread = set(wanted)
    while unread:
        file = unread.pop()
        for origin, names in _origins(file, wanted[file].copy(), package):
            if origin and not names <= wanted[origin]:
                wanted[origin] |= names
                unread.add(origin)
    return set(wanted)


@contextmanager
def watching(package: Path) -> Iterator[set[Path]]:
    """Gives a set that holds, once the block has ended, the files of `package` that this thread's work relied on."""
    functions: set[CodeType] = set()
    prefix = str(package / "_")[:-1]

    def note_call(frame: FrameType, _event: str, _argument: object) -> None:
        # The body of a module or class runs on import, whether it is needed or not.
        if (code := frame.f_code).co_filename.startswith(prefix) and code.co_flags & inspect.CO_OPTIMIZED:
            functions.add(code)

    files: set[Path] = set()
    debugger = sys.gettrace()
    sys.settrace(note_call)
    try:
        yield files
    finally:
        sys.settrace(debugger)
    files |= _files_behind({code for code in functions if code.co_filename != __file__}, package)
