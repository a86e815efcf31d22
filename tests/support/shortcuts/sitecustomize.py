"""Makes a light host's Python keep what it compiles from a zip.

Otherwise it compiles Ansible's own module_utils twice for every module, which is a third of the module's time.
An entry is found by the hash of its source and of the Python version.
"""

import _imp
import marshal
import os
import zipimport

compile_source = zipimport._compile_source


def compile_once(path, source):
    from importlib.util import source_hash  # Most processes import nothing from a zip.

    entry = os.path.join(os.environ["GPUFLEET_TEST_CACHE"], source_hash(source).hex())
    if not os.path.exists(entry):
        with open(f"{entry}.{os.getpid()}", "wb") as file:
            marshal.dump(compile_source(path, source), file)
        os.replace(file.name, entry)
    with open(entry, "rb") as file:
        code = marshal.loads(file.read())
    _imp._fix_co_filename(code, path)
    return code


zipimport._compile_source = compile_once
