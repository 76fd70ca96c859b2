"""Deals recordings into folds, so that no bearing is both learnt from and scored."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ballpass_models.defects import STATES, state_name


@dataclass(frozen=True)
class Split:
    folds: list[list[tuple[int, int | None]]]
    """Each holds pairs of a recording's index and which half of it, or None for the whole."""
    by_recording: list[str]
    """The states that have only one group, whose recordings had to go to different folds."""
    in_time: list[str]
    """The states that have only one recording, which had to be cut."""


def _assign_folds(units: Sequence[Counter[frozenset[str]]], count: int) -> list[int]:
    """A fold for each unit, given its states. Each goes where its states are scarcest."""
    holders = Counter(state for unit in units for state in unit)
    held: list[Counter[frozenset[str]]] = [Counter() for _ in range(count)]
    places = [0] * len(units)
    for at in sorted(range(len(units)), key=lambda at: -units[at].total()):
        rarest_first = sorted(units[at], key=lambda state: (holders[state], state_name(state)))
        loads = [([fold[state] for state in rarest_first], fold.total()) for fold in held]
        places[at] = loads.index(min(loads))
        held[places[at]] += units[at]
    return places


def split(states: Sequence[frozenset[str]], groups: Sequence[Hashable], count: int) -> Split:
    """Into at most `count` folds, from each recording's state and group.

    Normal and each single defect must be in every training set, so one with a single group is
    split by recording instead. A compound need not be, so its group stays whole.
    """
    recordings = Counter(states)
    bearings = Counter(state for state, _ in set(zip(states, groups, strict=True)))
    one_group = [state for state in STATES if bearings[state] == 1 and len(state) < 2]
    members: dict[Hashable, list[tuple[int, int | None]]] = defaultdict(list)
    for index, (state, group) in enumerate(zip(states, groups, strict=True)):
        if state not in one_group:
            members["group", group].append((index, None))
            continue
        for half in [None] if recordings[state] > 1 else (0, 1):
            members[index, half].append((index, half))
    units = [Counter(states[index] for index, _ in unit) for unit in members.values()]
    folds: list[list[tuple[int, int | None]]] = [[] for _ in range(min(count, len(units)))]
    for unit, place in zip(members.values(), _assign_folds(units, len(folds)), strict=True):
        folds[place] += unit
    return Split(
        [sorted(fold) for fold in folds if fold],
        [state_name(state) for state in one_group if recordings[state] > 1],
        [state_name(state) for state in one_group if recordings[state] == 1],
    )
