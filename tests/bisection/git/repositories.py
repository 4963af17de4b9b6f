"""Small real repositories."""

import os
import select
import subprocess

FAILS_IF_BAD = ("--", "sh", "-c", "echo noise; echo noise >&2; test ! -e bug")


def git(*arguments, stdin=None):
    done = subprocess.run(["git", *arguments], input=stdin, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def build(parents, bug=None, broken=(), extra=lambda name: {}):
    """A commit and a tag for each name. Each adds src/NAME, and the culprit's descendants hold the file bug.

    ``extra`` gives a commit's further files, which are executable, with their contents.
    """
    stream, ancestors = [], {}
    for mark, (name, some) in enumerate(parents.items(), 1):
        ancestors[name] = {name}.union(*(ancestors[parent] for parent in some))
        files = [f"src/{a}" for a in ancestors[name]] + ["bug"] * (bug in ancestors[name])
        subject = f"Add {name} \x1b[31m"
        stream += [f"commit refs/tags/{name}", f"committer A <a@example.com> {1_700_000_000 + mark} +0000"]
        stream += [f"data {len(subject)}", subject]
        stream += [f"{'merge' if i else 'from'} refs/tags/{parent}" for i, parent in enumerate(some)]
        stream += ["deleteall", *(f"M 644 inline {f}\ndata 0" for f in files + ["broken"] * (name in broken))]
        stream += [f"M 755 inline {f}\ndata {len(text)}\n{text}" for f, text in extra(name).items()]
    git("fast-import", "--quiet", stdin="\n".join(stream) + "\n")
    git("checkout", "-q", "-B", "main", name)
    return dict(zip(parents, git("rev-parse", *parents).split(), strict=True))


def line(size):
    return {f"c{i}": [f"c{i - 1}"] * (i > 0) for i in range(size + 1)}


MERGES = line(5) | {"t1": ["c1"], "t2": ["t1"], "t3": ["t2", "c3"], "merge": ["c5", "t3"], "tip": ["merge"]}


def commit(message="change", folder="."):
    git("-C", folder, "add", "-A")
    git("-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", message)
    return git("-C", folder, "rev-parse", "HEAD")


def sh(script, *arguments):
    return "--", "sh", "-c", script, *arguments


def listening(fifo):
    """Make a FIFO, and open it without waiting for a writer."""
    os.mkfifo(fifo)
    return open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)


def heard(fifo):
    """Wait for its next byte. That is empty once every process that held the other end has ended."""
    assert select.select([fifo], [], [], 120)[0]
    return fifo.read(1)
