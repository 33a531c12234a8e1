"""Prints what plan.py makes of each line of shapes, as driver.cpp does for plan.h: driver.py PACKAGE < calls"""

import importlib
import json
import sys
import types

# Without the package's __init__.py, which needs PyTorch.
package = types.ModuleType("package")
package.__path__ = [sys.argv[1]]
sys.modules["package"] = package
plan = importlib.import_module("package.plan").plan

for line in sys.stdin:
    try:
        planned = plan(*(tuple(map(int, shape.split())) for shape in line.split(";")[:-1]), 0.999)
    except ValueError:
        print("null")
        continue
    launches = [[own.batches, own.rows, own.columns, *own.scalars.values()] for own in planned.launches]
    print(json.dumps([list(planned.shapes.values()), [[f"{value:.9g}" for value in own] for own in launches]]))
