"""Writes, as JSON, what an extension must know of this Python and its PyTorch.

The Python that runs this need not have Kernshard.
"""

import json
import re
import sys
import sysconfig
from pathlib import Path


def abi_definitions(torch) -> list[str]:
    definitions = [f"_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    # Older releases share pybind11's types only with modules that repeat these.
    for name in ("PYBIND11_COMPILER_TYPE", "PYBIND11_STDLIB", "PYBIND11_BUILD_ABI"):
        if value := getattr(torch._C, f"_{name}", None):
            definitions.append(f'{name}="{value}"')
    return definitions


def describe(torch) -> dict[str, str]:
    packages = Path(torch.utils.cmake_prefix_path)
    config = (packages / "Torch/TorchConfig.cmake").read_text()
    standard = re.search(r"CXX_STANDARD (\d+)", config)
    return {
        "version": str(torch.__version__),
        "root": str(packages.parents[1]),
        "cuda": torch.version.cuda or "",
        "standard": standard[1] if standard else "20",
        "abi_definitions": ";".join(abi_definitions(torch)),
        "python_headers": sysconfig.get_path("include", "posix_prefix"),
        "module_suffix": sysconfig.get_config_var("EXT_SUFFIX"),
    }


if __name__ == "__main__":
    try:
        import torch
    except (ImportError, OSError) as error:
        sys.exit(str(error))
    Path(sys.argv[1]).write_text(json.dumps(describe(torch)))
