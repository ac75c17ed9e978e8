# shellcheck shell=bash
# The sandbox tests run a real git and pytest, and the system's Python as an ordinary user.
if [ ! -x /usr/bin/python3 ] || [ ! -x /usr/bin/git ]; then apt-get install -qq -y python3 git >/dev/null; fi
[ -x "$CACHE/venv/bin/pytest" ] || pip install -q pytest==8.4.2
