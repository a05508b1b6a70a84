"""Runs a float model on inputs that are all 0.5, and prints the largest element of its first output."""

import sys

import numpy as np
from litefuse import Interpreter  # In place of: from ai_edge_litert.interpreter import Interpreter

interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
for detail in interpreter.get_input_details():
    interpreter.set_tensor(detail["index"], np.full(detail["shape"], 0.5, np.float32))
interpreter.invoke()
output = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
print(f"{interpreter.device}: element {output.argmax()} is {output.max():g}")
