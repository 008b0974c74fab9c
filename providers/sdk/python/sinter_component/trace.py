"""Says where an exception came from, with paths as the provider's author knows them."""

import traceback
from types import FrameType

from . import bundle

# The host shows 60 lines of a message.
_MOST_FRAMES, _MOST_CAUSES = 14, 2

Place = tuple[FrameType, int]


def place(error: BaseException) -> str:
    """The last line of the provider's own code that it passed, to end a message with."""
    own = [it for it in _places(error) if _is_own(it)]
    return f" ({_file(own[-1])}:{own[-1][1]})" if own else ""


def is_own(error: BaseException) -> bool:
    """Whether the provider's code raised it, and not a library."""
    return any(map(_is_own, _places(error)[-1:]))


def was_handled(error: BaseException) -> bool:
    """Whether the provider's code caught it, and not a library."""
    return any(map(_is_own, _places(error)[:1]))


def render(error: BaseException) -> str:
    lines = ["Traceback (most recent call last):", *_lines(error, _MOST_FRAMES)]
    for _ in range(_MOST_CAUSES):
        cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        if cause is None:
            break
        lines += ["It followed from:", *_lines(cause, 3)]
        error = cause
    return "\n".join(lines)


def _lines(error: BaseException, most: int) -> list[str]:
    """If there are too many frames, the provider's own come first."""
    places = _places(error)
    by_worth = sorted(range(len(places)), key=lambda at: (at == len(places) - 1 or _is_own(places[at]), at))
    lines, previous = [], -1
    for index in sorted(by_worth[-most:]):
        (frame, line), skipped, previous = places[index], index - previous - 1, index
        if skipped:
            lines.append(f"  [{skipped} more]")
        lines.append(f'  File "{_file(places[index])}", line {line}, in {frame.f_code.co_qualname}')
        source = (bundle.read(frame.f_code.co_filename) or b"").splitlines()[line - 1 : line]
        lines += [f"    {text.decode(errors='replace').strip()}" for text in source]
    return [*lines, f"{type(error).__name__}: {error}"]


def _places(error: BaseException) -> list[Place]:
    places = traceback.walk_tb(error.__traceback__)
    return [it for it in places if not it[0].f_globals.get("__name__", "").startswith("sinter_component")]


def _is_own(place: Place) -> bool:
    return place[0].f_code.co_filename.startswith(f"{bundle.PROJECT}/")


def _file(place: Place) -> str:
    path = place[0].f_code.co_filename
    return path.split("/", 2)[-1] if path.startswith("/") else path
