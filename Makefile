PYTHON ?= python3
PYTHON_3_13 ?= python3.13
VENV ?= .venv
RUNS ?= runs
BIN := $(VENV)/bin
# Installs into the environment $(1): with the uv executable $(UV) if set, or else pip.
INSTALL = $(if $(UV),"$(UV)" pip install --python=$(1)/bin/python,$(1)/bin/python -m pip install) --quiet
EXPERIMENT = $(BIN)/python -m experiments.$(1) --workdir=$(RUNS)/$(2)
PAPER_MODELS := --config.model=$(RUNS)/adagram/model \
	--config.greedy_model=$(RUNS)/greedy/model

.PHONY: demo test lint baselines reproduce bundle has-corpus

demo: $(VENV)/.installed
	$(BIN)/refit neighbors --top=6 "the river [bank] was muddy" "the [bank] raised its interest rates"
	$(BIN)/refit disambiguate "She sat on the bank of the river and watched the geese."
	$(BIN)/refit disambiguate --inventory=examples/senses.tsv "Foxes prey on rabbits and mice." "Move the mouse across the screen."

test: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# gensim and ONNX Runtime have no build for Python 3.15.
baselines: $(VENV)/baselines/.installed

# From text to every table of the refitting paper. Each step resumes.
reproduce: has-corpus $(VENV)/.installed
	$(BIN)/refit download wordnet semcor scws semeval2007_task7 raganato semeval2010_wsi
	$(call EXPERIMENT,train,adagram) --config=adagram --config.corpus="$(CORPUS)"
	$(call EXPERIMENT,train,greedy) --config=greedy --config.corpus="$(CORPUS)"
	$(call EXPERIMENT,scws,scws) $(PAPER_MODELS)
	$(call EXPERIMENT,wsd,wsd) $(PAPER_MODELS)
	$(call EXPERIMENT,wsi,wsi) $(PAPER_MODELS)
	$(call EXPERIMENT,lbfgs,lbfgs) --config.model=$(RUNS)/adagram/model

# Rebuilds the package's model, WordNet table and tagger.
bundle: has-corpus $(VENV)/.installed
	$(BIN)/refit download wordnet semcor wic
	$(call EXPERIMENT,train,scaled) --config=scaled --config.epochs=4 --config.sense_damping=0.05 --config.corpus="$(CORPUS)"
	$(call EXPERIMENT,bundle,bundle) --config.model=$(RUNS)/scaled/model
	cp -R $(RUNS)/bundle/data/. refit_jax/data/

has-corpus:
	@test -n "$(CORPUS)" || { echo "Name the text: make $(MAKECMDGOALS) CORPUS=PATH" >&2; exit 2; }

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# PYENV_VERSION overrides .python-version, where pyenv provides the interpreter.
$(VENV)/baselines/.installed: experiments/lib/timings/baselines/requirements.txt | $(BIN)/python
	PYENV_VERSION=3.13 $(PYTHON_3_13) -m venv $(@D)
	$(call INSTALL,$(@D)) --requirement=$<
	@touch $@

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(call INSTALL,$(VENV)) --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint: pyproject.toml | $(BIN)/python
	$(call INSTALL,$(VENV)) --editable ".[$(subst .,,$(notdir $@))]"
	@touch $@ $(VENV)/.installed
