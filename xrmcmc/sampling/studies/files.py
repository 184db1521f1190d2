"""The name of a variant's archive. It depends on the key alone, and stored studies need it to stay as it is."""

import hashlib
import re
import unicodedata

from xrmcmc.runs.variants.keys import Key

LONGEST = 100
_WORD = r"[a-z0-9_][a-z0-9_.+-]*"  # Every disk takes these, and tells any two apart.
_PLAIN = re.compile(rf"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$)){_WORD}")  # Windows keeps some names for devices.
_SPELLED = re.compile(rf"{_WORD}=-?{_WORD}(, {_WORD}=-?{_WORD})*")


def file_name(key: Key) -> str:
    """A plain name stands as it is. Any other keeps its Latin letters and digits, and gains a checksum.

    >>> file_name(Key("pooled")), file_name(Key.of({"prior": "wide", "n": 10}))
    ('pooled.nc', 'prior=wide,n=10.nc')
    >>> file_name(Key("../Größe 1/2"))
    'Gro_e_1_2~8698e2c42275fffe.nc'
    """
    name = str(key.name)
    if len(name) <= LONGEST and (_PLAIN.fullmatch(name) or _SPELLED.fullmatch(name)):
        return f"{name.replace(' ', '')}.nc"
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    readable = "_".join(re.findall(r"[A-Za-z0-9=]+", bare))[:LONGEST] or "variant"
    return f"{readable}~{hashlib.sha256(name.encode(errors='backslashreplace')).hexdigest()[:16]}.nc"
