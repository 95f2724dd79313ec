"""Prints what the build needs to know of the installed PyTorch, a line each."""

import os

import torch
from torch.utils import cpp_extension

print(torch.__version__)
print(int(torch.compiled_with_cxx11_abi()))
print(os.pathsep.join(path for path in cpp_extension.include_paths() if os.path.isdir(path)))
print(os.pathsep.join(cpp_extension.library_paths()))
