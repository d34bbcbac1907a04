"""The row for redaction. Were it not linear, long texts would cost more than short ones."""

from functools import partial

from harness.programs import GARTH, PROJECT
from harness.workspace import Workspace
from rounds import Effort, Sample, Samples, interleave

LONG, SHORT = 10_000_000, 10_000
# Each starts a match over and over, and most never finish one.
ADVERSARIAL = [b"a", b"password=", b"password is ", b'token="\\', b"eyJa.", b"sk-", b"a://a:",
               b"Bearer ", b"-----BEGIN ", b"API_KEY=x "]


def _repeated(piece: bytes, size: int) -> bytes:
    return (piece * (size // len(piece) + 1))[:size]


def measure(workspace: Workspace, effort: Effort) -> Samples:
    sources = sorted([*PROJECT.glob("src/**/*.cpp"), *PROJECT.glob("docs/*.md")])
    files = {kind: workspace.home / kind for kind in ("ordinary", "adversarial")}
    # The first line of a key, with no last line, would take all after it in one stride.
    ordinary = b"".join(path.read_bytes() for path in sources).replace(b"-----BEGIN", b"BEGIN")
    files["ordinary"].write_bytes(_repeated(ordinary, LONG * len(ADVERSARIAL)))
    files["adversarial"].write_bytes(b"".join(_repeated(piece, LONG) for piece in ADVERSARIAL))

    def in_texts_of(size: int) -> Sample:
        return {f"{kind} s": float(workspace.host(GARTH.with_name("redactor"), file, str(size),
                                                  timeout=300).stdout)
                for kind, file in files.items()}

    return interleave(effort, {"garth": partial(in_texts_of, LONG),
                               "10 kB texts": partial(in_texts_of, SHORT)})
