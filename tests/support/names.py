"""Names that try to be something other than text, each with the way that gpuprof spells it."""

from support.simulated import ranks

AWKWARD = {
    b'say "hi", twice': 'say "hi", twice',
    b"back\\slash": "back\\slash",
    b"bell\x01": r"bell\x01",
    b"two\nlines\r": r"two\x0alines\x0d",
    b"bad\xff\xc3": r"bad\xff\xc3",
    b"</script>": "</script>",
    b"=HYPERLINK(A1)": "=HYPERLINK(A1)",
    b" @SUM(A1)": " @SUM(A1)",
    b"+x": "+x",
    b"-x": "-x",
    b"'); DROP TABLE ranks; --": "'); DROP TABLE ranks; --",
    b'"rank": 7 %s': '"rank": 7 %s',
    "größer".encode(): "größer",
}


def awkward_job():
    """A simulated rank with a kernel and a range of each name, on a host that has one too."""
    (rank,) = job = ranks(1)
    rank.host = '="host"'
    for at, name in enumerate(AWKWARD):
        rank.range(name, at, at + 1)
        rank.launching(at).kernel(name, at, at + 1)
    return job
