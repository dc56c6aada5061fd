"""Rank candidates by taking away, again and again, the one that saves the fewest tokens."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection

from tokgraft.learn.splitters import Splitter


def rank(
    uses: dict[str, float], splitter: Splitter, savings: dict[str, float], pinned: Collection[str]
) -> tuple[list[tuple[str, float]], int]:
    """Return the candidates, best first, each with its uses where it is the last; and how many can't be left out.

    `savings` gives the tokens that one use of a missing character saves. Such a character stays as long as a
    longer candidate holds it. A candidate's uses pass to its parts when it goes, so every prefix of the result
    is a working vocabulary, ranked as it would be by itself.
    """
    uses, shared = dict(uses), _shared(uses, splitter)
    holders = Counter(symbol for code in uses if len(code) > 1 for symbol in code if symbol in savings)
    waiting: dict[str, list[str]] = defaultdict(list)
    queue = [(0.0 if len(code) == 1 else count, code) for code, count in uses.items() if code not in pinned]
    queue = [entry for entry in queue if not holders[entry[1]]]
    heapq.heapify(queue)
    removed: list[tuple[str, float]] = []
    while queue:
        estimate, code = heapq.heappop(queue)
        parts = splitter.parts(code) if len(code) > 1 else []
        loss = max(uses[code], shared.get(code, 0)) * (len(parts) - 1 if parts else savings[code])
        if loss > estimate:
            heapq.heappush(queue, (loss, code))
            continue
        if parts and (user := splitter.remove(code)):
            waiting[user].append(code)
            continue
        count = uses.pop(code)
        if loss or removed:
            removed.append((code, count))
        for part in parts:
            if part in uses:
                uses[part] += count
        freed = waiting.pop(code, [])
        for symbol in code if parts else ():
            if symbol in savings:
                holders[symbol] -= 1
                if not holders[symbol] and symbol not in pinned:
                    freed.append(symbol)
        for each in freed:
            heapq.heappush(queue, (0.0, each))
    required = sorted(uses.items(), key=lambda entry: (len(entry[0]), -entry[1], entry[0]))
    return required + removed[::-1], len(required)


def _shared(uses: dict[str, float], splitter: Splitter) -> dict[str, float]:
    """The uses that each candidate stands to gain as longer ones go, which it must not be removed before.

    The part of one longer candidate is spare. A part of many may get the uses of all but the greatest; half of
    those count, since whether it does depends on the size.
    """
    total, greatest = dict(uses), dict.fromkeys(uses, 0.0)
    for code in sorted(uses, key=len, reverse=True):
        for part in splitter.parts(code) if len(code) > 1 else ():
            if part in total:
                total[part] += total[code]
                greatest[part] = max(greatest[part], total[code])
    return {code: (total[code] - greatest[code]) / 2 for code in uses}
