"""Decides from a regular expression alone whether `re` can spend more than linear time on it.

The pattern becomes an automaton, and a search adds a loop in front, which skips any character.
Backtracking is slow when it comes to one state at one position in many ways and fails each time.
That takes two loops and a word which goes round the first, leads from the first to the second, and
goes round the second (Weber and Seidl, 1991). Whatever is not modelled exactly counts against the
pattern, so a fast pattern may be refused, but a slow one is not passed.
"""

import math
import re
from collections import defaultdict, deque
from functools import cache
from itertools import count
from re import _compiler, _parser
from re import _constants as op

MAX_VISITS = 20_000
"""How many times bounded repeats may bring a search back to one state at one position."""
UNROLLED = 4
EDGE = ""
"""Stands for the character before the start of a text, and after its end."""
ACCEPT, DEAD_END = -1, -2
NO, MAYBE, YES = range(3)
ONE_CHARACTER = (op.LITERAL, op.NOT_LITERAL, op.IN, op.ANY)
# After ASCII: a letter, a digit, a space, a symbol, and the letters that fold to ASCII ones.
CHARACTERS = [*map(chr, [*range(97, 128), *range(97)]), *"é中٣\u2003€\u017f\u212a\u0131\u0130"]


def slow_text(pattern, flags=0, method="search"):
    """What to repeat to make this method of the pattern slow, or None if it takes linear time."""
    automaton = Automaton(_parser.parse(pattern, flags), method)
    return Ambiguity(automaton).slow_text() if automaton.bounds else None


