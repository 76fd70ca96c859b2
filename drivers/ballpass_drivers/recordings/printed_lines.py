"""Lines as a program prints them, such as `14:02:11.250 -> x:0.37, y:-0.04`, made into rows."""

import re
from collections import Counter
from dataclasses import dataclass

from ballpass_drivers.recordings.table import TextLayout, split

# A serial monitor's stamp tells when a line arrived, not when it was sampled, so it gives no rate.
_TIME = r"(?:[-\d/.]+[ T])?\d+:\d\d:\d\d(?:[.,:]\d+)?"
_STAMP = re.compile(rf"\s*(\"?)(?:\[{_TIME}\]:?|{_TIME}(?: ?-?>| ?→|:(?= )))\s*")
_WORD = r"[^\W\d][\w.]{0,40}"
_WORDS = rf"{_WORD}(?: {_WORD}){{0,3}}"
_UNIT = r"(?: ?[(\[][^()\[\]]{1,16}[)\]])?"
# After a mere space a label has one word, since the word before may be the last value's unit.
_LABEL = re.compile(
    rf"(?:(?:^|(?<=[,;|\t\"])) *>?({_WORDS}{_UNIT})|(?<= )({_WORD}{_UNIT})"
    rf"|[\"']({_WORDS}{_UNIT})[\"'])"
    r" ?[:=]\s*(?=[-+.\d\u2212∞]|(?i:nan|inf))"
)
_BRACKETED = re.compile(r"\[(.*)\],?|\(([^()]*, [^()]*)\),?|\{(.*)\},?")


@dataclass(frozen=True)
class PrintedLines:
    example: str
    """A line like most, without its stamp and brackets."""
    labels: tuple[str, ...]

    def rows(self, text: str) -> str:
        """Leave only the values. A line with other labels keeps them, and so is no row."""
        lines = map(_bare, text.split("\n"))
        return "\n".join(_LABEL.sub("", x) if line_labels(x) == self.labels else x for x in lines)

    def names(self, layout: TextLayout) -> list[str]:
        """Each column's label. In `acc:1,2,3` one label names three columns."""
        names = [""] * len(layout.columns)
        for label, match in zip(self.labels, _LABEL.finditer(self.example), strict=True):
            before = _LABEL.sub("", self.example[: match.end()] + "0")
            first = len(split(before, layout.delimiter)) - 1
            names = [label if c >= first else n for c, n in zip(layout.columns, names, strict=True)]
        return names


def find_printed_lines(sample: list[str]) -> PrintedLines | None:
    """Return None for plain rows, which are read much faster."""
    decorated = [
        bare for line in sample if (bare := _bare(line)) != line.strip() or line_labels(bare)
    ]
    if 2 * len(decorated) <= len(sample):
        return None
    ((labels, _),) = Counter(map(line_labels, decorated)).most_common(1)
    return PrintedLines(next(line for line in decorated if line_labels(line) == labels), labels)


def _bare(line: str) -> str:
    stamp = _STAMP.match(line)
    line = (stamp[1] + line[stamp.end() :] if stamp else line).strip()
    bracketed = _BRACKETED.fullmatch(line)
    return "".join(bracketed.groups("")).strip() if bracketed else line


def line_labels(line: str) -> tuple[str, ...]:
    return tuple(map("".join, _LABEL.findall(line)))
