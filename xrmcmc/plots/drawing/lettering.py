"""How the user's text is set: letter for letter, and in a font that has the letters."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.mathtext import MathTextParser

# As in Pandoc, no space comes just inside the dollars and no digit after them, so that "$5 to $10" is no formula.
_FORMULA = re.compile(r"(?<!\\)\$[^\s$](?:[^$]*[^\s$\\])?\$(?!\d)")
_PLAIN_FAMILIES = re.compile("sans|gothic|hei|arial", re.IGNORECASE)  # These go best with the default font.


class Formula(str):
    """A label that was written for the picture, and holds mathematics between dollar signs."""

    @property
    def ems(self) -> float:
        """Its width."""
        return MathTextParser("path").parse(str(self), 72, FontProperties(size=10)).width / 10


def written(label: str) -> str:
    """A label from `labels=`, as a `Formula` if it holds one.

    >>> [isinstance(written(label), Formula) for label in ("$x^2$ in km", "$5 to $10")]
    [True, False]
    """
    if not _FORMULA.search(label):
        return label
    try:
        _ = Formula(label).ems
    except ValueError:
        raise ValueError(f"Matplotlib cannot typeset the formula in the label {label!r}. Mend it.") from None
    return Formula(label)


def followed_by(label: str, text: str) -> str:
    """A label and then text from the run, which stays text even after a formula."""
    return Formula(label + text.replace("$", r"\$")) if isinstance(label, Formula) else label + text


def lettering(*texts: str) -> dict[str, Any]:
    """Options for Matplotlib's text that show these texts as they are."""
    options: dict[str, Any] = {"parse_math": all(isinstance(text, Formula) for text in texts), "usetex": False}
    if letters := {letter for text in texts if not text.isascii() for letter in text if letter.isprintable()}:
        families = list(rcParams["font.family"])
        paths: list[str] = [font_manager.findfont(FontProperties(family=families))]
        for letter in sorted(letters):
            if not any(_has(path, letter) for path in paths) and (font := _font_with(letter)):
                options["fontfamily"] = families = [*families, font.name]
                paths.append(font.fname)
    return options


@cache
def _font_with(letter: str) -> FontEntry | None:
    return next((font for font in _installed() if _has(font.fname, letter)), None)


def _installed() -> Iterator[FontEntry]:
    """Upright fonts, the likeliest first. Matplotlib lists the system's only once, and so misses any added since."""
    yield from _likeliest_first()
    if _add_new_fonts():
        yield from _likeliest_first()


def _likeliest_first() -> list[FontEntry]:
    # A font of last resort claims every letter, and draws a box for it.
    fonts = [f for f in font_manager.fontManager.ttflist if f.style == "normal" and "Last" not in f.name]
    return sorted(fonts, key=lambda f: (f.weight not in (400, "normal"), not _PLAIN_FAMILIES.search(f.name), f.name))


@cache
def _add_new_fonts() -> bool:
    manager = font_manager.fontManager
    known = len(manager.ttflist)
    for path in sorted(set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}):
        try:
            manager.addfont(path)
        except (OSError, RuntimeError, ValueError):  # It is damaged, or has only bitmaps.
            continue
    return len(manager.ttflist) > known


@lru_cache(maxsize=4096)
def _has(path: str, letter: str) -> bool:
    try:
        return bool(font_manager.get_font(path).get_char_index(ord(letter)))
    except (OSError, RuntimeError):  # It was removed after Matplotlib listed it.
        return False
