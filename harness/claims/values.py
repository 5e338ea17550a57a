"""Read one value as it was written: `0.80`, `8e-1`, `80 %`, `96/120`, `80.0% (96/120)`, `0.8 ± 0.03`.

This file also has the one rule for "equal at these digits".
"""

import math
import re
import sys
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

SIGNIFICANT = 12  # beyond this many digits a float holds only the noise of the machine that computed it
SINGLE_PRECISION = 2e-6  # the share by which a mean in 32-bit floats may be off

INTEGER = r"(?:[1-9]\d{0,2}(?:[,_'\u00a0\u2009\u202f]\d{3}){1,6}(?!\d)|\d{1,40}+)"
NUMBER = rf"[-+−]?(?>(?:{INTEGER}(?:\.\d{{1,60}})?|\.\d{{1,60}})(?:\.?[eE][-+−]?\d{{1,3}})?)"
# As NumPy, PyTorch, JAX, TensorFlow and the standard library show a single number.
WRAPPER = r"(?:(?:(?:np|numpy|tf)\.\w{1,12}|[tT]ensor|[aA]rray|Decimal)\(){0,2}"
DECORATION = rf"{WRAPPER}[\"'`*$]{{0,2}}"  # what may stand between a label's sign and its number
_PERCENT = r"[ \u00a0\u202f]?(?:%|per ?cent\b)"
_FRACTION = rf"(?P<part>{INTEGER})(?:\.0)?(?: ?/ ?| (?:out )?of )(?P<whole>{INTEGER})(?:\.0)?(?![\w/]|[.,]\d)"
UNIT = r"(?:[mnuµ]?s|secs?|seconds?|min|h|[KMGT]i?B|dB|x|pp)\b"
_LEVEL = r"\d\d(?:\.\d)? ?% ?(?:CI|conf|cred|HDI|interval|bootstrap|Wilson)"

