"""A table of text in LaTeX, Markdown or HTML. Names stay names, whatever signs they hold."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

_NUMBER = r"(?:-?\d+(?:\.\d+)?(?:e[+-]\d+)?|-?inf|NaN)"
_NUMBERS = re.compile(rf"{_NUMBER}(?: \({_NUMBER}(?:, {_NUMBER})?\))?")
_LATEX_WORDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_LATEX_SIGNS = {sign: rf"\text{word}{{}}" for sign, word in _LATEX_WORDS.items()} | {s: f"\\{s}" for s in "&%$#_{}"}
_GREEK_CAPITALS = "GAMMA|DELTA|THETA|LAMDA|XI|PI|SIGMA|UPSILON|PHI|PSI|OMEGA"  # Those that LaTeX has names for.
_LATEX_GREEK = re.compile(rf"GREEK (?:SMALL LETTER (?!OMICRON)(\w+)|CAPITAL LETTER ({_GREEK_CAPITALS}))")
# An underscore inside a word, and brackets that make no link, mean nothing in Markdown and are left readable.
_MARKDOWN_SIGNS = re.compile(r"[\\`*<>|&~$^@]|(?<![^\W_])_|_(?![^\W_])")


def to_latex(texts: pd.DataFrame, notes: Sequence[str], *, escape: bool = True, **options: Any) -> str:
    """A `tabular` with booktabs' rules. The options are those of `DataFrame.to_latex`."""
    name = _for_latex if escape else str
    levels = texts.index.nlevels if options.get("index", True) else 0
    options.setdefault("column_format", "l" * levels + "".join("r" if right else "l" for right in _are_numbers(texts)))
    options.setdefault("multirow", False)  # It would need one more package.
    cells = texts.map(lambda text: re.sub(_NUMBER, _in_math, text) if _NUMBERS.fullmatch(text) else name(text))
    if isinstance(header := options.get("header"), list | tuple):
        options["header"] = [
            name(text).replace("{", "{{").replace("}", "}}") for text in header
        ]  # pandas formats them.
    cells = cells.set_axis(_renamed(cells.index, name), axis=0).set_axis(_renamed(cells.columns, name), axis=1)
    result = cells.to_latex(escape=False, **options)
    end = result.index("\n", result.rindex(r"\end{table}") - 1 if r"\end{table}" in result else len(result) - 1) + 1
    below = "".join(f"\\par{{\\footnotesize {_for_latex(note)}\\par}}\n" for note in notes)
    return result[:end] + below + result[end:]


def _in_math(match: re.Match[str]) -> str:
    """Outside mathematics, a minus sign would be set as a hyphen."""
    digits, _, power = match[0].replace("inf", r"\infty").partition("e")
    if power:
        return rf"${digits}\times10^{{{int(power)}}}$"
    return f"${digits}$" if digits[0] in "-\\" else digits


def _for_latex(name: object) -> str:
    r"""A name as LaTeX prints it.

    >>> print(_for_latex("σ_y[50%]"))
    $\sigma$\_y[50\%]
    """
    text = "".join(_LATEX_SIGNS.get(sign) or _greek(sign) for sign in _on_one_line(name))
    text = re.sub(r"([-`',!?])(?=[-`',])", r"\1{}", text)  # Pairs such as -- would become one sign.
    return f"{{}}{text}" if text.startswith(("[", "*", "(")) else text  # The line before would take these as options.


def _greek(sign: str) -> str:
    """pdfLaTeX stops at a Greek letter in text."""
    if sign.isascii() or not (match := _LATEX_GREEK.fullmatch(unicodedata.name(sign, ""))):
        return sign
    word = match[1].lower() if match[1] else match[2].title()
    return f"$\\{word.replace('amda', 'ambda')}$" if "Α" <= sign <= "ω" else sign


def _renamed(index: pd.Index, name: Callable[[Any], str]) -> pd.Index:
    levels = [list(map(name, index.get_level_values(level).tolist())) for level in range(index.nlevels)]
    names = [None if each is None else name(each) for each in index.names]
    return pd.MultiIndex.from_arrays(levels, names=names) if len(levels) > 1 else pd.Index(levels[0], name=names[0])


def to_markdown(texts: pd.DataFrame, notes: Sequence[str], *, index: bool = True, escape: bool = True) -> str:
    """A pipe table, with the notes in paragraphs below it."""
    name = _for_markdown if escape else _on_one_line
    levels = range(texts.index.nlevels if index else 0)
    columns = [[texts.index.names[level] or "", *texts.index.get_level_values(level).tolist()] for level in levels]
    columns += [[", ".join(map(str, key)) if isinstance(key, tuple) else key, *cells] for key, cells in texts.items()]
    padded = []
    for column, right in zip(columns, [False] * len(levels) + _are_numbers(texts)):
        heading, *cells = map(name, column)
        width = max(3, len(heading), *map(len, cells))
        rule = "-" * (width - 1) + ":" if right else ":" + "-" * (width - 1)
        padded.append([text.rjust(width) if right else text.ljust(width) for text in (heading, rule, *cells)])
    rows = "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded))
    return "\n\n".join([rows, *map(_for_markdown, notes)])


def _for_markdown(name: object) -> str:
    # A backslash before a bracket would begin mathematics in a notebook, so the link is broken with an entity.
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", _on_one_line(name)).replace("](", "]&#40;")


def to_html(texts: pd.DataFrame, notes: Sequence[str], **options: Any) -> str:
    """A `table`, with the notes in paragraphs below it. The options are those of `DataFrame.to_html`."""
    return "\n".join([texts.to_html(**options), *(f"<p>{html.escape(note)}</p>" for note in notes)])


def _are_numbers(texts: pd.DataFrame) -> list[bool]:
    return [all(map(_NUMBERS.fullmatch, cells)) for _, cells in texts.items()]


def _on_one_line(name: object) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in str(name))
