"""Reading a history from the real ``git`` program. Nothing here changes the repository."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bayes_gbs._jobs.bisection.history import MAX_COMMITS, History, check_size
from bayes_gbs._support.text import printable, quoted

#: Of the variables that git calls local to a repository, these carry the user's settings and name no place.
_SETTINGS = ("GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE")
FULL_ID = "[0-9a-f]{40}(?:[0-9a-f]{24})?"
_EVENTS = ("post-checkout", "post-index-change", "reference-transaction")
#: The user's hooks expect the user's work tree, and a file monitor would outlive ours. Hooks that are set in the
#: configuration do not heed ``core.hooksPath``.
QUIET = tuple(
    word
    for setting in (
        f"core.hooksPath={os.devnull}",
        "core.fsmonitor=false",
        *(f"hook.{event}.enabled=false" for event in _EVENTS),
    )
    for word in ("-c", setting)
)


class GitError(ValueError):
    """git ended with an error."""


class GitSaysNo(GitError):
    """git ended with status 1 and no word, which is how it says that it found nothing."""


def git(
    *arguments: str | Path, env: Mapping[str, str] | None = None, stdin: str = "", shielded: bool = False
) -> str:
    """What git prints.

    If ``shielded``, it runs in its own session, where Ctrl-C cannot cut its work in two. There it has no terminal
    on which to ask for a password, so that is not for anything that may make a partial clone fetch.
    """
    try:
        done = subprocess.run(
            ["git", *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            env=env,
            start_new_session=shielded,
        )
    except FileNotFoundError:
        raise ValueError("the program git was not found; install it, or put it on PATH") from None
    if done.returncode == 1 and not done.stderr:
        raise GitSaysNo("git: status 1")
    # A checkout that cannot write some of its files may say so and still exit with 0.
    if done.returncode or ("checkout" in arguments and re.search(b"(?m)^error:", done.stderr)):
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]
        cause = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[-1])
        # git indents the files that it means, and the command that it recommends.
        details = [line.strip() for line in lines if line.startswith("\t")][:3]
        joint = " " if cause.endswith(":") else "; git suggests: "
        raise GitError(printable(f"git: {cause}" + (joint + ", ".join(details) if details else "")))
    return os.fsdecode(done.stdout).removesuffix("\n")


def entries(output: str) -> list[str]:
    """What git printed under ``-z``."""
    return output.split("\0")[:-1]


class Range(NamedTuple):
    """The commits to search, by their full ids."""

    history: History
    goods: list[str]
    bad: str
    #: The good commit on which to try a command that might not start anywhere.
    base: str
    #: For each good commit that is no ancestor of the bad one, their merge base.
    merge_bases: dict[str, str]


class Repository:
    """The repository that git finds from the current folder."""

    def __init__(self) -> None:
        try:
            #: The folder that all its worktrees share.
            self.common = Path(git("rev-parse", "--git-common-dir")).resolve()
        except GitError as error:
            if "safe.directory" in str(error):
                raise
            raise ValueError(f"{error}; run this inside the repository to bisect, or give --list") from None
        #: The folder of the current worktree's own index and settings.
        self.git_dir = Path(git("rev-parse", "--absolute-git-dir"))
        inside = git("rev-parse", "--is-inside-work-tree") == "true"
        #: The root of the user's work tree, if the current folder is in one.
        self.top = Path(git("rev-parse", "--show-toplevel")).resolve() if inside else None
        self.is_partial = any(self.common.glob("objects/pack/*.promisor"))
        #: What HEAD stands for. While a search runs in place, that is the commit to which it will go back.
        self.head = "HEAD"
        local = set(git("rev-parse", "--local-env-vars").split()).difference(_SETTINGS)
        #: The environment without GIT_DIR, GIT_INDEX_FILE and the like, which would lead back to the user's tree.
        self.environment = {name: value for name, value in os.environ.items() if name not in local}

    def commit(self, revision: str) -> str:
        """The full id of a revision."""
        meant = re.sub(r"^(?:HEAD|@)(?=$|[~^])", self.head, revision)
        try:
            found = git("rev-parse", "--verify", "--end-of-options", meant)
            if not found.isalnum():  # ^REV passes as one revision.
                raise GitError("it is a range")
            return git("rev-parse", "--verify", f"{found}^{{commit}}")
        except GitError as error:
            deepen = ", or deepen this shallow clone with git fetch --unshallow" if self._cut_off() else ""
            raise ValueError(
                f"{quoted(revision)} names no commit in this repository ({error}); "
                f"give a branch, a tag or a commit id{deepen}"
            ) from None

    def commits(self, revisions: Iterable[str]) -> dict[str, str]:
        """The full ids of those of many texts that are revisions."""
        texts = [text for text in revisions if re.fullmatch(r"[\w./~^+-]+", text)]
        # A partial clone would try to fetch every full id that it lacks.
        found = {text: text.lower() for text in texts if re.fullmatch(FULL_ID, text.lower())}
        if asked := [text for text in texts if text not in found]:
            lines = "".join(f"{text}^{{commit}}\n" for text in asked)
            answers = git("cat-file", "--batch-check=%(objectname)", stdin=lines).split("\n")
            found |= {text: line for text, line in zip(asked, answers, strict=True) if " " not in line}
        return found

    def replacements(self) -> dict[str, str]:
        """What ``git replace`` puts in place of each commit's own tree, and under "" in place of any trees or files."""
        rows = re.findall(r"(\w+) \((\w+)\) -> (\w+)", git("replace", "--list", "--format=long"))
        if not rows:
            return {}
        commits = [old for old, kind, _ in rows if kind == "commit"]
        asking = "cat-file", "--batch-check=%(objectname)"
        lines = "".join(f"{commit}^{{tree}}\n" for commit in commits)
        now, own = (
            git(*option, *asking, stdin=lines).splitlines() for option in ([], ["--no-replace-objects"])
        )
        trees = {commit: tree for commit, tree, old in zip(commits, now, own, strict=True) if tree != old}
        return trees | {"": " ".join(old + new for old, kind, new in rows if kind in ("tree", "blob"))}

    def within(self, path: str, option: str) -> str:
        """A path from the current folder, as one from the root of the work tree."""
        place = Path(os.path.abspath(path))
        place = place.parent.resolve() / place.name
        if self.top is None or not place.is_relative_to(self.top):
            raise ValueError(f"{option} {quoted(path)} is outside the work tree; name a path inside it")
        if not place.exists():
            raise ValueError(
                f"{option} {quoted(path)} does not exist; paths are taken from the current folder"
            )
        return place.relative_to(self.top).as_posix()

    def subjects(self, commits: Sequence[str]) -> dict[str, str]:
        """The first line of each commit's message."""
        options = ("--no-walk", "--stdin", "--encoding=UTF-8", "--format=%H %s")
        lines = git("rev-list", *options, stdin="\n".join(commits) + "\n").split("\n") if commits else []
        return dict(line.partition(" ")[::2] for line in lines if not line.startswith("commit "))

    def between(self, good: Sequence[str], bad: str, *, first_parent: bool = False) -> Range:
        """The ancestors of ``bad`` that no good commit has, with the good commits from which they branch."""
        goods, tip = sorted({self.commit(revision) for revision in good}), self.commit(bad)
        bases = []
        for commit in goods:
            try:
                bases.append(git("merge-base", commit, tip))
            except GitSaysNo:
                raise ValueError(
                    f"the good commit {commit[:12]} shares no history with the bad one; "
                    "name an ancestor of the bad one, or deepen a shallow clone with git fetch --unshallow"
                ) from None
            if bases[-1] == tip:
                raise ValueError(
                    f"the bad commit {tip[:12]} is the good commit {commit[:12]} or older than it; "
                    "--good takes the older commit, on which the test failed less"
                )
        options = ["--parents", f"--max-count={MAX_COMMITS + 1}"]
        if first_parent:
            options.append("--first-parent")
        lines = git("rev-list", *options, tip, *(f"^{commit}" for commit in goods), "--").split("\n")
        check_size(len(lines) + 1)
        parents = {
            ids[0]: list(dict.fromkeys(ids[1 : 2 if first_parent else None]))  # A parent can be listed twice.
            for ids in map(str.split, reversed(lines))
        }
        roots = [commit for commit, its_parents in parents.items() if not its_parents]
        if cut := self._cut_off().intersection(roots):
            raise ValueError(
                f"this shallow clone lacks the parents of the suspect {min(cut)[:12]}; run git fetch --unshallow"
            )
        # An unrelated history that was merged in is suspect too, so its root must not pass for a good source.
        parents |= dict.fromkeys(roots, bases[:1])
        sources = {
            parent: list[str]()
            for its_parents in parents.values()
            for parent in its_parents
            if parent not in parents
        }
        merge_bases = {commit: base for commit, base in zip(goods, bases, strict=True) if commit != base}
        return Range(History(sources | parents), goods, tip, bases[0], merge_bases)

    def touching(self, span: Range, paths: Sequence[str]) -> set[str]:
        """The suspects that change any of the pathspecs.

        A merge counts for what differs from all its parents in the history that is searched.
        """
        history = span.history
        lines = [" ".join([commit, *history.parents_of(commit)]) for commit in history.suspects]
        options = ("--stdin", "-r", "-c", "--raw", "--no-renames")
        changed = git("diff-tree", *options, "--", *paths, stdin="\n".join(lines) + "\n").split("\n")
        pairs = zip(changed, changed[1:], strict=False)
        return {line for line, following in pairs if line in history.numbers and following.startswith(":")}

    def _cut_off(self) -> set[str]:
        """The commits whose parents a shallow clone lacks."""
        shallow = self.common / "shallow"
        return set(shallow.read_text().split()) if shallow.exists() else set()
