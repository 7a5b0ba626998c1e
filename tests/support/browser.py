"""Chromium for Playwright: the one on PATH, or else Debian's, unpacked into the cache."""

import os
import shutil
from contextlib import contextmanager
from xml.sax.saxutils import escape

from playwright.sync_api import sync_playwright

from tally_controller.sandbox.system_packages import unpack
from tally_controller.sandbox.tools import cache_directory, cached, quiet

_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def chromium():
    program, env = shutil.which("chromium"), {}
    if program is None:
        root = cached(cache_directory() / "chromium", _unpack)
        program = root / "usr/lib/chromium/chromium"
        libraries = [*root.glob("usr/lib/*-linux-gnu"), *root.glob("lib/*-linux-gnu")]
        libraries += root.glob("usr/lib/*-linux-gnu/pulseaudio")
        env = {
            "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
            "FONTCONFIG_FILE": f"{root}/fonts.conf",
        }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS, env=os.environ | env)
        try:
            yield browser
        finally:
            browser.close()


def _unpack(root):
    unpack(["chromium", "fonts-dejavu-core"], root, quiet)
    folder = escape(str(root))
    (root / "fonts.conf").write_text(
        f"<fontconfig><dir>{folder}/usr/share/fonts</dir><dir>/usr/share/fonts</dir>"
        f"<cachedir>{folder}/font-cache</cachedir></fontconfig>"
    )
