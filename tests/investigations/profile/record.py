"""On an NVIDIA GPU: writes recorded.json.gz, with what CUPTI and Nsight Compute said of two kernels.

python -m tests.investigations.profile.record
"""

import ctypes
import gzip
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import triton

from benchmarks import card_profile
from explorer.running.guards import GuardedInputs
from explorer.targets.gpu import cupti, driver
from explorer.triton_adapter.cupti import cupti_path
from tests.kernels import softmax_case
from tests.targets.gpu.sampled import with_calls_case

FILE = Path(__file__).with_name("recorded.json.gz")


class Listener:
    """Passes each call on to CUPTI, and keeps the answers."""

    def __init__(self, library):
        self.library, self.reasons, self.buffers = library, {}, []

    def __getattr__(self, name):
        return getattr(self.library, name)

    def cuptiPCSamplingGetStallReasons(self, words):
        status = self.library.cuptiPCSamplingGetStallReasons(words)
        indices = (ctypes.c_uint32 * words[3]).from_address(words[4])
        names = (ctypes.c_char_p * words[3]).from_address(words[5])
        self.reasons = {index: name.decode() for index, name in zip(indices, names, strict=True)}
        return status

    def cuptiPCSamplingGetData(self, words):
        status = self.library.cuptiPCSamplingGetData(words)
        buffer = cupti._Buffer.from_address(words[3])
        records = [
            (
                each.function.decode(),
                each.offset,
                [(s.reason, s.samples) for s in each.stalls[: each.stall_count]],
            )
            for each in buffer.records[: buffer.count]
        ]
        figures = ("samples", "samples_elsewhere", "dropped", "remaining")
        self.buffers.append({name: getattr(buffer, name) for name in figures} | {"records": records})
        return status


def listen(job):
    target, program, trace, inputs = job
    listener = Listener(cupti.load(cupti_path(driver.present().capability)))
    with mock.patch.object(cupti, "load", lambda _: listener):
        samples = target.sample(program, trace, GuardedInputs(inputs).call, (), 0.4)
    ttir, sass, cubin = program.text, trace.stages["sass"], target.binary(program, trace).cubin
    for folder in (str(Path(triton.__file__).parents[1]), str(Path.cwd())):
        ttir, sass = ttir.replace(f"{folder}/", ""), sass.replace(f"{folder}/", "")
        cubin = cubin.replace(folder.encode(), b"." * len(folder.encode()))
    heard = {"reasons": listener.reasons, "buffers": listener.buffers, "launches": samples.launches}
    return {"ttir": ttir, "sass": sass, "cubin": cubin.hex()} | heard


if __name__ == "__main__":
    cases = {"softmax": softmax_case(4096, 1024), "with_calls": with_calls_case()}
    with tempfile.TemporaryDirectory() as folder:
        jobs = {name: card_profile.save(Path(folder), name, case, {}) for name, case in cases.items()}
        answers = card_profile.ask_ncu(Path(folder))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # CUPTI samples once in a process.
        kernels = {
            name: pool.submit(listen, job).result() | {"ncu": answers[name]} for name, job in jobs.items()
        }
    recorded = {"card": driver.present().name, "triton": triton.__version__, "kernels": kernels}
    FILE.write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))
