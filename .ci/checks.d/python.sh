# The wheel, around the binary that the tests have built, in a clean environment outside the checkout.

place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
WHEEL_BINARY=$PWD/target/debug/pagu pip wheel --quiet --no-deps --wheel-dir "$place" ./python
cp -R python/tests "$place/"
cd "$place" || exit
python3 -m venv venv
venv/bin/pip install --quiet --no-compile pagu-*.whl
venv/bin/pagu --version
venv/bin/python -m pagu --version
venv/bin/pip install --quiet --no-compile uv==0.14.0
# uv does not read pip's settings, which may name a mirror.
venv/bin/pip download --quiet --dest needed pagu-*.whl
UV_CACHE_DIR=$place/uv venv/bin/uvx --quiet --no-index --find-links needed --from ./pagu-*.whl pagu --version
venv/bin/pip install --quiet --no-compile pytest==8.4.2 langchain-core==1.9.6 openai==3.76.1 jsonschema==4.26.0
venv/bin/pytest --quiet tests
