"""Runs vl-convert in a child process, which exits with its parent.

In the web process, vl-convert would hold the GIL for the second that its JavaScript engine takes to
start, blocking raters' requests. It also aborts its process on text that it cannot lay out.
"""

import os
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

lock = threading.Lock()


@cache
def get_renderer_process(font_directory: Path) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", __file__, str(font_directory)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def render_image(spec: str, image_format: str, font_directory: Path) -> bytes:
    """Render `spec`, one line of Vega-Lite JSON, in `image_format`: "svg" or "png"."""
    with lock:
        if get_renderer_process(font_directory).poll() is not None:
            get_renderer_process.cache_clear()
        process = get_renderer_process(font_directory)
        requests, responses = process.stdin, process.stdout
        assert requests and responses
        requests.write(f"{image_format} {spec}\n".encode())
        requests.flush()
        if not (size := responses.readline()):
            process.wait()
            raise RuntimeError("The chart renderer exited; see vl-convert's error in the log.")
        return responses.read(int(size))


def serve_requests(font_directory: str) -> None:
    import vl_convert

    os.nice(5)
    vl_convert.register_font_directory(font_directory)
    for line in sys.stdin.buffer:
        image_format, spec = line.decode().split(" ", 1)
        svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
        image = svg.encode() if image_format == "svg" else vl_convert.svg_to_png(svg, scale=3)
        sys.stdout.buffer.write(b"%d\n%b" % (len(image), image))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve_requests(sys.argv[1])
