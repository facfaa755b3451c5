PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test trials laws lint format proto reference benchmark weights

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/memspace demo

# Slow, or in need of more than Python: real shells, network namespaces, containers, kills and fuzzing.
TRIALS := tests/survival tests/fuzz tests/client/test_evaluation.py \
	tests/client/setup/test_hooked_shells.py tests/node/copies/test_kept.py \
	tests/node/copies/store/test_trials.py tests/node/mesh/test_slow_links.py \
	tests/node/copies/store/test_tokens.py tests/end_to_end/test_short_lived_hosts.py \
	$(addprefix tests/node/terminal/test_,hooks.py recording.py unrecorded.py) \
	$(addprefix tests/end_to_end/test_,containers.py finding_devices.py readme.py) \
	$(addprefix tests/end_to_end/test_,three_devices.py five_devices.py behind_nats.py ssh.py)
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal

test: $(READY)
	$(PYTEST) $(addprefix --ignore=,$(TRIALS))

trials: $(READY)
	$(PYTEST) $(TRIALS)

STEPS ?= 10000
SEED ?= 0
laws: $(READY)
	LAWS_STEPS=$(STEPS) LAWS_SEED=$(SEED) $(BIN)/pytest --quiet --capture=no tests/laws/long.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=typings $(BIN)/lint-imports
	@fresh=$$(mktemp -d) && $(call protoc,$$fresh) && \
	for file in $$fresh/memspace/proto/*; do \
		cmp $$file proto/$$(basename $$file) || { echo "Run 'make proto'."; exit 1; }; \
	done; rm -r $$fresh

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

protoc = $(BIN)/python -m grpc_tools.protoc -Imemspace/proto=proto \
	--python_out=$(1) --pyi_out=$(1) memspace/proto/memspace.proto

proto: $(READY)
	$(call protoc,typings)

reference: $(READY)
	PYTHONPATH=tests $(BIN)/python -m support.reference > docs/cli.md
	PYTHONPATH=tests $(BIN)/python -m support.mcp_opening

benchmark: $(READY)
	$(BIN)/python -m benchmarks

weights: $(READY)
	$(BIN)/python -m training "$(REAL_HOME)"
