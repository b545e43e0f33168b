"""Collection behaviour that needs a separate process."""

import subprocess
import sys

from support.harness import GROSS_PRICES_TOML, REPOSITORY_ROOT


def test_dry_run_pipeline_sends_no_llm_request_and_leaves_no_state(harness):
    sandbox = harness.sandbox
    harness.shop.add_collection("Krimi")
    harness.seed_inventory(OLD=1)
    harness.write_env_file(**sandbox.env, OPENAI_API_KEY="sandbox", OPENAI_BASE_URL=f"{sandbox.url}/v1")
    harness.write_config("sku quantity price title", f'{GROSS_PRICES_TOML}[collections]\nchoices = ["Krimi"]')
    harness.write_feed("OLD;3;10;Ein Krimi", "NEW;1;5;Effi Briest")
    request_paths = []
    sandbox.before_request.append(lambda request: request_paths.append(request.path))

    stdout = harness.run_process("products.sh", "--dry-run").stdout
    assert "NEW  product none → 'Effi Briest'" in stdout
    assert "OLD  stock 1 → 3" in stdout
    assert not any(path.endswith("completions") for path in request_paths)
    assert sandbox.write_requests == []
    assert harness.is_noop_run("drain")
    assert harness.execute_sql("SELECT count(*) FROM items") == [(0,)]
    assert list(harness.database_path.parent.glob("dry-run*")) == []


def test_mark_module_imports_neither_openai_nor_numpy():
    program = "import sys, shelfsync.resources.collections.mark; print(*sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=REPOSITORY_ROOT / "scripts", text=True
    )
    module_names = set(output.split())
    assert "shelfsync.resources.collections.llm.classify" in module_names
    assert not module_names & {"openai", "numpy"}