class Automaton:
    """A state either reads a character or has free moves, some of them guarded by an assertion."""

    def __init__(self, tree, method):
        self.reads, self.moves = {}, defaultdict(list)
        self.bounds = {}
        """For each state that reads inside a loop, how often it can be come to."""
        self.tests, self.context_tests = {}, {}
        self.characters = list(CHARACTERS)
        self.numbers = count()
        self.skip = None
        self.group_widths = tree.state.groupwidths
        flags = tree.state.flags
        end = self.guarded(self.anchor(op.AT_END_STRING, flags), ACCEPT)
        self.start = self.sequence(tree, flags, end if method == "fullmatch" else ACCEPT, 1)
        if self.bounds and method not in ("match", "fullmatch"):
            self.start = self.either(self.start)
            self.skip = self.sequence([(op.ANY, None)], re.DOTALL, self.start, math.inf)
            self.moves[self.start].append((maybe, self.skip))

    def sequence(self, nodes, flags, then, bound):
        for node in reversed(list(nodes)):
            then = self.node(*node, flags, then, bound)
        return then

    def node(self, kind, value, flags, then, bound):
        if kind in ONE_CHARACTER:
            state = next(self.numbers)
            self.reads[state] = (self.test((kind, value), flags), then)
            if bound > 1:
                self.bounds[state] = bound
            return state
        match kind:
            case op.SUBPATTERN:
                _, added, removed, body = value
                return self.sequence(body, (flags | added) & ~removed, then, bound)
            case op.BRANCH:
                return self.either(*(self.sequence(way, flags, then, bound) for way in value[1]))
            case op.MAX_REPEAT | op.MIN_REPEAT:
                return self.repeat(*value, flags, then, bound)
            # These two give up ways to match, so entering them promises nothing.
            case op.POSSESSIVE_REPEAT:
                return self.repeat(*value, flags, self.after_atomic(then), bound)
            case op.ATOMIC_GROUP:
                return self.sequence(value, flags, self.after_atomic(then), bound)
            case op.GROUPREF if self.group_widths[value][1] < MAX_VISITS:
                anything = [(op.ANY, None)]
                width = self.group_widths[value]
                return self.repeat(*width, anything, re.DOTALL, self.guarded(maybe, then), bound)
            case op.AT:
                return self.guarded(self.anchor(value, flags), then)
            case op.ASSERT | op.ASSERT_NOT:
                return self.lookaround(kind is op.ASSERT, *value, flags, then, bound)
        raise NotImplementedError(f"The time that {kind} takes cannot be bounded.")

    def after_atomic(self, then):
        return then if then == ACCEPT else self.guarded(maybe, then)

    def repeat(self, least, most, body, flags, then, bound):
        most = math.inf if most is op.MAXREPEAT else most
        if least > UNROLLED and not _is_one_character(body):
            # Written out, its copies would hide that they can share a text in many ways.
            least, most, then = 1, max(most, UNROLLED + 2), self.guarded(maybe, then)
        if most - least <= UNROLLED:
            state = then
            for _ in range(most - least):
                state = self.either(self.sequence(body, flags, state, bound), then)
        else:
            again = self.either(then)
            state = self.sequence(body, flags, again, bound * most)
            self.moves[again].append((None if most == math.inf else maybe, state))
            state, least = (state, least - 1) if least else (self.either(state, then), 0)
        for _ in range(least):
            state = self.sequence(body, flags, state, bound)
        return state

    def lookaround(self, wanted, direction, body, flags, then, bound):
        if _is_one_character(body):
            test = self.test(body[0], flags, on_context=direction < 0)
            return self.guarded(
                lambda before, after: YES * (test(before if direction < 0 else after) == wanted),
                then,
            )
        onward = self.guarded(maybe, then)
        if direction < 0:
            # It has a fixed width, unless it looks ahead again.
            if "ASSERT" in repr(body):
                raise NotImplementedError("An assertion inside a lookbehind cannot be bounded.")
            return onward
        return self.either(onward, self.sequence(body, flags, DEAD_END, bound))

    def anchor(self, kind, flags):
        word = self.test((op.IN, [(op.CATEGORY, op.CATEGORY_WORD)]), flags, on_context=True)
        newline = self.test((op.LITERAL, ord("\n")), flags, on_context=True)
        by_line = bool(flags & re.MULTILINE)
        return {
            op.AT_BEGINNING_STRING: lambda before, _: YES * (before == EDGE),
            op.AT_BEGINNING: lambda before, _: YES * (before == EDGE or by_line & newline(before)),
            op.AT_END_STRING: lambda _, after: YES * (after == EDGE),
            op.AT_END: lambda _, after: (
                YES if after == EDGE else newline(after) * (YES if by_line else MAYBE)
            ),
            op.AT_BOUNDARY: lambda before, after: YES * (word(before) != word(after)),
            op.AT_NON_BOUNDARY: lambda before, after: YES * (word(before) == word(after)),
        }[kind]

    def test(self, node, flags, on_context=False):
        """Whether a character fits this node, as `re` itself judges it."""
        key = (repr(node), flags)
        if key not in self.tests:
            fits = _compiler.compile(_parser.SubPattern(_parser.State(), [node]), flags).match
            self.tests[key] = cache(lambda character: bool(fits(character)))
            for point in map(int, re.findall(r"\d+", key[0])):
                self.characters += map(chr, range(max(point - 1, 0), min(point + 2, 0x110000)))
        if on_context:
            self.context_tests[key] = self.tests[key]
        return self.tests[key]

    def either(self, *states):
        state = next(self.numbers)
        self.moves[state] = [(None, target) for target in states]
        return state

    def guarded(self, guard, then):
        state = next(self.numbers)
        self.moves[state] = [(guard, then)]
        return state


def _is_one_character(nodes):
    return len(nodes) == 1 and nodes[0][0] in ONE_CHARACTER


def maybe(before, after):
    return MAYBE


