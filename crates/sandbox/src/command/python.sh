#!/bin/sh
# Stands in for python and pip until the workspace has a Python environment, and makes it.
python=$_PAGU_VENV/bin/python
if [ ! -x "$python" ]; then
  # Both ends of a pipe may get here at once. Links to an interpreter that is gone are made anew.
  PATH=$_PAGU_PATH "$_PAGU_PYTHON" -I - "$_PAGU_VENV" >&2 <<'END' || exit
import fcntl, os, pathlib, subprocess, sys, venv
folder = pathlib.Path(sys.argv[1])
folder.mkdir(exist_ok=True)
fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
if not (folder / "bin/python").exists():
    for link in folder.glob("bin/python*"):
        link.unlink()
    venv.create(folder, system_site_packages=True, symlinks=True)
    (folder / ".gitignore").write_text("*\n")
    if subprocess.call([folder / "bin/python", "-c", "import importlib.util as u; exit(not u.find_spec('pip'))"]):
        subprocess.run([folder / "bin/python", "-m", "ensurepip"], capture_output=True)
END
fi
case ${0##*/} in
pip*)
  "$python" -c 'import pip' 2>/dev/null || exec "$_PAGU_PYTHON" -m pip --python "$python" "$@"
  exec "$python" -m pip "$@"
  ;;
*) exec "$python" "$@" ;;
esac
