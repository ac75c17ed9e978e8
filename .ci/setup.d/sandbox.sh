# shellcheck shell=bash
# The sandbox tests run a real git and pytest, and the system's Python as an ordinary user.
if [ ! -x /usr/bin/python3 ] || [ ! -x /usr/bin/git ]; then apt_install python3 git; fi
[ -x "$CACHE/venv/bin/pytest" ] || pip install -q pytest==8.4.2
