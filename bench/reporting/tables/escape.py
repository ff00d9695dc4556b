"""Make any text print as itself under pdflatex."""

import re
import unicodedata
from html.entities import name2codepoint

GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
SPECIAL = {
    **{chr(name2codepoint[name]): f"$\\{name}$" for name in GREEK.split()},
    **{letter: "\\" + letter for letter in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
}
TYPESET = set(bytes(range(32, 256)).decode("cp1252", "ignore") + bytes(range(32, 256)).decode("cp1250", "ignore"))
"""The western and central European characters, which LaTeX's T1 encoding has."""


def _letter(letter: str) -> str:
    if letter in SPECIAL:
        return SPECIAL[letter]
    if letter in TYPESET and letter.isprintable():
        return letter
    return " " if letter.isspace() else f"[U+{ord(letter):04X}]"


def escape(text: str) -> str:
    r"""Escape `text`. A character that pdflatex has no glyph for is printed as its code point.

    >>> print(escape("50% of λ--語"))
    50\% of $\lambda$-{}-[U+8A9E]
    """
    escaped = "".join(map(_letter, unicodedata.normalize("NFC", text)))
    escaped = re.sub(r"^(?=\s*[\[*])", "{}", escaped)  # Else they are options of the line break before the row.
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # No ligatures: -- is not a dash.
