"""Traces of real programs decode to what the emulator ran."""
import json
import subprocess
import sys

import pytest

from support import etm
from support.command import ROOT, addresses
from support.emulated import compile_program, executed
from support.encoder import encode
from support.flow import assert_same_sums, decode
from support.perf_data import one_thread

SORT_AND_PRINT = """
#include <stdio.h>
#include <stdlib.h>
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(void)
{
    int numbers[20];
    for (int i = 0; i < 20; i++)
        numbers[i] = rand() % 1000;
    qsort(numbers, 20, sizeof *numbers, compare);
    printf("%d %f", numbers[0], numbers[19] / 7.0);
}
"""


@pytest.mark.parametrize("return_stack", [False, True])
def test_every_address_of_a_c_program_is_decoded(cstrace, tmp_path, return_stack):
    program = compile_program(SORT_AND_PRINT)
    ran = executed(program)
    flow = decode(cstrace, one_thread(tmp_path, program,
                                      encode(program, ran, return_stack=return_stack),
                                      config=etm.CONTEXT_IDS | etm.RETURN_STACK * return_stack))
    assert addresses(flow.items) == ran and not flow.gaps


@pytest.fixture(scope="module", params=["interp", "cpuwide"])
def benchmark_trace(request, tmp_path_factory):
    """A small one, repeated."""
    folder = tmp_path_factory.mktemp("generated")
    subprocess.run([sys.executable, "-m", "bench.tracegen.generate", folder, request.param,
                    "--scale", "1", "--least-bytes", "1000000"], cwd=ROOT, check=True)
    path, = folder.glob("*.data")
    return path, json.loads(path.with_suffix(".json").read_text())


def test_the_benchmarks_traces_hold_the_instructions_that_they_claim(cstrace, benchmark_trace):
    path, (instructions, size) = benchmark_trace
    account = decode(cstrace, path, view="events").account
    assert (account["instructions"], account["trace_bytes"]) == (instructions, size)
    assert size >= 1000000 and not account["gaps"]
    assert account["clock"]["method"] == ("fitted" if "cpuwide" in path.name else "none")


def test_a_report_of_real_code_is_the_same_by_either_engine(cstrace, benchmark_trace):
    assert_same_sums(cstrace, benchmark_trace[0],
                     [("--jobs", 1), ("--jobs", 3), ("--engine", "opencsd")])
