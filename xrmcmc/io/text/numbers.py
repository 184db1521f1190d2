"""Rows that hold only numbers, which load two to nine times as fast this way as through pandas.

The compiled loop converts plain decimals itself, correctly rounded. Any other cell (`nan`, text, a subnormal number,
a decimal too close to a rounding boundary) is listed as a word for Python to read, once for each distinct spelling.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy import uint64 as uint

from xrmcmc.io.text.file import as_number, unquote
from xrmcmc.io.text.rows import Block, Rows
from xrmcmc.numerics.compiled import inner_kernel, kernel

_SKIP = -1
_NAN_BITS = 0x7FF8 << 48
_WORD_BITS = 2**32 - 1  # A word's cell holds a NaN whose low bits number the word.
_REACH = 250  # Powers of ten that neither overflow nor go subnormal with 19 digits.
_TENS = np.array([float(10**power) for power in range(23)])
_SPACE, _TAB, _QUOTE, _PLUS, _MINUS, _ZERO, _E = b' \t"+-0e'


def read_numbers(rows: Rows, out: np.ndarray, fields: np.ndarray, width: int, advance: Callable[[int], object]) -> None:
    """Fill the columns of `out` from these `fields` of rows that have `width` of them. Text is a ValueError."""
    targets = np.full(width, _SKIP)
    targets[fields] = np.arange(len(fields))

    def parse(block: Block, data: bytes) -> None:
        # A row needs a byte for each field, so this also bounds the arrays when rows are far too short.
        count = min(len(block.starts), len(data) // width + 1)
        values = np.empty((count, len(fields)))
        spans = np.empty((min(values.size, len(data)) + 1, 2), np.int32)
        done, found, listed = _parse_lines(
            np.frombuffer(data, np.uint8),
            block.starts[:count].astype(np.int64),
            block.ends[:count].astype(np.int64),
            ord(rows.separator),
            ord(rows.decimal),
            targets,
            values,
            values.view(np.int64),
            spans,
            *_powers_of_ten(),
            np.full(2**14, -1, np.int32),
        )
        if done < len(block.starts):
            raise rows.wrong_width(block.first_row + done, found, width)
        if listed:
            words = [unquote(data[start:stop].decode(errors="replace")) for start, stop in spans[:listed].tolist()]
            _put_in_words(rows, block, values, words)
        out[block.first_row : block.first_row + count] = values

    rows.for_each_block(parse, advance)


def _put_in_words(rows: Rows, block: Block, values: np.ndarray, words: list[str]) -> None:
    numbers = [as_number(word, rows.decimal) if word else None for word in words]
    flat = values.reshape(-1)
    cells = np.flatnonzero(np.isnan(flat))
    which = flat.view(np.int64)[cells] & _WORD_BITS
    if None in numbers:
        word = numbers.index(None)
        row = block.first_row + int(cells[(which == word).argmax()]) // values.shape[1]
        raise ValueError(f"{rows.place(row)}: {words[word][:40]!r} is not a number. Mend that line.")
    flat[cells] = np.array(numbers, float)[which]


@cache
def _powers_of_ten() -> tuple[np.ndarray, np.ndarray]:
    """Each power of ten as its leading 64 bits, rounded down, and the power of two that scales them."""
    leading, scales = [], []
    for power in range(-_REACH, _REACH + 1):
        widened = (10 ** max(power, 0) << 1000) // 10 ** max(-power, 0)
        dropped = widened.bit_length() - 64
        leading.append(widened >> dropped)
        scales.append(2.0 ** (dropped - 1000))
    return np.array(leading, np.uint64), np.array(scales)


@inner_kernel
def _scale(digits: np.uint64, leading: np.uint64, scale: float, doubt: int) -> float:
    """Round digits * leading * scale to the nearest double, or give NaN if 64 bits cannot tell.

    The method is that of Lemire (2021), Number parsing at a gigabyte per second, without its second step.
    """
    half_word, low_half = uint(32), uint(0xFFFFFFFF)
    room, step = uint(63), half_word
    while step:
        shift = step if digits >> (uint(64) - step) == uint(0) else uint(0)
        digits, room, step = digits << shift, room - shift, step >> uint(1)
    a, b, c, d = digits >> half_word, digits & low_half, leading >> half_word, leading & low_half
    middle = a * d + (b * d >> half_word)
    top = a * c + (middle >> half_word) + ((b * c + (middle & low_half)) >> half_word)
    spare = uint(10) + (top >> uint(63))
    half = uint(1) << (spare - uint(1))
    rest = top & (half + half - uint(1))
    if rest <= half and rest + uint(doubt) >= half:
        return np.nan
    rounded = (top >> spare) + uint(rest > half)
    return float(rounded) * float(half << uint(2)) * float(uint(1) << room) * scale


@kernel
def _parse_lines(
    text: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    separator: int,
    point: int,
    targets: np.ndarray,
    values: np.ndarray,
    bits: np.ndarray,
    words: np.ndarray,
    leading: np.ndarray,
    scales: np.ndarray,
    recent: np.ndarray,
) -> tuple[int, int, int]:
    """Parse each line into a row of `values`, field i going to column `targets[i]`.

    Every line is followed by a line end, and `bits` is `values` seen as integers. `words` gets the span of each word,
    and `recent` is a hash table of those seen. Returns the number of rows done, the number of fields in the line
    that stopped the parse if one did, and the number of words.
    """
    spaced = separator == _SPACE
    other_separator = _TAB if spaced else separator
    word_count = 0
    for row in range(len(starts)):
        at, end, field, filled = starts[row], ends[row], 0, 0
        while at <= end:
            while text[uint(at)] == _SPACE or (spaced and text[uint(at)] == _TAB):
                at += 1
            if spaced and at == end:
                break
            first, value = at, np.nan
            target = targets[uint(field)] if field < len(targets) else _SKIP
            if target != _SKIP:
                quoted = text[uint(at)] == _QUOTE
                at += quoted
                own_point = point if quoted or point != separator else -1
                negative = text[uint(at)] == _MINUS
                at += negative | (text[uint(at)] == _PLUS)
                digits, power, doubt, begun, point_at = uint(0), 0, 1, at, -1
                while True:
                    digit = uint(text[uint(at)]) - uint(_ZERO)
                    if digit <= uint(9):
                        if digits < uint(10**18):
                            digits = digits * uint(10) + digit
                        else:
                            power, doubt = power + 1, 32
                    elif text[uint(at)] == own_point and point_at < 0:
                        point_at = at
                    else:
                        break
                    at += 1
                plain = at - begun > (point_at >= 0)
                if point_at >= 0:
                    power -= at - point_at - 1
                if text[uint(at)] | 32 == _E:
                    sign = -1 if text[uint(at + 1)] == _MINUS else 1
                    at += 1 + (sign < 0 or text[uint(at + 1)] == _PLUS)
                    exponent, begun = 0, at
                    while _ZERO <= text[uint(at)] <= _ZERO + 9 and at - begun < 5:
                        exponent = exponent * 10 + text[uint(at)] - _ZERO
                        at += 1
                    plain, power = plain and at > begun, power + sign * exponent
                if quoted:
                    plain = plain and text[uint(at)] == _QUOTE
                    at += plain
                while text[uint(at)] == _SPACE and not spaced:
                    at += 1
                if plain and (text[uint(at)] == separator or at == end or text[uint(at)] == other_separator):
                    if digits <= uint(2**53) and -22 <= power <= 0:
                        value = float(digits) / _TENS[uint(-power)]
                    elif digits <= uint(2**53) and 0 < power <= 22:
                        value = float(digits) * _TENS[uint(power)]
                    elif digits and -_REACH <= power <= _REACH:
                        value = _scale(digits, leading[power + _REACH], scales[power + _REACH], doubt)
                    values[uint(row), uint(target)] = value * (1 - 2 * negative)
            if value != value:
                at, quoted, digest = first, False, 0
                while at < end:
                    byte = text[uint(at)]
                    if ((byte == separator) | (byte == other_separator)) and not quoted:
                        break
                    quoted ^= byte == _QUOTE
                    digest = digest * 31 + byte
                    at += 1
                if target != _SKIP:
                    slot = digest & (len(recent) - 1)
                    word = recent[slot]
                    same = word >= 0 and words[word, 1] - words[word, 0] == at - first
                    offset = 0
                    while same and offset < at - first:
                        same = text[words[word, 0] + offset] == text[first + offset]
                        offset += 1
                    if not same:
                        word, word_count = word_count, word_count + 1
                        words[word, 0], words[word, 1], recent[slot] = first, at, word
                    bits[row, target] = _NAN_BITS + word
            field += 1
            if at > first:
                filled = field
            at += 1
        if field < len(targets) or filled > len(targets):
            return row, field, word_count
    return len(starts), 0, word_count
