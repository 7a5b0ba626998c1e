"""Stand-ins for the public images that Argo's manifests name, for tests alone.

Each is busybox with a little on top: enough for the commands that manifests commonly run, and no more.
"""

import tempfile
from pathlib import Path

from tally_controller.sandbox.base_images import busybox_layer
from tally_controller.sandbox.images import File, Image, Layer, Link, save_images
from tests.support.python_image import PYTHON_ENV, python_layer

# Busybox picks its applet by the name it is called with, so `bash` cannot be a link to it.
BASH = b'#!/bin/sh\nexec /bin/sh "$@"\n'

COWSAY = b"""#!/bin/sh
text=${*:-$(cat)}
printf '< %s >\\n  \\\\ (a stand-in for the cow)\\n' "$text"
"""

ARGOSAY = b"""#!/bin/sh
[ $# -eq 0 ] && set -- echo
verb=$1
shift
case $verb in
    echo)
        if [ $# -lt 2 ]; then
            printf '%s\\n' "${1-hello argo}"
        else
            mkdir -p "$(dirname "$2")" && printf '%s\\n' "$1" >"$2"
        fi ;;
    cat) cat "$1" ;;
    exit) exit "${1:-0}" ;;
    sleep) sleep "$1" ;;
    sh) sh "$1" ;;
    assert_contains) grep -F -- "$2" "$1" ;;
    *) exit 1 ;;
esac
"""


# Of a server, only that it answers on its port. Of curl, only that it asks for the address.
SERVER = "#!/bin/sh\nexec httpd -f -p {port} -h /www\n"
CURL = b"""#!/bin/sh
for word; do case $word in http://*) url=$word ;; esac; done
exec wget -q -O - "$url"
"""

_DISTRIBUTIONS = (
    *("alpine:3.23", "alpine:3.6", "alpine:latest"),
    *("debian:8.9", "debian:9.1", "debian:latest", "ubuntu:17.10", "ubuntu:latest"),
)
TAGS = (
    *(*_DISTRIBUTIONS, "python:alpine3.23", "argoproj/argosay:v1", "argoproj/argosay:v2"),
    *("curlimages/curl:latest", "influxdb:1.2", "nginx:1.13"),
)


def stand_ins(folder):
    shell = (
        busybox_layer(),
        Layer.write(
            folder,
            {"bin/bash": File(BASH, 0o755), "usr/bin/bash": Link("/bin/bash"), "mnt/.keep": File(b"", 0o644)},
        ),
    )
    cowsay = Layer.write(folder, {"usr/local/bin/cowsay": File(COWSAY, 0o755)})
    argosay = Layer.write(folder, {"argosay": File(ARGOSAY, 0o755)})
    release = Layer.write(folder, {"etc/os-release": File(b"NAME=stand-in\n", 0o644)})
    web = Layer.write(
        folder,
        {
            "bin/curl": File(CURL, 0o755),
            "bin/influxd": File(SERVER.format(port=8086).encode(), 0o755),
            "bin/nginx": File(SERVER.format(port=80).encode(), 0o755),
            **{f"www/{page}": File(b"ok\n", 0o644) for page in ("index.html", "ping", "query", "write")},
        },
    )
    return [
        Image(tags=_DISTRIBUTIONS, layers=(*shell, release), cmd=("/bin/sh",)),
        Image(tags=("curlimages/curl:latest",), layers=(*shell, web), entrypoint=("curl",)),
        Image(tags=("influxdb:1.2",), layers=(*shell, web), cmd=("influxd",)),
        Image(tags=("nginx:1.13",), layers=(*shell, web), cmd=("nginx",)),
        Image(
            tags=("python:alpine3.23",),
            layers=(shell[0], python_layer(), shell[1]),
            cmd=("python3",),
            env=PYTHON_ENV,
        ),
        Image(tags=("argoproj/argosay:v1",), layers=(*shell, cowsay), cmd=("cowsay",)),
        Image(tags=("argoproj/argosay:v2",), layers=(*shell, cowsay, argosay), entrypoint=("/argosay",)),
    ]


def load_stand_ins(sandbox):
    with tempfile.TemporaryDirectory() as folder:
        sandbox.load_image(save_images(stand_ins(Path(folder)), Path(folder, "images.tar")))
