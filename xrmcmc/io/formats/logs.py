"""Logs of phylogenetics programs: tables whose first column counts the generations."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Hashable, Sequence

import xarray as xr

from xrmcmc.io.formats.table import read_in_dialects
from xrmcmc.io.tables.keys import find_keys
from xrmcmc.io.tables.options import TableOptions
from xrmcmc.io.text.dialect import LONGEST_PREAMBLE, find_dialect
from xrmcmc.io.text.file import Line, TextFile
from xrmcmc.runs.conventions import CHAIN

_PHYLOBAYES = ("#cycle\t", "#iter\ttime\t", "iter\ttime\ttopo\t")
_PHYLOBAYES_STATISTICS = {"#treegen": "treegen__", "time": "time__", "topo": "topo__"}
_BAYESTRAITS = "Iteration\tLh\t"  # It stands below a listing of the options.
# MrBayes, BEAST 1, BEAST 2 and BPP, RevBayes twice, and PyRate.
_HEADERS = ("Gen\t", "state\t", "Sample\t", "Iteration\tPosterior", "Iteration\tReplicate_ID", "it\tposterior")


def find_log_header(file: TextFile) -> Line | None:
    """The line that names the columns, if it begins as those of these programs do."""
    is_first = True
    for line in itertools.islice(file.lines(), 10 * LONGEST_PREAMBLE):
        if line.text.startswith(_BAYESTRAITS) or (is_first and line.text.startswith(_HEADERS + _PHYLOBAYES)):
            return line
        if re.match(r'"?[-0-9]', line.text) or (not is_first and line.stop > 2**16):
            break
        is_first = is_first and line.text.startswith(("#", "["))
    return None


def read_logs(files: Sequence[TextFile], variables: Collection[Hashable] | None, options: TableOptions) -> xr.Dataset:
    """Read logs as chains. Names are kept, dots and all, and an unfinished last row is left out."""
    dialects = []
    for file in files:
        header, own = find_log_header(file), options
        if header is not None and options.header is None:
            own = dataclasses.replace(options, header=header.number, sep=options.sep or "\t")
        dialects.append(dialect := find_dialect(file, own))
        if header is not None and header.text.startswith(_PHYLOBAYES):
            dialect.names = [name and _PHYLOBAYES_STATISTICS.get(name, name) for name in dialect.names]
    names = [name for name in dialects[0].names if name]
    chain = find_keys(names[1:]).get(CHAIN)
    options = dataclasses.replace(
        options,
        draw=names[0] if options.draw is None else options.draw,
        chain=options.chain if options.chain is not None else False if chain is None else names[1 + chain],
    )
    return read_in_dialects(files, dialects, variables, options, is_log=True)
