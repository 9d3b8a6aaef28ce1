"""Write files so that a failed run never costs what was there before."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

_RECORDED = ("rgb", "thermal", "event", "events")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that becomes `path` when the block ends without an error."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a file")
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write over an input, over a recording in an input's folder, or twice to a file."""
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        real, entry = path.resolve(), path.parent.resolve() / path.name  # they differ for a link
        inside = not taken.isdisjoint([*real.parents, *entry.parents])
        if inside and path.stem in _RECORDED and path.suffix != ".csv":
            raise ValueError(f"{path} would overwrite or become part of the sequence")
        # Earlier results beside the frames may be replaced: that is what a rerun is for.
        if real in taken or (inside and real.exists() and real.suffix not in (".csv", ".mp4")):
            raise ValueError(f"writing {path} would overwrite a file that this run uses")
        taken.add(real)
