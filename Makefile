PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test trials web agents vsix editor laws lint format proto reference benchmark weights

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/memspace demo

# Slow, or in need of more than Python: real shells, network namespaces, containers, kills and fuzzing.
TRIALS := tests/survival tests/fuzz tests/compatibility/test_choices.py
TRIALS += $(addprefix tests/client/,test_evaluation.py setup/test_hooked_shells.py warm/test_workers.py)
TRIALS += $(addprefix tests/client/,picker/test_ctrl_r.py warm/test_hook.py warm/test_same_answers.py)
TRIALS += tests/client/browser/test_browser.py tests/node/mesh/test_mount.py tests/node/index/test_segments.py
TRIALS += $(addprefix tests/end_to_end/test_,following_projects.py notes.py project_edges.py)
TRIALS += $(addprefix tests/node/copies/test_,following.py hostile_peers.py kept.py mending.py)
TRIALS += $(addprefix tests/node/copies/store/test_,tokens.py trials.py)
TRIALS += $(addprefix tests/node/,mesh/test_discovery.py mesh/test_slow_links.py service/test_receiver.py)
TRIALS += $(addprefix tests/node/terminal/test_,hooks.py recording.py unrecorded.py fix_at_the_prompt.py)
TRIALS += $(addprefix tests/end_to_end/test_,containers.py finding_devices.py readme.py my_devices.py)
TRIALS += $(addprefix tests/end_to_end/test_,three_devices.py five_devices.py behind_nats.py ssh.py)
TRIALS += tests/end_to_end/test_short_lived_hosts.py tests/client/resuming/test_resume.py
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal

test: $(READY)
	$(PYTEST) -m "not chromium" $(addprefix --ignore=,$(TRIALS) tests/agents tests/editor)

trials: $(READY)
	$(PYTEST) $(TRIALS)

# The page, in the Chromium on PATH. npm fetches axe-core.
web: $(READY)
	$(BIN)/pytest -m chromium tests/web

# The real agents against a scripted model. npm installs them in CLIS, which takes 800 MB.
CLIS ?= $(VENV)/clis
AGENTS ?= --numprocesses auto --dist worksteal tests/agents
agents: $(READY)
	PYTHONPATH=tests $(BIN)/python -m agents.rig $(CLIS) $(BIN)/pytest $(AGENTS)

# The VS Code extension. Its test needs code-server and chromium on PATH.
NPM := npm --silent --prefix client/vscode
client/vscode/node_modules: client/vscode/package.json
	cd client/vscode && npm install --ignore-scripts --no-audit --no-fund
	touch $@

vsix: client/vscode/node_modules
	$(NPM) run vsix

editor: $(READY) vsix
	$(NPM) run lint
	PYTHONPATH=tests $(BIN)/python -m editor.window $(BIN)/pytest --exitfirst tests/editor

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