_VALUE = re.compile(
    rf"{DECORATION}(?!{_LEVEL})(?:{_FRACTION}|(?P<number>{NUMBER})(?P<percent>{_PERCENT})?"
    r"|(?P<undefined>[-+]?(?i:nan|inf|infinity|none|null|n/a))\b)"
)
_SPREAD = re.compile(rf" ?\(? ?(?:±|\+/?-) ?{NUMBER}(?P<percent>{_PERCENT})?\)?")
_THEN_FRACTION = re.compile(rf"[*`]{{0,2}} {{0,3}}(?P<bracket>[(\[] ?)?(?:[,=] ?)?{_FRACTION}")
_THEN_NUMBER = re.compile(
    rf" {{0,3}}(?:[(\[=,] ?)(?!{_LEVEL})(?P<number>{NUMBER})(?P<percent>{_PERCENT})?(?= ?[)\]]|$|,? [nN] ?=)"
)
CORRECT = re.compile(rf"(?<![\w.,/])(?i:(?P<lead>correct:? ?=? ?))?{_FRACTION}(?(lead)| (?:\w{{1,12}} )?correct)")
ANY_NUMBER = re.compile(rf"(?<![\w.@^])(?P<number>{NUMBER})(?P<percent> ?%)?")
_REST_OF_WORD = re.compile(r"[^\s;|]{0,20}[^\W_]")
NO_NUMBER = "is not a number"
_FULL_WIDTH = {0x3000: " "} | {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
# What may follow a number, and then casts doubt on it.
_DOUBTS = [
    (re.compile(r",\d"), "has a comma that may be a decimal mark"),
    (re.compile(rf"(?!{UNIT})[^\W_]|[^\s(\[;|│/–→-]\d| ?[x×*] ?10"), "is not a plain number"),
    (re.compile(r"(?:[-–]| [–/] |/| ?(?:-+>|=>|→) ?| to )[-−]?\.?\d"), "is one of several numbers"),
    (  # another bare number, which has no unit and does not open a group of its own, as BLEU's `61.2/38.0` does
        re.compile(rf"[ \t,;|│]{{1,40}}(?!{_LEVEL})[-−]?\d{{0,40}}\.\d{{1,60}}+(?! ?(?:{UNIT}|it/s)|/\d)"),
        "is one of several numbers",
    ),
]


@dataclass(frozen=True)
class Value:
    number: float
    digits: int
    text: str
    n: int | None = None  # a fraction's denominator
    doubt: str = ""  # why it must not be taken as it stands

    @property
    def whole(self) -> bool:
        """Whether this is a bare integer, which in prose may count anything."""
        return self.digits == 0 and self.n is None and math.isfinite(self.number)

    def as_percent(self) -> "Value":
        if self.n is not None or "%" in self.text or not math.isfinite(self.number):
            return self
        return replace(self, number=float(Decimal(repr(self.number)).scaleb(-2)), digits=self.digits + 2)


class Written(str):
    """A cell or a JSON value, with its digits as they were written and its offset in the output."""

    offset = 0

    @classmethod
    def at(cls, text: str, offset: int) -> "Written":
        written = cls(text)
        decoration = re.match(rf"\s*{DECORATION}", text)
        written.offset = offset + (decoration.end() if decoration else 0)
        return written


def exact_digits(value: float) -> int:
    """Return the decimal places that count for a value that nobody rounded, such as 109/114."""
    return SIGNIFICANT - (math.floor(math.log10(abs(value))) + 1 if value and math.isfinite(value) else 0)


def within_rounding(a: float, b: float, digits: int, noise: float = 0) -> bool:
    """Return whether one value could be the other, off by `noise` and then rounded to this many decimal places."""
    return abs(a - b) <= 0.5 * 10.0**-digits + noise + 10.0**-SIGNIFICANT * max(abs(a), abs(b))


def rounds_to(exact: float, written: float, digits: int, whole: bool) -> bool:
    """Return whether a number in prose states a value. A small `whole` number is no rounding: 1 does not state 0.9."""
    return within_rounding(exact, written, digits) and (not whole or abs(exact) >= 10 or exact == written)


def within_tolerance(tolerance: object, a: float, b: float, digits: int) -> bool:
    """Return whether two values match: within a declared `tolerance` that is a number, or else at these digits."""
    if isinstance(tolerance, float):
        return within_rounding(a, b, sys.float_info.max_10_exp, tolerance)
    return within_rounding(a, b, digits)


def is_cut_short(written: float, exact: float, digits: int) -> bool:
    """Return whether a value is the exact one with the digits after this decimal place cut off."""
    return 0 <= (exact - written) * math.copysign(1, exact) < 0.999 * 10.0**-digits


def as_written(value: float, digits: int) -> str:
    """Format a value with the decimals that it was written with, up to six."""
    return f"{value:.{min(max(digits, 0), 6)}f}"


def numbers_in(text: str) -> set[Value]:
    """Find the distinct numbers in a text, without reading the words around them."""
    return {number(digits, bool(percent)) for digits, percent in set(ANY_NUMBER.findall(text))}


def no_number(written: object) -> Value:
    return Value(math.nan, 0, repr(str(written)[:40]), doubt=NO_NUMBER)


def half_width(text: str) -> str:
    """Return the text with the full-width digits, letters and marks of East Asian keyboards as their ASCII twins."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def integer(text: str) -> int:
    return int(re.sub(r"\D", "", text))


def number(text: str, percent: bool = False) -> Value:
    """`text` is a NUMBER, or the name of a float that is not finite."""
    exact = Decimal(re.sub(r"[,_'\s]", "", text).replace("−", "-"))
    if len(exact.as_tuple().digits) > 15:
        # `round(x, 4) * 100` may print as 90.83000000000001, which is still rounded to two places.
        short = Decimal(f"{float(exact):.9g}")
        exact = short if math.isclose(short, exact, rel_tol=5e-16) and short != exact else exact
    exponent = exact.as_tuple().exponent
    if not isinstance(exponent, int):
        return Value(float(exact), 0, text)
    shift = 2 if percent else 0
    value = float(exact.scaleb(-shift))
    return Value(value, min(shift - exponent, exact_digits(value)), text + "%" * percent)


def value_at(text: str, start: int, proportion: bool = False) -> tuple[Value, int] | None:
    """Return the value that starts here and where it ends, with what follows it taken into account."""
    found = _VALUE.match(text, start)
    if found is None:
        return None
    end = found.end()
    if found["undefined"]:
        return Value(math.nan, 0, found["undefined"]), end
    if found["whole"]:
        value = _fraction(found)
        rounded = _THEN_NUMBER.match(text, end)
        if rounded:
            return with_fraction(number(rounded["number"], bool(rounded["percent"])), found), rounded.end()
        return value, end
    value = number(found["number"], bool(found["percent"]))
    spread = _SPREAD.match(text, end)
    if spread:
        end = spread.end()
        if spread["percent"] and proportion and value.number > 1:  # in `80.0 ± 3.6%` one sign serves both
            value = value.as_percent()
    fraction = _THEN_FRACTION.match(text, end)
    if fraction:
        exact = with_fraction(value, fraction)
        if fraction["bracket"] or not exact.doubt:
            return exact, fraction.end()
    doubt = next((why for sign, why in _DOUBTS if sign.match(text, end)), "")
    rest = _REST_OF_WORD.match(text, end) if doubt else None
    return replace(value, doubt=doubt, text=value.text + (rest[0] if rest else "")), end


def with_fraction(rounded: Value, fraction: re.Match[str]) -> Value:
    """Return the fraction, if the other is its rounding. Scripts also truncate, and leave out the percent sign."""
    exact, digits = _fraction(fraction), max(rounded.digits, 0)
    for share in [exact.number] if "%" in rounded.text else [exact.number, 100 * exact.number]:
        if within_rounding(rounded.number, share, digits) or is_cut_short(rounded.number, share, digits):
            return exact
    return replace(rounded, doubt=f"disagrees with {exact.text} beside it")


def _fraction(found: re.Match[str]) -> Value:
    part, whole = integer(found["part"]), integer(found["whole"])
    share = part / whole if whole else math.nan
    doubt = "is not a share of a whole" if part > whole > 0 else ""
    return Value(share, exact_digits(share), f"{found['part']}/{found['whole']}", whole, doubt)


def value_of(cell: Any, proportion: bool = False) -> Value | None:
    """Return the value in a table's cell or a JSON field, or None if it holds text."""
    if cell is None:
        cell = "null"
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    if not isinstance(cell, str) or len(cell) > 200:
        return None
    text = half_width(cell).strip()
    read = value_at(text, 0, proportion)
    return read[0] if read and not text[read[1] :].lstrip()[:1].isalpha() else None


def count_of(cell: Any) -> int | None:
    value = value_of(cell)
    if value is None or value.doubt or value.n or "%" in value.text or not value.number.is_integer():
        return None
    return int(value.number) if value.number >= 0 else None
