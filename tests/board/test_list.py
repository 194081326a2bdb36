"""`cstrace list` on the real drivers, and a second layout from listing to decoding."""
import json
import subprocess

import pytest

from support.board import TRACEABLE_CPUS
from support.command import addresses
from support.programs import BARE, assert_same_flow, in_bare_text, single_step


def listing(board, prefix=""):
    return json.loads(board.run(f"{prefix} cstrace list --json").stdout)


def test_the_tx2_layout_has_four_etms_that_share_an_etf_and_an_etr(board):
    found = listing(board)
    etf, etr = board.sink("etf"), board.sink("etr")
    assert {sink["name"]: (sink["kind"], sink["size"], sink["cpus"]) for sink in found["sinks"]
            if sink["kind"] != "tpiu"} == {etf: ("etf", 32 << 10, [0, 3, 4, 5]),
                                           etr: ("etr", 1 << 20, [0, 3, 4, 5])}
    assert [cpu["cpu"] for cpu in found["cpus"]] == list(range(6))
    for cpu in found["cpus"]:
        assert cpu["traceable"] == (cpu["cpu"] in TRACEABLE_CPUS)
        if cpu["traceable"]:
            path, = (path for path in cpu["paths"] if path[-1] == etr)
            assert board.etm(cpu["cpu"]).endswith(f"/{path[0]}") and etf in path
            assert (cpu["sink"], cpu["trace_unit"]["version"]) == (etr, "ETMv4.0")
        else:
            assert "no trace unit" in cpu["reason"]


def test_any_user_gets_the_same_listing(board):
    assert listing(board, "as-user") == listing(board)


def test_graphviz_reads_the_graph_and_finds_each_link(board):
    links = {(link["from"], link["to"]) for link in listing(board)["links"]}
    drawn = json.loads(subprocess.check_output(["dot", "-Tdot_json"], text=True,
                                               input=board.run("cstrace list --dot").stdout))
    names = [node["name"] for node in drawn["objects"]]
    edges = {(names[edge["tail"]], names[edge["head"]]) for edge in drawn["edges"]}
    assert len(links) >= 8
    units = {(f"CPU {cpu}", board.etm(cpu).split("/")[-1]) for cpu in TRACEABLE_CPUS}
    assert edges == links | units


def test_two_clusters_each_list_their_own_etf(boards):
    found = listing(boards(layout="two-clusters"))
    assert sorted((sink["kind"], sink["size"], sink["cpus"]) for sink in found["sinks"]) == [
        ("etf", 1 << 20, [0, 1, 2]), ("etf", 1 << 20, [3, 4, 5])]
    for sink in found["sinks"]:
        assert [cpu["cpu"] for cpu in found["cpus"] if cpu["sink"] == sink["name"]] == sink["cpus"]


@pytest.mark.parametrize("target", ["", "-a"])
def test_a_run_across_two_clusters_decodes_whole(boards, program, cstrace, backend, target):
    board, migrate = boards(layout="two-clusters"), program("migrate", *BARE)
    if backend == "perf" and not board.perf_shares_sinks():
        pytest.skip("this kernel's perf interface gives a sink to one CPU only")
    arguments = "8 0 3 1 4 2 5 0"
    board.install(migrate)
    # Every CPU is traced, so the recorder fills the small sinks too.
    board.run(
        f"cstrace record --backend {backend} --pause-to-drain {target} -- migrate {arguments}")
    assert_same_flow(in_bare_text(addresses(cstrace.items("cstrace.data"))),
                     single_step(migrate, *arguments.split()))
