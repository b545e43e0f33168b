"""Imports follow the layers of docs/architecture.md, and an idle run loads no slow library."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from support.harness import REPOSITORY_ROOT

SCRIPTS_DIRECTORY = REPOSITORY_ROOT / "scripts"
LIBRARY_DIRECTORY = SCRIPTS_DIRECTORY / "shelfsync"
# A package may import only those before it.
LAYERS = [
    "core",
    "config",
    "model",
    "db",
    "store",
    "shopify",
    "feeds",
    "offers",
    "engine",
    "resources",
    "reconcile",
    "commands",
    "sales",
    "sandbox",
]
RESOURCES = sorted(path.parent.name for path in LIBRARY_DIRECTORY.glob("resources/*/__init__.py"))
SOURCES_BY_MODULE = {
    ".".join(path.relative_to(SCRIPTS_DIRECTORY).with_suffix("").parts): path.read_text()
    for path in SCRIPTS_DIRECTORY.rglob("*.py")
}


@pytest.fixture(scope="module")
def import_graph():
    """The project's modules that each module imports, including inside functions."""
    return {
        module: SOURCES_BY_MODULE.keys()
        & {
            target
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.ImportFrom)
            for target in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        }
        for module, source in SOURCES_BY_MODULE.items()
    }


def get_layer(module):
    """Return the top package of `module`, or None for a script or a top-level module."""
    parts = module.split(".")
    return parts[1] if len(parts) > 2 else None


def get_resource(module):
    return module.split(".")[2] if get_layer(module) == "resources" else None


def list_imports(import_graph):
    return [(module, target) for module, targets in import_graph.items() for target in sorted(targets)]


def test_every_package_is_a_layer():
    assert sorted(path.parent.name for path in LIBRARY_DIRECTORY.glob("*/__init__.py")) == sorted(LAYERS)


def test_a_package_imports_only_lower_layers(import_graph):
    violations = [
        (module, target)
        for module, target in list_imports(import_graph)
        if get_layer(module) and get_layer(target)
        if LAYERS.index(get_layer(target)) > LAYERS.index(get_layer(module))
    ]
    assert violations == []


def test_a_resource_imports_only_the_rules_of_another(import_graph):
    violations = [
        (module, target)
        for module, target in list_imports(import_graph)
        if get_resource(module) and get_resource(target) not in (None, get_resource(module))
        if not target.endswith(".rules")
    ]
    assert violations == []


def test_there_is_no_import_cycle(import_graph):
    assert set(TopologicalSorter(import_graph).static_order()) == SOURCES_BY_MODULE.keys()


def test_only_the_demo_and_sandbox_scripts_import_the_sandbox():
    importers = {
        module
        for module, source in SOURCES_BY_MODULE.items()
        if get_layer(module) != "sandbox" and re.search(r"from shelfsync\.sandbox\b", source)
    }
    assert importers == {"demo", "sandbox"}


def test_rules_import_neither_the_database_nor_the_clock_nor_the_client():
    modules = [f"shelfsync.resources.{resource}.rules" for resource in RESOURCES]
    program = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded_modules = subprocess.check_output(
        [sys.executable, "-c", program], cwd=SCRIPTS_DIRECTORY, text=True
    ).split()
    assert set(modules) <= set(loaded_modules)
    impure_pattern = r"sqlite3|requests|shelfsync\.(db|store|shopify|core\.clock)\b"
    assert [module for module in loaded_modules if re.match(impure_pattern, module)] == []


def test_all_sql_of_the_sync_is_in_db_and_store():
    sql_pattern = (
        r"\b(SELECT .* FROM|INSERT (OR \w+ )?INTO|UPDATE \w+ SET|DELETE FROM|PRAGMA)\b|\.execute(many)?\("
    )
    layers = {
        get_layer(module) for module, source in SOURCES_BY_MODULE.items() if re.search(sql_pattern, source)
    }
    assert layers - {"sales", "sandbox"} == {"db", "store"}


def test_the_queue_has_one_writer_which_only_the_engine_and_review_commands_use(import_graph):
    writer = "shelfsync.store.queue_writer"
    write_pattern = r"\b(INTO|UPDATE|DELETE FROM) queue\b"
    assert [module for module, source in SOURCES_BY_MODULE.items() if re.search(write_pattern, source)] == [
        writer
    ]
    allowed_prefixes = ("shelfsync.store.", "shelfsync.engine.", "shelfsync.commands.review.")
    importers = [module for module, target in list_imports(import_graph) if target == writer]
    assert [module for module in importers if not module.startswith(allowed_prefixes)] == []


def test_an_idle_stock_run_loads_no_slow_library(harness):
    harness.write_config().seed_inventory(A=1)
    harness.write_feed("A;1")
    harness.run_pipelines("stock")
    import_log = harness.run_process("stock.sh", PYTHONPROFILEIMPORTTIME="1").stderr
    loaded_modules = re.findall(r"\| +(\w+)$", import_log, re.MULTILINE)
    assert "click" in loaded_modules
    assert loaded_modules.count("requests") == 1, "only the order poll may connect to the shop"
    assert not set(loaded_modules) & {
        "openai",
        "numpy",
        "ftfy",
        "graphql",
        "paramiko",
        "openpyxl",
        "rich",
    }
