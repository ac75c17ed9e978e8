# shellcheck shell=bash
# The sandbox tests run a real git, pre-commit, pytest, pip, npm and curl, and the system's Python as an ordinary user.
for program in python3 pip git curl openssl; do
  [ -x "/usr/bin/$program" ] || apt_install python3 python3-pip git curl openssl
done
[ -x "$CACHE/venv/bin/pytest" ] || pip install -q pytest==8.4.2
[ -x "$CACHE/venv/bin/pre-commit" ] || pip install -q pre-commit==4.3.0
