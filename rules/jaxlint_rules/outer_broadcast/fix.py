from collections.abc import Iterator

from jaxlint.edits import Choices, Subject, axes


def propose(subject: Subject) -> Iterator[Choices]:
    yield from axes.ways_to_align(subject)
