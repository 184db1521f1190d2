"""How the runs were made, from their attributes. A page gets passed on, so it names files but not their folders."""

import json
import re
from collections.abc import Sequence
from typing import Any

from xrmcmc.plots.selection.elements import Source
from xrmcmc.runs.description import describe

_LONGEST_VALUE = 1500  # Characters of an attribute.
_HIDDEN = ("sampler_state", "variant_key", "fingerprint")  # Only the package reads these.
_SETTINGS = "sampler_settings"
_ROOT = r"(?:file://|~?/|[A-Za-z]:[\\/]|\\\\)"
# Folders may have spaces in their names where it is clear how far a path goes: alone, or between quotation marks.
_FOLDERS = re.compile(rf"""(?:^|(?<=['"])){_ROOT}[^'"\n]*[\\/]|(?<=[\s=,;(\[]){_ROOT}[^\s'",;]*[\\/]""")


def provenance(sources: Sequence[Source]) -> dict[str, Any]:
    """What all the runs have in common, and then what each has of its own."""
    each = [(describe(source.run) if source.variables else [], _attributes(source.run.attrs)) for source in sources]
    lines = [line for line in each[0][0] if all(line in own for own, _ in each)]
    shared = {key: value for key, value in each[0][1].items() if all(own.get(key) == value for _, own in each)}
    others = [
        {
            "name": source.name,
            "description": [line for line in description if line not in lines],
            "attributes": {key: value for key, value in attributes.items() if key not in shared},
        }
        for source, (description, attributes) in zip(sources, each)
    ]
    return {
        "shared": {"description": lines, "attributes": shared},
        "runs": [run for run in others if run["description"] or run["attributes"]],
        "is_blank": not any(attributes for _, attributes in each),
    }


def _attributes(attributes: dict[Any, Any]) -> dict[str, str]:
    """Our sampler's settings, which it keeps as JSON, get a line each."""
    try:
        settings = dict(json.loads(attributes[_SETTINGS]))
    except (KeyError, TypeError, ValueError):
        settings = {_SETTINGS: attributes[_SETTINGS]} if _SETTINGS in attributes else {}
    given = {key: value for key, value in settings.items() if value is not None and not _is_empty(value)}
    every = {key: value for key, value in attributes.items() if key != _SETTINGS}
    every |= {key: value for key, value in given.items() if key not in every}
    return {str(key): _brief(without_folders(str(value))) for key, value in every.items() if key not in _HIDDEN}


def _is_empty(value: Any) -> bool:
    return isinstance(value, list) and all(each == {} for each in value)


def without_folders(text: str) -> str:
    r"""The text with each absolute path cut to its last part.

    >>> without_folders("/home/a b/fit.csv"), without_folders(r"stan data=C:\x\y.json 1/2 https://a.org/b/c")
    ('fit.csv', 'stan data=y.json 1/2 https://a.org/b/c')
    """
    return _FOLDERS.sub("", text)


def _brief(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… ({len(text):,} characters)"
