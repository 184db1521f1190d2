"""The one parser of delimited numbers, correctly rounded, that every text format shares.

It settles plain decimals itself. Any other cell (`nan`, text, a subnormal number, a decimal too close
to a rounding boundary) is listed as a word for Python to read, once per distinct spelling.
"""

from functools import cache

import numpy as np
from numpy import uint64 as uint

from xrmcmc.numerics.compiled import kernel

SKIP = -1
WORD_PAYLOAD = 2**32 - 1  # A word's cell holds a NaN whose low bits number the word.
_NAN_BITS = 0x7FF8 << 48
_REACH = 250  # Powers of ten that neither overflow nor go subnormal with 19 digits.
_TENS = np.array([float(10**power) for power in range(23)])
_SPACE, _TAB, _QUOTE, _PLUS, _MINUS, _ZERO, _E, _OPEN, _CLOSE = b' \t"+-0e[]'


@cache
def powers_of_ten() -> tuple[np.ndarray, np.ndarray]:
    """Each power of ten as its leading 64 bits, rounded down, and the power of two that scales them."""
    leading, scales = [], []
    for power in range(-_REACH, _REACH + 1):
        widened = (10 ** max(power, 0) << 1000) // 10 ** max(-power, 0)
        dropped = widened.bit_length() - 64
        leading.append(widened >> dropped)
        scales.append(2.0 ** (dropped - 1000))
    return np.array(leading, np.uint64), np.array(scales)


@kernel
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
def parse_lines(
    text: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    separator: int,
    point: int,
    targets: np.ndarray,
    verbatim: np.ndarray,
    values: np.ndarray,
    bits: np.ndarray,
    words: np.ndarray,
    leading: np.ndarray,
    scales: np.ndarray,
    recent: np.ndarray,
) -> tuple[int, int, int]:
    """Parse each line into a row of `values`, field i going to column `targets[i]`.

    Every line is followed by a line end, and `bits` is `values` seen as integers. Returns the rows
    done, the fields of the line that stopped the parse if one did, and the words listed.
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
            target = targets[uint(field)] if field < len(targets) else SKIP
            if target != SKIP and not verbatim[uint(field)]:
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
                at, depth, quoted, digest = first, 0, False, 0
                while at < end:
                    byte = text[uint(at)]
                    if ((byte == separator) | (byte == other_separator)) and depth <= 0 and not quoted:
                        break
                    quoted ^= byte == _QUOTE
                    if not quoted:
                        depth += (byte == _OPEN) - (byte == _CLOSE)
                    digest = digest * 31 + byte
                    at += 1
                if target != SKIP:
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
