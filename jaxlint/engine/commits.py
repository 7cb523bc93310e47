"""What a commit changes, as git tells it. Nothing here writes to the checkout or the index."""

from __future__ import annotations

import functools
import os
import subprocess
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from jaxlint.errors import JaxlintError
from jaxlint.shared.dependencies import whiteout_of

# A larger file counts as absent from the earlier commit, since each job carries all that differ.
LARGEST_RESTORED = 32 << 20
_LINK, _SUBMODULE = "120000", "160000"
# git sets these for a hook, and they would point a submodule at the outer repository.
_OF_THIS_REPOSITORY = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


class _Blob(NamedTuple):
    mode: str
    name: str
    size: int


class Repository:
    def __init__(self, top: Path, environment: Mapping[str, str]) -> None:
        self.top, self._environment = top, environment

    @classmethod
    def around(cls, folder: Path) -> Repository:
        top = cls(folder, os.environ).ask("rev-parse", "--show-toplevel")
        return cls(Path(top).resolve() if top else folder, os.environ)

    def parents(self) -> list[str]:
        """The commits that the change is made to. A first commit has none, and a merge has two."""
        start, end = (os.environ.get(f"PRE_COMMIT_{name}_REF") for name in ("FROM", "TO"))
        fork = start and end and self.ask("merge-base", "--end-of-options", start, end)
        names = [fork or start] if start else ["HEAD", "MERGE_HEAD"]
        return [found for name in names if (found := self._commit(name))]

    def commit_named(self, name: str) -> str:
        """Raises `JaxlintError`, with the likeliest cause, if there is none."""
        is_shallow = self.run("rev-parse", "--is-shallow-repository").strip() == b"true"
        if found := self._commit(name):
            return found
        cause = "" if self._commit("HEAD") else ": this repository has no commits"
        if self._commit(f"origin/{name}"):
            cause = f": did you mean `origin/{name}`?"
        elif is_shallow:
            cause = (
                ": this is a shallow clone, so fetch it first "
                "(in GitHub Actions, give `actions/checkout` a larger `fetch-depth`)"
            )
        raise JaxlintError(f"git knows no commit `{name}`{cause}")

    def _commit(self, name: str) -> str | None:
        return self.ask(
            "rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}"
        )

    def ask(self, *arguments: str) -> str | None:
        """None if git has no answer."""
        try:
            return os.fsdecode(self.run(*arguments)).removesuffix("\n")
        except JaxlintError:
            return None

    def run(self, *arguments: str, given: bytes = b"") -> bytes:
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        try:
            done = subprocess.run(
                command, cwd=self.top, env=self._environment, input=given, capture_output=True
            )
        except OSError as error:
            raise JaxlintError(f"cannot run git: {error.strerror}") from error
        if done.returncode:
            raise JaxlintError(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}")
        return done.stdout


class Change:
    """From one commit to the checkout, which under pre-commit holds what is being committed."""

    def __init__(self, repository: Repository, parent: str, passed: Collection[Path] = ()) -> None:
        """`passed` files count as added if the parent lacks them, even if they are not staged."""
        self._repository, top = repository, repository.top
        self._tree: dict[Path, _Blob] = {}
        for line in _lines(repository.run("ls-tree", "-rlz", "--full-tree", parent)):
            facts, _, name = line.partition("\t")
            mode, _, blob, size = facts.split()
            self._tree[top / name] = _Blob(mode, blob, int(size) if size.isdigit() else 0)
        # `git diff` would refresh the index.
        differing = ("diff-index", "-z", "--name-only", "--ignore-submodules=dirty", parent, "--")
        names = _lines(repository.run(*differing))
        self._paths = {top / name for name in names}
        self._paths.update(p for p in passed if p not in self._tree and p.is_relative_to(top))
        self._submodules = list(self._changed_submodules())

    def was_tracked(self, path: Path) -> bool:
        return path in self._tree

    def was_there(self, path: Path) -> bool:
        """Whether it was tracked, or lies in a submodule that was."""
        return any(map(self.was_tracked, (path, *path.parents))) and path not in self.added

    @functools.cached_property
    def added(self) -> set[Path]:
        here = {path for path in self._paths if path not in self._tree}
        return here.union(*(inner.added for inner in self._submodules))

    @functools.cached_property
    def deleted(self) -> set[Path]:
        here = {path for path in self._paths & self._tree.keys() if not os.path.lexists(path)}
        return here.union(*(inner.deleted for inner in self._submodules))

    @functools.cached_property
    def paths(self) -> set[Path]:
        return self._paths.union(*(inner.paths for inner in self._submodules))

    @property
    def never_passed(self) -> set[Path]:
        """pre-commit passes a hook only the regular files of this repository."""
        others = {path for path in self._paths if path.is_symlink() or path.is_dir()}
        return self.deleted.union(others, *(inner.paths for inner in self._submodules))

    @functools.cached_property
    def contents_before(self) -> dict[Path, bytes]:
        """For `Options.contents`, to show a run the parent's files."""
        before = dict(self._files_before())
        gone = (p for p in self._paths if p not in before and not p.is_dir())
        # A whiteout comes first, and makes the folder that a deleted file is put back in.
        hidden = {*gone, *(p for p in before if not p.is_file())}
        contents = {Path(whiteout_of(path)): b"" for path in sorted(hidden)} | before
        for inner in self._submodules:
            contents |= inner.contents_before
        return contents

    def _files_before(self) -> Iterator[tuple[Path, bytes]]:
        blobs = {path: self._tree[path] for path in sorted(self._paths & self._tree.keys())}
        blobs = {
            p: b for p, b in blobs.items() if b.mode != _SUBMODULE and b.size <= LARGEST_RESTORED
        }
        wanted = "".join(f"{blob.name}\n" for blob in blobs.values()).encode()
        output, end = self._repository.run("cat-file", "--batch", given=wanted), -1
        found = {}
        for path, blob in blobs.items():
            start = output.index(b"\n", end + 1) + 1
            found[path] = output[start : (end := start + blob.size)]
        for path, content in found.items():
            if blobs[path].mode != _LINK:
                yield path, content
            elif (target := (path.parent / os.fsdecode(content)).resolve()) in found:
                yield path, found[target]
            elif target.is_file() and target.stat().st_size <= LARGEST_RESTORED:
                yield path, target.read_bytes()

    def _changed_submodules(self) -> Iterator[Change]:
        environment = {k: v for k, v in os.environ.items() if k not in _OF_THIS_REPOSITORY}
        for path in self._paths & self._tree.keys():
            inner, blob = Repository(path, environment), self._tree[path]
            is_checked_out = blob.mode == _SUBMODULE and (path / ".git").exists()
            if is_checked_out and inner.ask("cat-file", "-t", blob.name):
                yield Change(inner, blob.name)


def _lines(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
