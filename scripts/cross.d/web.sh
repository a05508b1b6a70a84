# shellcheck shell=bash
# The browser: builds the JavaScript package and the page, and tests both in headless Chromium. Options go to pytest.

scripts/web --build-only
need_debian chromium
need_python pytest ai-edge-litert pillow playwright
say "Testing in Chromium; the page's screenshot goes to build-web/screenshot.png"
PYTHONPATH=tests/python .venv/bin/python -m pytest -q tests/web "$@"
