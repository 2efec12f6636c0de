"""A user's names and labels as LaTeX that pdflatex compiles with `amsmath` alone."""

import re
import unicodedata
from itertools import groupby
from typing import Any

# Symbols are written between dollars, because MathJax and KaTeX lack LaTeX's names for them.
_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {"\\": r"$\backslash$", "^": r"$\wedge$", "~": r"$\sim$", "<": "$<$", ">": "$>$", "|": "$|$"}
)
_COMMANDS = (
    "≤leq ≥geq ≠neq ≈approx ≃simeq ∼sim ≡equiv ∝propto ≪ll ≫gg «ll »gg ∓mp ⋅cdot ∙cdot ∘circ "
    "∆Delta ∇nabla ∂partial ∞infty √surd ∑Sigma ∏Pi ∫int ⊙odot ☉odot ⊕oplus ⊗otimes ⊥perp "
    "∥parallel ∠angle ∈in ∉notin ∩cap ∪cup ∧wedge ∨vee ∅emptyset ⌀oslash ↔leftrightarrow "
    "⇒Rightarrow ⇌rightleftharpoons ⟨langle ⟩rangle ℓell ℏhbar ħhbar ★star ςvarsigma ϑvartheta "
    "ϕphi ϵepsilon"
)
_SYMBOLS = {word[0]: "\\" + word[1:] for word in _COMMANDS.split()}
_SYMBOLS |= {"−": "-", "′": "'", "″": "''", "∕": "/", "∗": "*", "‹": "<", "›": ">"}
_SYMBOLS |= dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_LETTERS = {"ð": "d", "Ð": "D", "þ": "th", "Þ": "Th", "ə": "e", "Ə": "E", "„": ",,", "‚": ","}
_MARKS = (
    "\u0300grave \u0301acute \u0302hat \u0303tilde \u0304bar \u0305bar \u0306breve \u0307dot "
    "\u0308ddot \u030amathring \u030ccheck \u20d7vec \u0323underset{.} \u0327underset{,} "
    "\u0328underset{,}"
)
_ACCENTS = {word[0]: word[1:] for word in _MARKS.split()}
# What pdflatex's default text fonts have.
_IN_FONTS = re.compile("(?![ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲųſ])[ -~¡-žȘ-ț‐-―‘’“”†‡•…‰€₩₫₱№™←↑→↓]")


def in_math(sign: str) -> str | None:
    """The math for a symbol or a Greek letter."""
    base = unicodedata.normalize("NFKD", sign)[0]
    if known := _SYMBOLS.get(sign) or _SYMBOLS.get(base):
        return known
    if not re.match("[Α-ΡΣ-Ωα-ω]", base):
        return None
    name = unicodedata.name(base).split()[-1].replace("LAMDA", "LAMBDA")
    return "\\" + (name.title() if base.isupper() else name.lower())


def _needs_a_font(sign: str) -> bool:
    """A letter of a script such as Cyrillic, which is left to the document's preamble."""
    base = unicodedata.normalize("NFKD", sign)[0]
    is_covered = unicodedata.name(base, "").startswith(("LATIN", "GREEK", "MODIFIER", "CARON"))
    return sign.isalpha() and base.isalpha() and not (is_covered or "℀" <= base <= "ↄ")


def _character(sign: str, marks: str = "") -> str:
    """With the combining marks that follow it."""
    if math := in_math(sign):
        text = f"${math}$"
    elif _IN_FONTS.match(sign):
        text = sign.translate(_ESCAPES)
    elif not sign.isprintable():
        text = " "
    elif _needs_a_font(sign):
        return sign + marks
    elif (parts := unicodedata.normalize("NFKD", sign)) != sign:
        text = _characters(parts.replace("⁄", "/"))
    else:
        name = unicodedata.name(sign, "")
        letter = re.match(r"LATIN (SMALL|CAPITAL) LETTER (?:\w+ )?(\w)\b", name)
        stand_in = letter and (letter[2].lower() if letter[1] == "SMALL" else letter[2])
        text = _LETTERS.get(sign) or stand_in or f"[{name.lower()}]"
    # No language stacks more than two, and each takes TeX four times as long.
    for count, accent in enumerate(filter(None, map(_ACCENTS.get, marks[:2]))):
        if count and not accent.startswith("under"):  # amsmath cannot nest accents through \text
            accent = rf"overset{{\{accent}{{}}}}"
        text = rf"$\{accent}{{\text{{{text}}}}}$"
    return text


def _characters(text: str) -> str:
    clusters: list[list[str]] = []
    for sign in text:
        if clusters and unicodedata.category(sign).startswith("M"):
            clusters[-1][1] += sign
        else:
            clusters.append([sign, ""])
    return "".join(_character(*cluster) for cluster in clusters)


def _level(sign: str) -> str:
    """^ for a superscript and _ for a subscript."""
    tag = unicodedata.decomposition(sign).partition(" ")[0]
    return {"<super>": "^", "<sub>": "_"}.get(tag, "")


def in_text(name: Any) -> str:
    written = ""
    for level, signs in groupby(unicodedata.normalize("NFC", str(name)), _level):
        if not level:
            written += _characters("".join(signs))
            continue
        plain = unicodedata.normalize("NFKC", "".join(signs)).replace("−", "-")
        is_math = re.fullmatch(r"[-+=()0-9A-Za-z]+", plain)
        written += f"${level}{{{plain if is_math else in_text(plain)}}}$"
    return rf"\text{{{written}}}"
