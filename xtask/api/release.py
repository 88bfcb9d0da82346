"""The file of released lines, and which of them a later API no longer keeps."""

import re
from pathlib import Path

from workspace import Features, Refusal

#: The lines under each set of features.
Api = dict[Features, set[str]]
HEADER = """\
# The released Rust API. `cargo xtask api` checks it, and `cargo xtask api --release` rewrites it.
# Each section names the features that its lines need. Users can reach a `_::Type`, but not name it.
"""
#: What follows `where` in these lines is asked of the user, so a later API may ask less.
#: That is not so for a trait's items, which must match in users' impls.
MAY_ASK_LESS = ("fn ", "async fn ", "impl", "struct ", "enum ", "can implement ")


def title(features: Features) -> str:
    return f"[{' '.join(sorted(features))}]"


def by_least_features(api: Api) -> Api:
    """Each line only under the least sets of features that have it."""
    sections = {}
    for features, lines in api.items():
        inherited = {line for fewer in api if fewer < features for line in api[fewer]}
        if lost := inherited - lines:
            raise Refusal(f"features must only add, but {title(features)} removes `{min(lost)}`")
        sections[features] = lines - inherited
    return {features: lines for features, lines in sections.items() if lines}


def subject(line: str) -> tuple[str, str]:
    """A sort key that keeps the lines of one item together."""
    path = re.search(r"\w+(::\w+)+", line.partition(" for ")[2] or line)
    return path[0] if path else "", line


def write(file: Path, api: Api) -> None:
    sections = by_least_features(api)
    text = HEADER
    for features in sorted(sections, key=sorted):
        text += "\n".join(["", title(features), *sorted(sections[features], key=subject), ""])
    file.write_text(text, encoding="utf-8", newline="\n")


def read(file: Path) -> Api:
    sections: Api = {}
    for line in file.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            lines = sections.setdefault(frozenset(line.strip("[]").split()), set())
        elif line and not line.startswith("#"):
            lines.add(line)
    return sections


def type_names(released: Api) -> set[str]:
    declaration = re.compile(r"(?:struct|enum|union|trait) (\w+(?:::\w+)+)")
    matches = (declaration.match(line) for lines in released.values() for line in lines)
    return {match[1] for match in matches if match}


def split(line: str) -> tuple[str, set[str]]:
    """What a line offers, and what it asks of the user."""
    offer, _, conditions = line.removeprefix("unsafe ").partition(" where ")
    asked = set(conditions.split(" and ")) - {""}
    return offer, asked | ({"unsafe"} if line.startswith("unsafe ") else set())


def is_kept(line: str, lines: set[str]) -> bool:
    if line in lines:
        return True
    offer, asked = split(line)
    # `?Sized` is the one bound that allows more.
    relaxed = {it for it in asked if ": ?" in it}
    return offer.startswith(MAY_ASK_LESS) and any(
        new_offer == offer and relaxed <= now and all(": ?" in it for it in now - asked)
        for new_offer, now in map(split, lines)
    )


def lost_lines(released: Api, api: Api) -> dict[str, list[Features]]:
    """Each released line that is not kept, and the sets of features that lack it."""
    lost: dict[str, list[Features]] = {}
    for features in sorted(api, key=sorted):
        promised = {line for needs in released if needs <= features for line in released[needs]}
        for line in promised:
            if not is_kept(line, api[features]):
                lost.setdefault(line, []).append(features)
    return lost


def added_lines(released: Api, api: Api) -> set[str]:
    return set().union(*api.values()).difference(*released.values())
