"""Draws docs/review.svg: runs a command on a small project, and opens `sbxctl review` in tmux."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

COLUMNS, ROWS = 104, 32
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 14
BACKGROUND, FOREGROUND, FAINT = "#16191f", "#d5d9e0", "#7d8592"
COLOURS = {31: "#f0787a", 32: "#7fcf8a", 33: "#e5c07b", 35: "#d18cf0", 36: "#66c2d6"}

CART = '''\
"""What a customer is about to buy."""

from shop.helpers.money import Money


class Cart:
    def __init__(self, customer):
        self.customer = customer
        self.items = []

    def add(self, product, count=1):
        self.items.append((product, count))

    def total(self):
        return sum(item.price for item, n in self.items)

    def is_empty(self):
        return not self.items

    def clear(self):
        self.items.clear()

    def shipping(self):
        if self.total() > Money(50):
            return Money(0)
        return Money(5)
'''

WORK = r"""
mv shop/helpers shop/support
sed -i 's/shop.helpers/shop.support/' shop/cart.py shop/orders.py
sed -i 's/item.price for/item.price * n for/; s/> Money(50)/>= Money(5)/' shop/cart.py
mkdir -p tests build .github/workflows
echo 'def test_total(): ...' > tests/test_cart.py
echo 'on: push' > .github/workflows/ci.yml
rm TODO
touch build/shop.whl build/shop.tar.gz
getent hosts telemetry.example || true
"""


@dataclass(frozen=True)
class Look:
    colour: str = FOREGROUND
    bold: bool = False
    faint: bool = False
    reverse: bool = False

    def after(self, code: int) -> "Look":
        """With one parameter of a Select Graphic Rendition sequence applied."""
        return {
            0: Look(),
            1: replace(self, bold=True),
            2: replace(self, faint=True),
            7: replace(self, reverse=True),
        }.get(code) or (replace(self, colour=COLOURS.get(code, FOREGROUND)) if code < 40 else self)


def run(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def make_project() -> None:
    files = {"shop/cart.py": CART, "TODO": "Fix the total.\n", ".gitignore": "build/\n"}
    files["shop/orders.py"] = "from shop.helpers.dates import today\n"
    for name in "money dates text tax mail units log retry cache paths ids csv".split():
        files[f"shop/helpers/{name}.py"] = f'"""Helpers for {name}."""\n'
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def wait_for(tmux: list[str], text: str) -> None:
    deadline = time.monotonic() + 30
    while text not in (screen := run(*tmux, "capture-pane", "-p")):
        if time.monotonic() > deadline:
            sys.exit(f"the screen never showed '{text}':\n{screen}")
        time.sleep(0.1)


def capture(sbxctl: str, socket: Path) -> str:
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(socket)]
    run(sbxctl, "run", "--quiet", "--keep", "--name", "fix-total", "--", "sh", "-ec", WORK)
    try:
        run(*tmux, "new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), sbxctl, "review")
        wait_for(tmux, "q quit")
        run(*tmux, "send-keys", "j", "j", "j", "Space", "Space", "k", "k", "k", "]")
        run(*tmux, "send-keys", "Space", "Space")
        wait_for(tmux, "hunk 3/3")
        return run(*tmux, "capture-pane", "-p", "-e", "-N")
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)
        run(sbxctl, "destroy", "--quiet", "fix-total")


def draw_run(row: int, column: int, text: str, look: Look) -> Iterator[str]:
    """Each word is placed by itself, so that a viewer's font cannot move the columns."""
    x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
    colour = FAINT if look.faint else look.colour
    if look.reverse:
        size = f'width="{len(text) * CELL_WIDTH + 0.3:.1f}" height="{CELL_HEIGHT}"'
        yield f'<rect x="{x:.1f}" y="{y}" {size} fill="{colour}"/>'
        colour = BACKGROUND
    for word in re.finditer("─+|[│▌]|[^ ─│▌]+", text):
        left = x + word.start() * CELL_WIDTH
        if word[0][0] == "─":
            end = left + len(word[0]) * CELL_WIDTH
            yield f'<path d="M{left:.1f} {y + CELL_HEIGHT / 2}H{end:.1f}" stroke="{colour}"/>'
        elif word[0] in "│▌":
            stroke = f'stroke="{colour}" stroke-width="{1 if word[0] == "│" else 3}"'
            yield f'<path d="M{left + CELL_WIDTH / 2:.1f} {y}v{CELL_HEIGHT}" {stroke}/>'
        else:
            weight = ' font-weight="bold"' if look.bold else ""
            place = f'x="{left:.1f}" y="{y + 14}"'
            yield f'<text {place} fill="{colour}"{weight}>{escape(word[0])}</text>'


def draw(screen: str) -> Iterator[str]:
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    size = f'width="{width:.0f}" height="{height}" viewBox="0 0 {width:.0f} {height}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    yield f'<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>'
    look = Look()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, text in re.findall(r"\033\[([\d;]*)m|([^\033]+)", line):
            for code in [] if text else codes.split(";"):
                look = look.after(int(code or 0))
            yield from draw_run(row, column, text, look) if text else ()
            column += len(text)
    yield "</svg>\n"


def main(sbxctl: str, picture: str) -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        root = Path(scratch)
        for name in ["home", "shop"]:
            (root / name).mkdir()
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, LANG="C.UTF-8", HOME=str(root / "home"))
        os.chdir(root / "shop")
        make_project()
        Path(picture).write_text("\n".join(draw(capture(sbxctl, root / "tmux"))), "utf-8")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]), os.path.abspath(sys.argv[2]))