class Ambiguity:
    """Here a state is one that has just read a character, and `before` is that character's kind."""

    def __init__(self, automaton):
        self.automaton = automaton
        characters = list(dict.fromkeys(automaton.characters))
        self.alphabet = list(dict.fromkeys(_kinds(characters, automaton.tests).values()))
        self.kind = _kinds(self.alphabet, automaton.context_tests)
        self.ways = cache(self._ways)
        self.following = cache(self._following)
        self.failing = cache(self._failing)
        self.unsure = self._unsure()

    def slow_text(self):
        bounds, skip = self.automaton.bounds, self.automaton.skip
        loops = [(state, before) for state, before in self._places() if state in bounds]
        feeders = defaultdict(dict)
        for second, before in loops:
            if second != skip and self._goes_round(second, before):
                if doubled := self._doubled_step(second, before):
                    return doubled
                for first in (state for state, kind in loops if kind == before):
                    if first != second and (word := self._pump(first, second, before)):
                        feeders[second][first] = word

        def visits(state, path):
            if state in path:
                return math.inf
            each = (
                visits(first, {*path, state}) * min(bounds[first], bounds[state])
                for first in feeders.get(state, ())
            )
            return max(each, default=1)

        slow = (words for state, words in feeders.items() if visits(state, ()) > MAX_VISITS)
        return next((next(iter(words.values())) for words in slow), None)

    def _places(self):
        return [
            (state, before)
            for state, (test, _) in self.automaton.reads.items()
            for before in dict.fromkeys(self.kind[c] for c in self.alphabet if test(c))
        ]

    def _ways(self, state):
        """Each path of free moves from this state, as its guards and where it ends."""
        found, moves = [], self.automaton.moves
        paths = [(self.automaton.reads[state][1], (), ())]
        while paths:
            at, guards, taken = paths.pop()
            if at not in moves:
                found.append((guards, at))
                continue
            for guard, target in moves[at]:
                if (at, target) not in taken:
                    further = (*guards, guard) if guard else guards
                    paths.append((target, further, (*taken, (at, target))))
        return found

    def _following(self, state, before, after):
        """Where the character `after` can lead, and whether it certainly can."""
        reads, found = self.automaton.reads, []
        for guards, target in self.ways(state):
            if target != ACCEPT and not (target in reads and reads[target][0](after)):
                continue
            if verdict := min((guard(before, after) for guard in guards), default=YES):
                found.append((target, verdict == YES))
        return found

    def _succeeds(self, state, before, after, unsure):
        return any(
            certain and (target == ACCEPT or (target, self.kind[after]) not in unsure)
            for target, certain in self.following(state, before, after)
        )

    def _unsure(self):
        """The places from which some rest of the text makes the match fail."""
        places, unsure, size = self._places(), set(), -1
        while size < len(unsure):
            size = len(unsure)
            for place in places:
                if not all(self._succeeds(*place, c, unsure) for c in (EDGE, *self.alphabet)):
                    unsure.add(place)
        return unsure

    def _next(self, state, before, after):
        return [target for target, _ in self.following(state, before, after) if target != ACCEPT]

    def _failing(self, state, before, after):
        """The steps that can lie on a path which fails. Only those are ever taken again."""
        if self._succeeds(state, before, after, self.unsure):
            return []
        return [t for t in self._next(state, before, after) if t in self.automaton.bounds]

    def _word(self, start, goal, before, steps):
        """The shortest word on which `steps` leads from the states `start` to the states `goal`."""
        queue, seen = deque([(start, before, "")]), set()
        while queue:
            states, previous, word = queue.popleft()
            for character in self.alphabet:
                for reached in steps(states, previous, character):
                    place = (reached, self.kind[character])
                    if place == (goal, before):
                        return word + character
                    if place not in seen:
                        seen.add(place)
                        queue.append((*place, word + character))
        return None

    def _goes_round(self, state, before):
        return self._word(state, state, before, self.failing)

    def _doubled_step(self, state, before):
        """A way round a loop with a step that can be taken twice over, as in `(a+)+`."""

        def steps(at, previous, character):
            targets = self.failing(at[0], previous, character)
            return ((target, at[1] or targets.count(target) > 1) for target in targets)

        return self._word((state, False), (state, True), before, steps)

    def _pump(self, first, second, before):
        def steps(states, previous, character):
            return (
                (one, between, other)
                for other in self.failing(states[2], previous, character)
                for one in self._next(states[0], previous, character)
                if one == first or (first != self.automaton.skip and one in self.automaton.bounds)
                for between in self._next(states[1], previous, character)
            )

        return self._word((first, first, second), (first, second, second), before, steps)


def _kinds(characters, tests):
    """For each character, the first one that these tests cannot tell from it."""
    firsts = {}
    return {
        character: firsts.setdefault(tuple(test(character) for test in tests.values()), character)
        for character in characters
    }
