PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-long test-lowest lint bench docs

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -m compileall -q filedge
	touch $@

# The core alone, with no extra and no tool for development.
$(BIN)/filedge:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .

demo: $(BIN)/filedge
	$(BIN)/filedge run --all
	$(BIN)/filedge status --pipeline orders

test: install
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal -m "not long"

# The sweeps: a kill at every point of a commit, clusters, and the larger property tests.
test-long: install
	$(BIN)/pytest --quiet --numprocesses auto --dist worksteal -m long

# The tests again, with each dependency at the lowest version that pyproject.toml admits.
test-lowest: install
	$(PYTHON) -m venv .venv/lowest
	grep -oE '[a-z][a-z0-9.-]*(\[[a-z]+\])?>=[0-9.]+' pyproject.toml | sed -E 's/(\[.*\])?>=/==/' | sort -u > .venv/lowest/pins.txt
	.venv/lowest/bin/python -m pip install --quiet --constraint .venv/lowest/pins.txt --editable ".[dev]"
	ln -sfn ../node .venv/lowest/node
	.venv/lowest/bin/pytest --quiet --numprocesses auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for platform in linux darwin win32; do $(BIN)/mypy --platform $$platform --cache-dir .mypy_cache/$$platform || exit; done
	$(BIN)/lint-imports

# `make bench CSV=path` times that file alone.
bench: install
ifdef CSV
	$(BIN)/python benchmarks/compare.py --csv "$(CSV)"
else
	for each in compare steps sizes commands days scale authoring; do $(BIN)/python benchmarks/$$each.py || exit; done
endif

docs: install
	$(BIN)/python docs/generate.py
	$(BIN)/python docs/picture.py
