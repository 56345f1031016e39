"""The kit goes on after a part that fails or hangs, and its report says which did."""

import sys
import tempfile
import time
import unittest
from pathlib import Path

from tools.kit import report
from tools.kit.parts import Part, run_parts
from tools.kit.runner import Runner
from tools.kit.speed import Comparison


def python(code):
    return lambda runner: runner.run([sys.executable, "-c", code]).strip()


class Parts(unittest.TestCase):
    def test_each_part_has_its_turn(self):
        parts = [
            Part("hangs", 1, python("import time; time.sleep(600)")),
            Part(
                "crashes", 5, python("import os; print('``` last words', flush=True); os.abort()")
            ),
            Part("is missing", 5, lambda runner: runner.run([runner.kit / "nothing"])),
            Part("works", 5, python("print('fine')")),
        ]
        with tempfile.TemporaryDirectory() as folder:
            runner = Runner(Path(folder), Path(folder), "cpu", 0)
            outcomes = list(run_parts(parts, runner, time.monotonic() + 16))
            eager_only = {
                "lockstep": {"speed": 30, "megabytes": 1},
                "eager": {"speed": 20, "megabytes": 2},
            }
            report.write(
                runner.work / "report", [], outcomes, [Comparison("t5-small", eager_only)], runner
            )
            text = (runner.work / "report").read_text()
        self.assertEqual(
            [o.result for o in outcomes], ["out of time", "FAILED", "FAILED", "passed"]
        )
        self.assertEqual(outcomes[3].remark, "fine")
        self.assertIn("## crashes: FAILED\n\n    ``` last words\n    (exit code -6)", text)
        self.assertIn("| no figure | 1.50 (of one twin) |", text)
        self.assertNotIn(folder, text)


if __name__ == "__main__":
    unittest.main()
