"""The settings that say how a table is read, and what each of its columns is."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ..errors import listing
from .cuts import HALF, Cut
from .options import Options, section
from .role_clashes import clashes

_Names = list[str]  # Within the class, `list` is a setting.
_Pairs = list[tuple[str, str]]
_who, _what = section("Who is compared"), section("What was decided")
_reads, _file = section("What the model reads"), section("Reading the table")
_words, like = section("Your words, for the findings"), section("Like with like")


@dataclass(frozen=True, eq=False, kw_only=True)
class TableOptions(Options):
    protected: tuple[str, ...] = _who("repeated", "COL", "Protected column. Repeat it to audit an intersection too.")
    reference: tuple[str, ...] = _who(
        "repeated", "GROUP", "Compare with this group; COL=GROUP names its column.", of_groups=True
    )
    bands: Mapping[str, tuple[float, ...]] = _who("bands", "COL=25,45", "Cut a numeric protected column.")
    merge: Mapping[str, Mapping[str, str]] = _who("merge", "COL OLD NEW", "Count group OLD as group NEW.")
    one_hot: Mapping[str, tuple[str, ...]] = _who(
        "sets", "NAME=A,B,C", "Columns of 0 and 1 that together are the protected attribute NAME."
    )
    group_probabilities: Mapping[str, tuple[str, ...]] = _who(
        "sets", "NAME=A,B,C", "Columns of each group's probability, for an attribute NAME that was not recorded."
    )
    known_groups: str | None = _who(
        "text", "COL", "With those: the groups of the people who gave one. --protected NAME sets it.", once=True
    )
    weight: str | None = _who("text", "COL", "Sampling weights.")
    frequency_weights: bool = _who("flag", None, "Each weight counts identical people.")

    prediction: str | None = _what("text", "COL", "The decision.")
    score: str | None = _what("text", "COL", "A score; at or above the threshold, if any, is positive.")
    threshold: float | None = _what("number", "T", "The threshold for the score.")
    low_is_positive: bool = _what("flag", None, "The score runs the other way: below the threshold is positive.")
    top: str | None = _what("text", "K", "In place of a threshold: the places taken, as 5 or 3%.", of_groups=True)
    rank: str | None = _what("text", "COL", "A position, 1 being the best.", of_groups=True, once=True)
    list: str | None = _what("text", "COL", "The job or query within which rows compete.", of_groups=True, once=True)
    shown: str | None = _what("text", "COL", "The order in which the model saw a list's rows.", once=True)
    stage: str | None = _what("text", "COL", "The furthest stage that each person reached.", once=True)
    stages: tuple[str, ...] = _what(
        "list", "A,B,C", "The stages in order: values of the stage, or else a column for each.", of_groups=True
    )
    status: str | None = _what("text", "COL", "With stages: says who withdrew or is still waiting.", once=True)
    selected: str | None = _what("text", "COL", "In a table of counts: how many got the decision.", once=True)
    total: str | None = _what("text", "COL", "In a table of counts: how many there were in all.", once=True)
    amount: str | None = _what(
        "text", "COL", "Pay, a price or the like, in place of a decision.", of_groups=True, once=True
    )
    label: str | None = _what("text", "COL", "The true outcome, or the true amount.")
    label_threshold: float | None = _what("number", "T", "For a label that is a share: true at or above this.")
    positive: str | tuple[str, ...] | None = _what(
        "some", "VALUE", "The positive class; 1, true and yes are understood. Repeat it to count several as one."
    )
    adverse: bool = _what("flag", None, "The positive class, or a higher amount, harms the person.")
    favourable: bool = _what("flag", None, "The positive class helps the person, whatever its column is called.")

    unit: str | None = like("text", "COL", "An id: rows that share it are one person, site or matched set.", once=True)
    widen_only: bool = like("flag", None, "Let the unit widen the groups' intervals, and never narrow one.")
    no_unit: bool = like("flag", None, "Take the rows as independent, even if an id repeats.")
    segment: str | None = like(
        "text", "COL", "Also audit within each job family, product or site.", of_groups=True, once=True
    )
    time: str | None = like("text", "COL", "Also audit within each period of these dates.", of_groups=True, once=True)
    date_order: str | None = like(("day", "month", "year"), None, "Which comes first in a date such as 03/04/2026.")
    challenger: str | None = like("text", "COL", "A second model's decisions or scores.", of_groups=True, once=True)

    call_rows: str | None = _words("text", "WORDS", "What the rows are: defendants.")
    call_decision: str | None = _words("text", "WORDS", "The positive decision, to follow 'were': rated high risk.")
    call_outcome: str | None = _words("text", "WORDS", "The positive true outcome, to follow 'who': reoffended.")
    call_other_outcome: str | None = _words("text", "WORDS", "The other true outcome: did not reoffend.")

    text: str | None = _reads("text", "COL", "The model's input: a text column.")
    features: tuple[str, ...] = _reads("list", "A,B,C", "The model's input: feature columns.", columns=True)
    categorical: tuple[str, ...] = _reads("list", "A,B", "Columns whose numbers are codes for categories.")
    vectors: Any = _reads("object", "FILE.npy", "The model's input: one vector for each row.")
    split: str | None = _reads("text", "COL", "A column of train, validation and test.")
    twin_text: str | None = _reads("text", "COL", "A real edit of the text; may be blank.", of_groups=True)
    twin_group: str | None = _reads("text", "COL", "The group that the twin was edited to.")
    rule_twins: bool = _reads("flag", None, "Make twins by swapping English pronouns and titles.", of_groups=True)
    edited: Any = _reads("object", "FILE", "Twins from a worksheet that is filled in.", of_groups=True, outside=True)

    exclude: tuple[str, ...] = _file("repeated", "COL=VALUE", "Leave out the rows that have this value.")
    missing: tuple[str, ...] = _file("repeated", "[COL=]VALUE", "A value that means 'not known', beside blank and '?'.")
    not_missing: tuple[str, ...] = _file("repeated", "[COL=]VALUE", "A real value that looks like 'not known'.")
    blank: str | None = _file(
        ("no", "yes", "unknown"), None, "What a blank means among ticks, ranks, stages or statuses."
    )
    sheet: str | None = _file("text", "NAME", "The sheet of a workbook.")
    encoding: str | None = _file("text", "NAME", "The file's encoding, if not UTF-8, UTF-16 or Windows-1252.")
    decimal: str | None = _file(("point", "comma"), None, "The decimal mark, where the numbers leave it open.")
    seed: int = _file("integer", "N", "The seed of every random choice.", 0)
    cluster: str | None = _file("text", "ADDRESS", "A Dask scheduler that does the counting, encoding and moments.")

    @classmethod
    def typed(cls, **values: Any) -> Self:
        """An attribute of several columns is protected, and a column of counts is that of the decisions."""
        settings = super().typed(**values)
        given = set(map(str.casefold, settings.protected))
        protected = (*settings.protected, *(name for name in settings.column_sets if name.casefold() not in given))
        top = None if settings.top is None else str(Cut.of(settings.top))
        return replace(settings, protected=protected, top=top, prediction=settings.prediction or settings.selected)

    def chosen(self) -> dict[str, Any]:
        chosen = {
            name: value for name, value in super().chosen().items() if (name, value) != ("prediction", self.selected)
        }
        if self.group_probabilities and not self.known_groups:
            # Named as protected, it would be looked for as a column.
            recorded = tuple(name for name in chosen.pop("protected", ()) if name not in self.group_probabilities)
            return ({"protected": recorded} if recorded else {}) | chosen
        return chosen

    def portable(self) -> dict[str, Any]:
        chosen = self.chosen()
        return {name: chosen[name] if name == "protected" else value for name, value in super().portable().items()}

    @property
    def column_sets(self) -> dict[str, tuple[str, ...]]:
        """The attributes that are given as several columns."""
        return {**self.one_hot, **self.group_probabilities}

    @property
    def optional_column(self) -> str | None:
        """The column of known groups, if it was only implied by the attribute's name."""
        is_implied = (self.known_groups or "").casefold() in map(str.casefold, self.group_probabilities)
        return self.known_groups if is_implied else None

    @property
    def columns(self) -> _Names:
        members = {name.casefold(): columns for name, columns in self.column_sets.items()}
        columns = [column for name in super().columns for column in members.get(name.casefold(), [name])]
        columns += [*filter(None, [self.known_groups]), *(() if self.stage else self.stages)]
        return list(dict.fromkeys([*columns, *(column for column, _ in self.exclusions)]))

    @property
    def exclusions(self) -> _Pairs:
        """The column and the value of each."""
        parts = (entry.partition("=") for entry in self.exclude)
        return [(column.strip(), value.strip()) for column, _, value in parts]

    def columns_of(self, attribute: str) -> _Names:
        """The table's columns for an attribute, which may be several."""
        return list(self.column_sets.get(attribute, [attribute]))

    @property
    def protected_columns(self) -> _Names:
        return [column for name in self.protected for column in self.columns_of(name)]

    @property
    def positives(self) -> tuple[str, ...]:
        return (self.positive,) if isinstance(self.positive, str) else self.positive or ()

    @property
    def sole_positive(self) -> str | None:
        return self.positive if isinstance(self.positive, str) else None

    @property
    def high_harms(self) -> bool:
        """Whether a higher score or amount harms the person."""
        return self.adverse != self.low_is_positive

    @property
    def positive_side(self) -> str:
        """The positive side of the threshold in words, such as "at 5 or above"."""
        return f"below {self.threshold:g}" if self.low_is_positive else f"at {self.threshold:g} or above"

    @property
    def is_prompted(self) -> bool:
        """Whether a language model decides. The settings of models extend this, and the next three."""
        return False

    @property
    def is_ranked_by_prompt(self) -> bool:
        """Whether a language model has ranked the texts, and its ranks are now columns of the table."""
        return False

    @property
    def chance(self) -> str:
        """What a model's number from 0 to 1 is called."""
        return "chance"

    def answer_given(self, class_: str, is_positive: bool) -> str | None:
        """What follows those to whom a language model gave this class, as in "were given a yes"."""
        return None

    @property
    def is_ranked(self) -> bool:
        """Whether the decision is a place at the top of a ranking."""
        return bool(self.top or self.rank or self.list)

    @property
    def cut(self) -> Cut:
        return Cut.of(self.top) if self.top else HALF

    @property
    def takes_input(self) -> bool:
        """Whether a model's input can be given, to learn why a gap arises."""
        return not (self.is_ranked or self.stages or self.group_probabilities)

    @property
    def has_input(self) -> bool:
        return bool(self.text or self.features) or self.vectors is not None

    @property
    def has_decisions(self) -> bool:
        """Whether the rows come with decisions. If not, they are those of a model that is run here on vectors."""
        return self.records_decisions

    @property
    def records_decisions(self) -> bool:
        return bool(self.prediction or self.score or self.amount or self.rank or self.stages)

    @property
    def is_continuous(self) -> bool:
        """Whether what is audited is an amount, or a score that no threshold turns into decisions."""
        return bool(self.amount) or (
            bool(self.score) and not (self.prediction or self.is_ranked) and self.threshold is None
        )

    @property
    def takes_threshold(self) -> bool:
        return bool(self.score) and not (self.prediction or self.is_ranked)

    @property
    def held_whole(self) -> _Names:
        """What is asked for that holds its columns in memory, however large the file. An analysis extends this."""
        asked = {"units": self.unit, "exclusions": self.exclude, "rankings": self.is_ranked, "stages": self.stages}
        return [name for name, is_asked in (asked | {"probabilities": self.group_probabilities}).items() if is_asked]

    @property
    def seeks_unit(self) -> bool:
        """Whether an id that repeats may be taken as the unit."""
        return not (self.unit or self.no_unit or self.selected)

    @property
    def has_twins(self) -> bool:
        return bool(self.twin_text or self.rule_twins) or self.edited is not None

    @property
    def has_sampling_weights(self) -> bool:
        """Whether there are weights that are not counts of people."""
        return bool(self.weight) and not self.frequency_weights

    def faults(self) -> Iterator[str]:
        yield from clashes(self)
        if not (self.protected or self.marked("alone")):
            yield "No protected column is chosen. Name the column that holds the groups (--protected)."
        if not self.protected and (asked := self.marked("of_groups")):
            yield (
                f"What is asked for with {listing(asked)} is about a protected column. "
                "Name one (--protected), or leave that out."
            )
        if bool(self.text) + bool(self.features) + (self.vectors is not None) > 1:
            yield "The model has one input. Give only one of text, features and vectors."
        yield from self._faults_of_counts()
        yield from self._faults_of_decisions()
        yield from self._faults_of_one_hot()
        if self.has_twins and not self.text:
            yield "Twins are edits of a text. Name the text column."
        if bool(self.twin_text) + self.rule_twins + (self.edited is not None) > 1:
            yield "Choose either a column of twins, rule-made twins or a worksheet."
        if self.twin_group and not self.twin_text:
            yield "A twin group needs the column of twin texts (--twin-text)."
        if self.call_other_outcome and not self.call_outcome:
            yield "Words for the other true outcome need words for the positive one (--call-outcome)."
        for words in (self.call_rows, self.call_decision, self.call_outcome, self.call_other_outcome, *self.positives):
            if re.search("[\ud800-\udfff]", words or ""):
                yield f"{words!r} is not valid Unicode. Check the terminal's encoding, or give it in a config file."
        if contested := [value for value in self.not_missing if _plain(value) in map(_plain, self.missing)]:
            yield f"{listing(contested)} cannot be both missing and real. Leave out one (--missing or --not-missing)."
        if bare := [entry for entry in self.exclude if entry.find("=") < 1]:
            yield f"{listing(bare)} names no column. Write it as in status=Withdrawn (--exclude)."
        if self.adverse and self.favourable:
            yield "The outcome cannot both harm and help the person. Leave out one (--adverse or --favourable)."
        if self.unit and self.no_unit:
            yield "Rows cannot both share a unit and be independent. Leave out one (--unit or --no-unit)."
        if self.widen_only and not self.unit:
            yield "Only a unit can widen the intervals. Name its column (--unit), or leave that out (--widen-only)."
        if self.frequency_weights and not self.weight:
            yield "Frequency weights need the weight column (--weight)."
        if not 0 <= self.seed < 2**32:
            yield "The seed must be a whole number from 0 to 4,294,967,295."
        for role, names in {
            "a protected column": self.protected_columns,
            "the model's input": (self.text, *self.features),
        }.items():
            if both := {self.label, self.prediction}.intersection(names) - {None}:
                yield f"{listing(both)} cannot be both {role} and an outcome. Give it one of those roles."
        comparing = {"unit": self.unit, "segment": self.segment, "time": self.time}
        for role, name in comparing.items():
            if name and name in (*self.protected, self.prediction, self.score, self.amount):
                yield f"'{name}' cannot be the {role} and also what is compared. Choose another column (--{role})."
        if self.time and self.time == self.segment:
            yield f"'{self.time}' cannot be both the segment and the time. Give it one of those roles."

    def _faults_of_counts(self) -> Iterator[str]:
        if bool(self.selected) != bool(self.total) or (self.selected and self.selected == self.total):
            yield "A table of counts needs two columns: those with the decision, and everyone (--selected and --total)."
        of_persons = {"prediction", "score", "amount", "challenger", "text", "features", "vectors", "frequency_weights"}
        if self.selected and (clash := [name for name in self.chosen() if name in of_persons]):
            yield f"A table of counts has no single persons, so {listing(clash)} cannot go with it. Leave that out."

    def _faults_of_one_hot(self) -> Iterator[str]:
        others = replace(self, protected=(), one_hot={}).columns
        for name, members in self.one_hot.items():
            if not name or len(set(map(str.casefold, members))) < 2:
                yield "A one-hot attribute has a name and two columns or more, as in race=black,white (--one-hot)."
            if name in (*members, *self.bands, *others):
                yield f"'{name}' is a column with another role. Give the one-hot attribute another name (--one-hot)."

    def _faults_of_decisions(self) -> Iterator[str]:
        if self.label and self.label in (self.prediction, self.score):
            yield (
                f"'{self.label}' cannot be both the model's output and the true outcome: the model would seem perfect. "
                "Name the column of what really happened, or leave the true outcome out (--label)."
            )
        if self.label_threshold is not None and not self.label:
            yield "A threshold for the label needs the label's column (--label)."
        if self.low_is_positive and not self.score:
            yield "Only a column of scores can run the other way. Name it (--score), or leave that out."
        if self.amount:
            others = {"prediction", "score", "threshold", "positive", "challenger", "call_decision", "call_outcome"}
            others |= {"label_threshold"}
            if clash := [name for name in self.chosen() if name in others | {"text", "features", "vectors"}]:
                yield (
                    f"An amount is audited in place of decisions, and {listing(clash)} cannot go with it. "
                    "Leave out one or the other (--amount)."
                )
            if self.amount in (*self.protected, self.label):
                yield f"'{self.amount}' cannot be the amount and also the true amount or a protected column."
        elif self.is_continuous and (self.has_input or self.challenger or not self.protected):
            yield (
                f"The score '{self.score}' needs a threshold (--threshold) for a model's input or a challenger: a "
                "score at or above it is positive. Without those, it can be audited as it is."
            )
        if self.threshold is not None and not (self.takes_threshold or self.challenger):
            yield "A threshold turns a score into decisions. Give it with a score column and no prediction column."
        if self.challenger and self.challenger in (self.prediction or self.score, self.rank, *self.protected):
            yield f"'{self.challenger}' is audited already. Name the other model's column (--challenger)."


def _plain(value: str) -> str:
    """One spelling for -999 and -999.0. `fold` would load pandas, which the command's help must not wait for."""
    return re.sub(r"\.0+$", "", value.strip().casefold())
