"""Ways in which a tool's output goes wrong."""

import re

_ODD = [
    "",
    "0",
    "-1",
    "N/A",
    "nan",
    "inf",
    "1e999",
    "9" * 400,
    "null",
    "[]",
    "{}",
    '"x"',
    "true",
    "٣",
    "²",
    "\0",
    "1e-320",
]


def cut(text, dice):
    return text[: dice.randrange(len(text) + 1)]


def garble(text, dice):
    """Up to four of: an odd value for a number, a line lost, doubled or moved, a stretch lost."""
    for _ in range(dice.randint(1, 4)):
        text = dice.choice([_odd_number, _odd_number, _odd_string, _shuffle_line, _lose_stretch])(text, dice)
    return text


def _replace_one(pattern, text, dice):
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    chosen = dice.choice(matches)
    return text[: chosen.start()] + dice.choice(_ODD) + text[chosen.end() :]


def _odd_number(text, dice):
    return _replace_one(r"\d[\d.]*", text, dice)


def _odd_string(text, dice):
    return _replace_one(r'"[^"\n]*"|\[[^\[\]\n]*\]', text, dice)


def _shuffle_line(text, dice):
    lines = text.split("\n")
    line = lines.pop(dice.randrange(len(lines)))
    for _ in range(dice.randrange(3)):
        lines.insert(dice.randrange(len(lines) + 1), line)
    return "\n".join(lines)


def _lose_stretch(text, dice):
    start = dice.randrange(len(text) + 1)
    return text[:start] + text[start + dice.randrange(200) :]
