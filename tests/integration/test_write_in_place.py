"""`write` may take its input from the file that it replaces."""

from harness import Sbx, run


def test_a_large_file_is_filtered_in_place(sbx: Sbx):
    box = sbx.create()
    box.sh("head -c 40M /dev/zero > f")
    run("sh", "-c", '"$0" read "$1" f | tr "\\0" x | "$0" write "$1" f', sbx.program, box.id)
    assert box.sh("wc -c < f; tr -d x < f | wc -c").out.split() == [str(40 << 20), "0"]
